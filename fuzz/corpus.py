"""Writes what libFuzzer starts from, into a folder of pipelines and a folder of target strings."""

import sys
import warnings
from pathlib import Path
from typing import Any

import halide_c as hl
from fuzz.__main__ import draw_case
from fuzz.draft import ALL_FEATURES
from fuzz.harness import Setup, forgiving
from fuzz.syntax import source
from halide_c._saving.format import unpack

CASES, LONGEST = 600, 1500  # Short ones run quickly, and a change to one is likelier to matter.


def main(pipelines: str, targets: str) -> None:
    """Fills both."""
    warnings.simplefilter("ignore")
    for number in range(CASES):
        namespace: dict[str, Any] = {}
        exec(
            source(draw_case(0, number, ALL_FEATURES, "reference", gpu=number % 4 == 0)), namespace
        )
        with forgiving():
            pipeline = Setup(namespace["define"], "halide_c", is_scheduled=True).pipeline
            encoding = unpack(bytes(hl.serialize_pipeline(pipeline))).encoding
            if len(encoding) <= LONGEST:
                Path(pipelines, str(number)).write_bytes(encoding)
    for number, feature in enumerate(hl.TargetFeature):
        with forgiving():
            Path(targets, str(number)).write_text(str(hl.get_host_target().with_feature(feature)))


if __name__ == "__main__":
    main(*sys.argv[1:])
