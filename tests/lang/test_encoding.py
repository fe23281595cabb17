"""A snapshot's bytes: what the key depends on, and what the decoder does with damage."""

import hashlib
import subprocess
from pathlib import Path

import pytest

CSRC = Path(__file__).parents[2] / "csrc"


@pytest.fixture(scope="module")
def exercise(tmp_path_factory):
    program = tmp_path_factory.mktemp("encoding") / "exercise_encoding"
    patterns = ["base/*.c", "lang/*.c", "ir/math*.c"]
    patterns += [f"ir/{name}.c" for name in ("evaluate", "expr", "op", "type")]
    sources = [Path(__file__).with_name("exercise_encoding.c")]
    sources += [path for pattern in patterns for path in CSRC.glob(pattern)]
    flags = ["-std=gnu11", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    subprocess.run(
        ["cc", *flags, f"-I{CSRC}", *sources, "-lm", "-pthread", "-o", program], check=True
    )
    return lambda *args: subprocess.check_output([program, *args], text=True).split()


def test_the_key_ignores_names_places_and_bound_values_but_not_constants(exercise):
    key, encoding = exercise("key", "a", "3")
    renamed_key, renamed_encoding = exercise("key", "other", "3")
    assert key == renamed_key
    assert encoding != renamed_encoding
    assert exercise("key", "a", "4")[0] != key


def test_the_key_is_the_sha256_of_all_before_the_labels(exercise):
    key, encoding = map(bytes.fromhex, exercise("key", "a", "3"))
    assert encoding[:5] == b"HLCP\x01"
    low, high = encoding[5:7]
    assert low >= 128 > high
    assert hashlib.sha256(encoding[: 7 + (low - 128) + 128 * high]).digest() == key


def test_damaged_bytes_are_refused_or_are_another_valid_pipeline(exercise):
    size, cuts_refused, changes_accepted, changes_refused = map(int, exercise("damage"))
    assert cuts_refused == size - 1
    assert changes_accepted + changes_refused == 6 * size
    assert changes_refused > 2 * size
