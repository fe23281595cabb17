"""Whatever happens to the disk cache, it costs no more than a compile."""

import os
import random
import signal

import pytest
import scripts


def compilations(cache, *factors, **variables):
    return int(scripts.run("upsets.py", "scale", *factors, HALIDE_C_CACHE=cache, **variables))


def files_in(cache):
    return [path for path in cache.rglob("*") if path.is_file()]


@pytest.fixture(scope="module")
def preloaded(tmp_path_factory):
    library = scripts.build_library("failing_disk.c", tmp_path_factory.mktemp("disk") / "disk.so")
    return f"{os.environ.get('LD_PRELOAD', '')} {library}"


def test_a_full_disk_is_left_with_nothing(preloaded, tmp_path):
    assert compilations(tmp_path, 2, 3, LD_PRELOAD=preloaded) == 2
    assert list(tmp_path.iterdir())
    assert not files_in(tmp_path)
    assert compilations(tmp_path, 2, 3) == 2
    assert compilations(tmp_path, 2, 3) == 0


def test_what_a_killed_process_half_wrote_is_never_used(preloaded, tmp_path):
    variables = {"HALIDE_C_CACHE": tmp_path, "LD_PRELOAD": preloaded, "DISK_FAULT": "kill"}
    with scripts.start("upsets.py", "scale", 2, **variables) as process:
        assert process.wait(60) == -signal.SIGKILL
    assert len(files_in(tmp_path)) == 1
    assert compilations(tmp_path, 2) == 1
    assert compilations(tmp_path, 2) == 0


def test_eight_processes_share_one_cache(tmp_path):
    factors = range(2, 12)
    orders = [random.Random(seed // 2).sample(factors, len(factors)) for seed in range(8)]
    processes = [
        scripts.start("upsets.py", "scale", *order, HALIDE_C_CACHE=tmp_path) for order in orders
    ]
    assert sum(int(scripts.output_of(process)) for process in processes) >= len(factors)
    assert len(files_in(tmp_path)) == len(factors)
    assert compilations(tmp_path, *factors) == 0


def test_entries_that_are_damaged_at_random_are_rebuilt(tmp_path):
    factors, chance = range(2, 26), random.Random(0)
    compilations(tmp_path, *factors)
    entries = sorted(files_in(tmp_path))
    originals = [path.read_bytes() for path in entries]
    for number, (path, data) in enumerate(zip(entries, originals, strict=True)):
        at = chance.randrange(64 if number % 8 < 4 else len(data))  # The header is 64 bytes.
        flipped = data[:at] + bytes([data[at] ^ 1 << chance.randrange(8)]) + data[at + 1 :]
        path.write_bytes([flipped, data[:at], data + b"\0", originals[number - 1]][number % 4])
    assert compilations(tmp_path, *factors) == len(factors)
    assert compilations(tmp_path, *factors) == 0
