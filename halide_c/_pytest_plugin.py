"""The pytest plugin, which pytest finds once the package is installed: the `hl_target` fixture."""

from __future__ import annotations

import pytest

from ._base.target import Target, host_supports_target_device

_TARGETS = ("host", "host-opencl", "host-simulator", "host-reference")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("halide_c").addoption(
        "--hl-target",
        action="append",
        metavar="TARGET",
        help=f"a target for the hl_target fixture; may be repeated. Default: {', '.join(_TARGETS)}",
    )


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    marks = metafunc.definition.iter_markers("parametrize")
    is_chosen_by_test = any("hl_target" in mark.args[0] for mark in marks if mark.args)
    if "hl_target" in metafunc.fixturenames and not is_chosen_by_test:
        targets = metafunc.config.getoption("hl_target") or _TARGETS
        metafunc.parametrize("hl_target", targets, indirect=True)


@pytest.fixture
def hl_target(request: pytest.FixtureRequest) -> Target:
    """Each hl.Target in turn. One whose device is missing is skipped, unless it was asked for."""
    # Devices are looked for only now, so that other tests never start OpenCL.
    target = Target(request.param)
    if not request.config.getoption("hl_target") and not host_supports_target_device(target):
        pytest.skip(f"This machine has no device for {request.param}.")
    return target
