"""The whole of the `halide` package's public surface, against ours.

Whatever we lack must have a row in docs/reference/differences.md, which gives the reason.
"""

import inspect
import re
from pathlib import Path

import halide
import pytest
from surface.forms import World, dotted_names, find, forms_of

import halide_c as hl

PAGE = (Path(__file__).parents[2] / "docs/reference/differences.md").read_text()
ROWS = re.findall(r"^\| (`.*`) \| (A target that we lack|Halide's C\+\+ internals)\b", PAGE, re.M)
EXCUSED = {name for names, _ in ROWS for name in re.findall(r"`(.*?)`", names)}


def exists(dotted):
    try:
        find(hl, dotted)
    except AttributeError:
        return False
    return True


def is_excused(dotted):
    return dotted in EXCUSED or dotted.partition(".")[0] in EXCUSED


def test_every_name_exists_or_is_documented_as_absent():
    names = list(dotted_names())
    assert len(names) > 800
    assert [name for name in names if not exists(name) and not is_excused(name)] == []


def test_what_is_documented_as_absent_is():
    assert EXCUSED
    assert [name for name in EXCUSED if "(" not in name and exists(name)] == []


def test_enumerations_have_halides_numbers():
    for name in filter(exists, dotted_names()):
        # Our own features come after Halide's, and before their end.
        is_member = "." in name and hasattr(find(halide, name.partition(".")[0]), "__members__")
        if is_member and name != "TargetFeature.FeatureEnd":
            assert int(find(hl, name)) == int(find(halide, name)), name


def test_what_halide_writes_in_python_has_the_same_parameters():
    compared = 0
    for name in filter(exists, dotted_names()):
        theirs = find(halide, name)
        theirs = theirs.__init__ if inspect.isclass(theirs) else theirs
        if inspect.isfunction(theirs):
            ours = find(hl, name)
            ours = inspect.signature(ours.__init__ if inspect.isclass(find(hl, name)) else ours)
            assert list(inspect.signature(theirs).parameters) == list(ours.parameters), name
            compared += 1
    assert compared > 15


def outcome(package, form, **how):
    """Whether it returns, and the names of the classes of what it returns or raises."""
    world = World(package)
    try:
        result = world.call(form, **how)
    except Exception as error:
        result = error
    return not isinstance(result, Exception), [kind.__name__ for kind in type(result).__mro__]


def case(form):
    is_slow = re.search(r"compile|Module|realize|infer_input|evaluate|link_|autosched", str(form))
    return pytest.param(form, id=str(form), marks=[pytest.mark.slow] if is_slow else [])


FORMS = [form for name in filter(exists, dotted_names()) for form in forms_of(name)]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("form", [case(form) for form in FORMS if str(form) not in EXCUSED])
def test_a_call_gives_the_same_class(form, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for how in ({}, {"by_name": True}, {"fewest": True}):
        halide_returns, halides_classes = outcome(halide, form, **how)
        we_return, our_classes = outcome(hl, form, **how)
        # We accept much that Halide refuses, but never refuse it in another way.
        is_alike = halides_classes[0] in our_classes or (we_return and not halide_returns)
        assert is_alike, f"{how}: {our_classes[0]}, where Halide gives {halides_classes[0]}"
