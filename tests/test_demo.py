"""The demo takes the kinds of image that people have, and says what is wrong with the rest."""

import numpy as np
import pytest
import skimage.data
from PIL import Image

from examples import sharpen


def run_demo(monkeypatch, path):
    output = path.with_name("out.png")
    monkeypatch.setattr("sys.argv", ["sharpen", str(path), "--output", str(output)])
    sharpen.main()
    return np.atleast_3d(Image.open(output))


@pytest.mark.parametrize("size", [(1, 1), (83, 70)])
@pytest.mark.parametrize(("mode", "colours"), [("L", 1), ("LA", 1), ("RGB", 3), ("RGBA", 3)])
def test_colours_are_sharpened_and_alpha_is_kept(monkeypatch, tmp_path, mode, colours, size):
    photograph = Image.fromarray(skimage.data.astronaut()).resize(size)
    photograph.putalpha(photograph.getchannel("G"))
    photograph.convert(mode).save(tmp_path / "in.png")
    expected = np.atleast_3d(photograph.convert(mode)).copy()
    expected[..., :colours] = sharpen.sharpen_with_numpy(expected[..., :colours], 1.5)
    np.testing.assert_array_equal(run_demo(monkeypatch, tmp_path / "in.png"), expected)


def test_unusable_files_are_refused(monkeypatch, tmp_path):
    Image.fromarray(np.zeros((2, 2), np.uint16)).save(tmp_path / "deep.png")
    (tmp_path / "text.png").write_text("not an image")
    for name, reason in [("deep", "8 bits"), ("text", "Could not read"), ("absent", "No such")]:
        with pytest.raises(SystemExit, match=reason):
            run_demo(monkeypatch, tmp_path / f"{name}.png")
