"""A snapshot's bytes: what the key depends on, and what the decoder does with damage."""

import hashlib
import subprocess
from pathlib import Path

import pytest
from c_programs import build_program


@pytest.fixture(scope="module")
def exercise(tmp_path_factory):
    source = Path(__file__).with_name("exercise_encoding.c")
    program = build_program(source, tmp_path_factory.mktemp("encoding"))
    return lambda *args: subprocess.check_output([program, *args], text=True).split()


def test_the_key_ignores_names_places_and_bound_values_but_not_constants(exercise):
    key, encoding = exercise("key", "a", "3")
    renamed_key, renamed_encoding = exercise("key", "other", "3")
    assert key == renamed_key
    assert encoding != renamed_encoding
    assert exercise("key", "a", "4")[0] != key


def test_the_key_is_the_digest_of_all_before_the_labels(exercise):
    key, encoding = map(bytes.fromhex, exercise("key", "a", "3"))
    assert encoding[:5] == b"HLCP\x01"
    low, high = encoding[5:7]
    assert low >= 128 > high
    keyed = encoding[: 7 + (low - 128) + 128 * high]
    assert hashlib.blake2b(keyed, digest_size=32).digest() == key


def test_damaged_bytes_are_refused_or_are_another_valid_pipeline(exercise):
    size, cuts_refused, changes_accepted, changes_refused = map(int, exercise("damage"))
    assert cuts_refused == size - 1
    assert changes_accepted + changes_refused == 6 * size
    assert changes_refused > 2 * size
