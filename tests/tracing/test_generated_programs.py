"""Drawn NumPy programs do the same with and without `hl.jit`."""

import pytest

from fuzz import numpy_oracle
from fuzz.numpy_programs import draw_program
from halide_c._tracing import arithmetic, pipelines


def failures(seeds, targets):
    for program in (draw_program(f"tests-{seed}") for seed in seeds):
        options = numpy_oracle.options_for(program, targets)
        if numpy_oracle.difference(program, options):
            yield numpy_oracle.report(program, options)


@pytest.mark.parametrize(
    ("seeds", "target"), [(range(150), "host-reference"), (range(150, 165), "host")]
)
def test_no_difference(seeds, target):
    assert next(failures(seeds, (target,)), None) is None


def test_a_planted_fault_is_found(monkeypatch):
    rule_for = arithmetic.rule_for
    monkeypatch.setattr(
        arithmetic, "rule_for", lambda n, kind: rule_for(n.replace("less", "greater"), kind)
    )
    pipelines.kernel_for.cache_clear()
    try:
        assert next(failures(range(200), ("host-reference",)), None)
    finally:
        pipelines.kernel_for.cache_clear()
