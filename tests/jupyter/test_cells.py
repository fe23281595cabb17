"""Working in cells: displays, widgets, messages, and running a cell again."""

import base64
import gc
import inspect
import io
import re
import sys
from html import unescape
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from PIL import Image, ImageSequence
from traitlets.config import Config

import halide_c as hl
from halide_c import _native
from halide_c.testing import assert_same

x, y, c = hl.vars("x y c")
PHOTO = np.random.default_rng(0).integers(0, 128, (6, 9, 3), np.uint8)
HOSTILE = '<b id="&">'


@pytest.fixture
def cell(monkeypatch):
    """Runs a cell in a new IPython, raises what it raises, and gives what it displayed."""
    # IPython would leave this set, and later tests would seem to be running at a prompt.
    monkeypatch.setattr(sys, "ps1", "", raising=False)
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))

    def run(code, **names):
        shell.push(names)
        with capture_output() as captured:
            shell.run_cell(code, store_history=True).raise_error()
        return "".join(output.data["text/html"] for output in captured.outputs)

    run("import halide_c as hl; x, y, c, xo, xi = hl.vars('x y c xo xi')")
    yield run
    shell.restore_sys_module_state()
    InteractiveShell.clear_instance()


def decoded(png):
    return np.asarray(Image.open(io.BytesIO(png)))


def pictures_in(html):
    return [decoded(base64.b64decode(data)) for data in re.findall(r'base64,(.*?)"', html)]


def tags_in(html):
    tags, parser = set(), HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.add(tag)
    parser.feed(html)
    return tags


def brighten(name="bright"):
    photo = hl.ImageParam(hl.UInt(8), 3, name + "_photo", layout="hwc")
    gain = hl.Param(hl.Float(32), name + "_gain", 1.0)
    gain.set_range(0, 2)
    scaled, bright = hl.Func(name + "_scaled"), hl.Func(name)
    scaled[x, y, c] = photo[x, y, c] * gain
    bright[x, y, c] = hl.u8(scaled[x, y, c])
    scaled.compute_at(bright, y)
    return photo, gain, scaled, bright


@pytest.mark.parametrize(
    ("buffer", "pixels", "words"),
    [
        (hl.Buffer(PHOTO, layout="hwc"), PHOTO, "uint8, 9 . 6 . 3<"),
        (hl.Buffer(PHOTO.transpose(2, 0, 1)), PHOTO, "9 . 6 . 3<"),
        (hl.Buffer(np.float32([[0, 0.2, 1]])), [[0, 51, 255]], "3 . 1<"),
        (hl.Buffer(np.int16([-5, 0, 10])), [[0, 85, 255]], "black is -5 and white is 10"),
        (hl.Buffer(np.array([-1.7e308, 1.7e308])), [[0, 255]], r"white is 1.7e\+308"),
        (hl.Buffer(np.array([[True, False]])).translated([3, 4]), [[255, 0]], r"from \[3, 4\]"),
        (hl.Buffer(np.float16([1, np.nan])), [[[255] * 3, [255, 0, 255]]], "magenta is NaN"),
        (hl.Buffer(np.float32([[[255, 0, 51, 1]]]), layout="hwc"), [[[255, 0, 51, 255]]], "is 255"),
        (hl.Buffer(np.ones((2, 1, 1, 1, 2), np.uint8)), [[1, 1]], "first slice"),
        (hl.Buffer(np.float32([0, 0.001, 0.005])), [[0, 51, 255]], "white is 0.005"),
        (hl.Buffer(np.ones((1, 3000), np.uint8)), [[1] * 1000], "one point in 3"),
    ],
)
def test_a_buffer_displays_as_a_picture(buffer, pixels, words):
    html = buffer._repr_html_()
    assert_same(*pictures_in(html), pixels)
    assert re.search(words, html)


@pytest.mark.parametrize(
    ("image", "hot"),
    [
        (np.arange(4096, dtype=np.uint16).reshape(64, 64), 65535),
        (np.linspace(0, 1, 25, dtype=np.float32).reshape(5, 5), 1e30),
        (np.linspace(-5, 5, 900).reshape(30, 30), -1.7e308),
        (np.pad(np.arange(1, 21, dtype=np.int32).reshape(4, 5), 100), 10**9),
    ],
)
def test_one_hot_pixel_changes_only_itself(image, hot):
    spoiled = image.copy()
    spoiled[2, 2] = hot
    html = hl.Buffer(spoiled)._repr_html_()
    (expected,) = map(np.copy, pictures_in(hl.Buffer(image)._repr_html_()))
    assert (expected.min(), expected.max()) == (0, 255)
    expected[2, 2] = 255 * (hot > 0)
    assert_same(*pictures_in(html), expected)
    assert f"to {hot:.6g}" in html


def test_show_takes_a_range_and_a_colormap(cell):
    ramp = np.linspace(-1, 3, 40).reshape(4, 10)
    html = cell("hl.show(ramp, vmin=0, vmax=2)", ramp=ramp)
    assert_same(*pictures_in(html), np.rint(ramp.clip(0, 2) * 127.5).astype(np.uint8))
    assert_same(*pictures_in(cell("hl.show(row, vmax=5)", row=np.uint8([0, 1, 9]))), [[0, 51, 255]])
    assert_same(*pictures_in(cell("hl.show(row, vmin=4)")), [[0, 0, 255]])
    assert_same(*pictures_in(cell("hl.show(row, vmax=-1)")), [[0, 0, 0]])
    viridis = matplotlib.colormaps["viridis"]
    for cmap in ("viridis", viridis, viridis.colors):
        html = cell("hl.show(hl.lambda_func(x, y, hl.Buffer(ramp)[x, y]), cmap=cmap)", cmap=cmap)
        np.testing.assert_allclose(
            *pictures_in(html), 255 * viridis((ramp + 1) / 4)[..., :3], 0, 0.5
        )
        assert "colours span -1 to 3" in html
    html = cell("hl.show(row, cmap=[(0, 0, 1), (1, 0, 0)])")
    assert_same(*pictures_in(html), [[[0, 0, 255], [0, 0, 255], [255, 0, 0]]])
    for wrong in ("vmin=2, vmax=1", "vmax=float('nan')", "cmap=[1, 2]", "cmap='no such map'"):
        with pytest.raises(ValueError, match=r"vmin and vmax|cmap|no such map"):
            cell(f"hl.show(ramp, {wrong})")


def test_without_matplotlib_there_is_only_grey(cell, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert_same(*pictures_in(cell("hl.show(row, cmap='gray')", row=np.uint8([1, 2]))), [[0, 255]])
    with pytest.raises(ImportError, match="pip install matplotlib"):
        cell("hl.show(row, cmap='viridis')")


def test_an_input_called_vmax_gets_the_keyword(cell):
    vmax = hl.Param(hl.UInt(8), "vmax")
    window = hl.lambda_func(x, hl.min(hl.u8(x), vmax))
    assert_same(*pictures_in(cell("hl.show(window, [4], vmax=2)", window=window)), [[0, 1, 2, 2]])
    assert hl.interact(hl.jit(window), vmax=2, shape=4).children[0].value == 2


def test_a_volume_has_slices_on_one_scale_and_a_slider():
    volume = np.arange(6 * 2 * 5, dtype=np.int16).reshape(6, 2, 5)
    html = hl.Buffer(volume).translated([0, 0, 10])._repr_html_()
    assert_same(np.array(pictures_in(html)), np.rint(volume / 59 * 255).astype(np.uint8))
    assert 'min="10" max="15" step="1" value="13"' in html
    assert ["display:none" in tag for tag in html.split("<img")[1:]] == [1, 1, 1, 0, 1, 1]
    film = np.stack([PHOTO, PHOTO + 1]).transpose(0, 3, 1, 2)
    assert_same(np.array(pictures_in(hl.Buffer(film)._repr_html_())), [PHOTO, PHOTO + 1])


def test_a_large_volume_is_thinned():
    volume = np.broadcast_to(np.arange(200, dtype=np.uint8)[:, None, None], (200, 2000, 2000))
    html = hl.Buffer(volume)._repr_html_()
    slices = np.array(pictures_in(html))
    assert slices[:, 0, 0].tolist() == [*range(0, 200, 4)]
    assert slices.size <= 2**22
    assert 'max="196" step="4"' in html


def test_interact_has_a_slider_for_slices_and_takes_a_range():
    z, offset = hl.Var("z"), hl.Param(hl.Int(32), "offset", 0)
    kernel = hl.jit(hl.lambda_func(x, y, z, z + offset))
    box, slider, picture, _ = hl.interact(kernel, shape=(200, 1, 2), vmin=0, vmax=255).children
    assert (slider.max, decoded(picture.value).tolist()) == (199, [[100, 100]])
    slider.value = 7
    assert_same(decoded(picture.value), [[7, 7]])
    box.value = 10
    assert_same(decoded(picture.value), [[17, 17]])


def test_what_has_no_picture_still_displays():
    assert "holding 7" in hl.Buffer(np.array(7))._repr_html_()
    assert "img" not in tags_in(hl.Buffer(np.zeros((0, 4)))._repr_html_())
    undefined = [hl.Buffer(), hl.Func(), hl.Pipeline(), hl.Pipeline(hl.Func())]
    assert [each._repr_html_() for each in undefined] == [None] * 4


def test_a_func_displays_its_definitions():
    for _ in range(2):  # The second has a suffix to its name.
        counts, r = hl.Func("counts"), hl.RDom([(2, 5)], "r")
        counts[x] = 0
        counts[r.x % 3] += 1
    text = counts._repr_html_()
    assert "counts[x] = 0\ncounts[r.x % 3] = counts[r.x % 3] + 1  # r.x from 2 for 5" in text


def test_a_pipeline_displays_its_graph():
    svg = ElementTree.fromstring(hl.Pipeline(brighten()[-1])._repr_html_())
    assert [text.text for text in svg.findall(".//{*}text")] == [
        *("bright_photo", 'uint8, 3-D, "hwc"'),
        *("bright_scaled", "at bright.y"),
        *("bright", "output"),
    ]
    assert len(svg.findall("{*}path")) == 2


def test_a_kernel_displays_its_signature_and_schedule_and_folds_its_code(hl_target):
    photo, gain, _, bright = brighten()
    kernel = hl.jit(bright, [photo, gain], target=hl_target)
    shown, folded = kernel._repr_html_().split("<details>", 1)
    assert all(words in shown for words in ("bright_gain", "from 0.0 to 2.0", ".compute_at("))
    assert "produce bright_scaled" in folded
    expected = "(bright_photo, bright_gain=1.0, *, shape=None, out=None, param_map=None)"
    assert str(inspect.signature(kernel)) == expected


def test_graphs_and_profiles_name_what_the_user_did_not():
    for _ in range(2):  # The second time, every name has a suffix.
        image, r = hl.ImageParam(hl.Float(32), 1, "image"), hl.RDom([(0, 3)])
        edge, (rows, soft) = hl.BoundaryConditions.repeat_edge(image), hl.funcs("rows soft")
        rows[x] = hl.sum(edge[x + r])
        soft[x] = hl.sum(rows[x + r]) + hl.sum(rows[x - r]) + hl.maximum(rows[x * r], "peak")
    named = {"rows", "soft", "peak"}
    named |= {"repeat_edge of image", "sum in rows", "sum in soft", "sum in soft#2"}
    graph, kernel = hl.Pipeline(soft)._repr_html_(), hl.jit(soft, [image], autoschedule=False)
    texts = [text.text for text in ElementTree.fromstring(graph).findall(".//{*}text")]
    assert set(texts[::2]) == {"image", *named}
    profile = kernel.profile(np.ones(9, np.float32))
    assert {*profile, *profile.merged} == named
    before_code = kernel._repr_html_().split("Lowered code")[0]
    assert "$" not in graph + profile._repr_html_() + soft._repr_html_() + before_code


def test_a_large_kernels_display_is_small():
    gains = [hl.Param(hl.Float(32), f"{HOSTILE * 20}{i}", 1.0) for i in range(60)]
    stage = hl.lambda_func(x, hl.f32(x))
    for gain in gains:
        stage = hl.lambda_func(x, stage[x] * gain + stage[x + 1]).compute_root().vectorize(x, 4)
    kernel = hl.jit(stage, gains, autoschedule=False)
    html = kernel._repr_html_()
    assert len(html.encode()) < 50_000 < len(kernel.source("stmt") + kernel.source("asm"))
    assert "more lines: print(kernel.source(&quot;asm&quot;))" in html
    assert kernel.source("asm")[:3000].strip() in unescape(html)


def test_names_stay_text(cell):
    photo, gain, _, bright = brighten(HOSTILE)
    kernel = hl.jit(bright, [photo, gain])
    pages = [each._repr_html_() for each in (bright, hl.Pipeline(bright), kernel)]
    pages += [kernel.profile(PHOTO)._repr_html_()]
    photo.set(PHOTO)
    pages += [cell(f"hl.show(bright, order={order})", bright=bright) for order in (False, True)]
    for html in pages:
        assert "b" not in tags_in(html)
        assert "&lt;b id=&quot;&amp;&quot;&gt;" in html


def test_show_previews_any_stage_and_any_array(cell):
    photo, gain, scaled, bright = brighten()
    inner, outer = hl.funcs("inner outer")
    inner[x, y] = bright[x, y, 1]
    outer[x, y] = inner[x, y]
    bright.compute_at(outer, y)
    names = {"inner": inner, "scaled": scaled, "photo": photo, "gain": gain, "pixels": PHOTO}
    html = cell("hl.show(inner, bright_photo=pixels, bright_gain=2); hl.show(pixels)", **names)
    assert [each.tolist() for each in pictures_in(html)] == [
        (PHOTO[..., 1] * 2).tolist(),
        PHOTO.tolist(),
    ]
    html = cell("photo.set(pixels); hl.show(scaled, [4, 2, 3], param_map={gain: 1 / 255})")
    assert_same(*pictures_in(html), PHOTO[:2, :4])


def test_show_animates_the_order_of_stores(cell):
    first, second = hl.funcs("first second")
    first[x, y] = x + y
    second[x, y] = first[x, y] + first[x + 1, y]
    first.compute_at(second.reorder(y, x), x)
    html = cell("hl.show(second, [2, 2], order=True)", second=second)
    assert re.findall(r"(\w+): (\d+) stores", html) == [("first", "8"), ("second", "4")]
    movie = Image.open(io.BytesIO(base64.b64decode(re.search(r'base64,(.*?)"', html)[1])))
    _, *frames, last = (np.asarray(frame.convert("RGB")) for frame in ImageSequence.Iterator(movie))
    lit = [np.argwhere(frame[..., 0] == 255)[0] for frame in frames]
    order = [(int(across // 116), int(across % 116 // 16), int(down // 16)) for down, across in lit]
    assert order == [
        *((0, 0, 0), (0, 1, 0), (0, 0, 1), (0, 1, 1), (1, 0, 0), (1, 0, 1)),
        *((0, 1, 0), (0, 2, 0), (0, 1, 1), (0, 2, 1), (1, 1, 0), (1, 1, 1)),
    ]
    once, twice, once_too = last[0, :48:16].tolist()
    assert once == once_too != twice
    html = cell("hl.show(second.vectorize(y, 4), [1, 8], order=True)")
    assert re.findall(r"(\w+): (\d+) stores", html) == [("first", "16"), ("second", "8")]
    html = cell("f = hl.lambda_func(x, x).gpu_tile(x, xi, 4); hl.show(f, order=True)")
    assert ": 16 stores" in html
    with pytest.raises(ValueError, match="smaller sizes"):
        cell("hl.show(second, [2000, 2000], order=True)")


def test_a_slider_redraws_and_compiles_nothing():
    photo, gain, _, bright = brighten()
    slider, picture, _ = hl.interact(hl.jit(bright, [photo, gain]), PHOTO).children
    assert (slider.description, slider.min, slider.value, slider.max) == ("bright_gain", 0, 1, 2)
    assert_same(decoded(picture.value), PHOTO)
    before = _native.compilation_count()
    for value in (0, 0.5, 2):
        slider.value = value
        assert_same(decoded(picture.value), (PHOTO * value).astype(np.uint8))
    assert _native.compilation_count() == before


def test_params_without_a_range_get_boxes_and_errors_are_shown():
    flip, shift, ramp = hl.Param(hl.Bool(), "flip"), hl.Param(hl.UInt(8), "shift"), hl.Func()
    ramp[x] = hl.select(flip, shift - hl.u8(x), shift + hl.u8(x))
    widget = hl.interact(hl.jit(ramp, [flip, shift]), shift=9, shape=3)
    tick, number, picture, status = widget.children
    tick.value = True
    assert_same(decoded(picture.value), [[9, 8, 7]])
    number.value = 300
    assert "300" in status.value
    number.value = 5
    assert_same(decoded(picture.value), [[5, 4, 3]])


def test_a_sampler_param_gets_menus():
    sampler, row = hl.SamplerParam("sampler"), hl.Func()
    row[x] = hl.u8(hl.sample(hl.Buffer(np.uint8([10, 20])), sampler, (x - 1.25,)))
    widget = hl.interact(hl.jit(row, [sampler]), hl.Sampler("clamp", "nearest", border=7), shape=5)
    (addressing, filtering), picture = widget.children[0].children, widget.children[1]
    assert_same(decoded(picture.value), [[7, 7, 10, 20, 7]])
    addressing.value, filtering.value = "repeat", "linear"
    assert_same(decoded(picture.value), [[12, 17, 12, 17, 12]])
    assert "Call the Kernel first" in hl.jit(row, [sampler])._repr_html_()


def test_messages_give_the_cell_and_the_mend(cell):
    cell("# An input.\nphoto = hl.ImageParam(hl.UInt(8), 3, 'photo')")
    cell("def shift(f):\n    f[x, y, c] = photo[x + 1, y, c]\n    return f")
    with pytest.raises(hl.BoundsError) as caught:
        cell("hl.jit(shift(hl.Func('shifted')), [photo])(pixels)", pixels=PHOTO)
    for words in (
        r"photo\S* \(defined at cell In\[2\], line 2\)",
        r"read over \[1, 3\].*covers \[0, 2\]",
        r"shifted\S* at cell In\[3\], line 2",
        r"BoundaryConditions.repeat_edge\(photo\)",
        r'shape \(6, 9, 3\).*layout="hwc"',
    ):
        assert re.search(words, str(caught.value))
    with pytest.raises(hl.BoundsError) as caught:
        cell("hl.jit(shift(hl.Func()), [photo])(pixels.transpose(2, 0, 1))")
    assert "hwc" not in str(caught.value)


@pytest.mark.parametrize(
    "again",
    [
        "f[x] = x + 1; g = hl.Func(); g[x] = f[x]",
        "f[x] = hl.f32(x) if f.defined() else x",
        "f[x] = x; f.split(x, xo, xi, 4)",
        "f[x] = x; f.split(x, x, xi, 4)",
    ],
)
def test_a_cell_that_cannot_be_run_again_says_what_to_do(cell, again):
    cell("f = hl.Func('f')")
    cell(again)
    with pytest.raises(hl.HalideError, match=r"running a cell again.*anew with hl\.Func"):
        cell(again)


def test_vectorizing_again_warns_and_a_stale_parameter_is_explained(cell):
    cell("p = hl.Param(hl.Int(32), 'p', 1); f = hl.Func('f'); f[x] = x + p")
    cell("f.vectorize(x, 4).realize([20])")
    with pytest.warns(RuntimeWarning, match="vectorized twice alike along x"):
        cell("f.vectorize(x, 4).realize([20])")
    with pytest.raises(hl.HalideError, match=r"another of that name \(cell In\[5\], line 1\)"):
        cell("p = hl.Param(hl.Int(32), 'p'); hl.jit(f, [p])")


def resident_bytes():
    gc.collect()
    with open("/proc/self/statm") as status:
        return int(status.read().split()[1]) * 4096


@pytest.mark.measures_memory
@pytest.mark.parametrize(
    ("rounds", "is_changed"), [(500, False), pytest.param(1500, True, marks=pytest.mark.slow)]
)
def test_memory_stays_flat_over_thousands_of_redefinitions(rounds, is_changed):
    def redefine(first):
        for constant in range(first, first + rounds):
            image, result = hl.ImageParam(hl.UInt(8), 3, "image"), hl.Func("result")
            result[x, y, c] = image[x, y, c] + (constant if is_changed else 0) * x
            hl.jit(result.parallel(y), [image])(PHOTO)
        return resident_bytes()

    settled = redefine(0)
    assert redefine(rounds) - settled < 2000 * rounds
