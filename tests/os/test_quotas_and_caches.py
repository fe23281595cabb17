"""What the system's files say of the machine, read from a made-up root folder."""

import ctypes
import subprocess
from pathlib import Path

import pytest

CSRC = Path(__file__).parents[2] / "csrc"


class CacheSizes(ctypes.Structure):
    _fields_ = [(name, ctypes.c_size_t) for name in ("l1", "l2", "l3")]


@pytest.fixture(scope="module")
def limits(tmp_path_factory):
    path = tmp_path_factory.mktemp("limits") / "limits.so"
    command = ["cc", "-shared", "-fPIC", f"-I{CSRC}", CSRC / "os/limits.c", "-o", path]
    subprocess.run(command, check=True)
    library = ctypes.CDLL(path)
    library.hlc_cache_sizes.restype = CacheSizes
    return library


def write_files(root, texts):
    for name, text in texts.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


@pytest.mark.parametrize(
    ("groups", "files", "quota"),
    [
        ("0::/\n", {"cpu.max": "200000 100000"}, 2),
        ("0::/\n", {"cpu.max": "150000 100000"}, 2),
        ("0::/\n", {"cpu.max": "max 100000"}, 0),
        ("0::/a/b\n", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "max 100000"}, 3),
        (
            "4:memory:/job\n3:cpu,cpuacct:/job\n",
            {"cpu,cpuacct/cpu.cfs_quota_us": "400", "cpu,cpuacct/cpu.cfs_period_us": "100"},
            4,
        ),
        ("3:cpu:/\n", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 0),
    ],
)
def test_a_container_quota_limits_the_threads(limits, tmp_path, groups, files, quota):
    paths = {f"sys/fs/cgroup/{name}": f"{text}\n" for name, text in files.items()}
    write_files(tmp_path, paths | {"proc/self/cgroup": groups})
    assert limits.hlc_cpu_quota(bytes(tmp_path)) == quota


@pytest.mark.parametrize(
    ("caches", "kibibytes"),
    [
        (
            ["1 Data 48K", "1 Instruction 32K", "2 Unified 2048K", "3 Unified 32768K"],
            (48, 2048, 32768),
        ),
        (["1 Instruction 128K", "1 Data 64K", "2 Unified 512K"], (64, 512, 0)),
        (["1 Data 32K", "2 Unified 256K", "3 Unified 6144K", "4 Unified 131072K"], (32, 256, 6144)),
        ([], (0, 0, 0)),
    ],
)
def test_cache_sizes_are_those_of_the_data_caches(limits, tmp_path, caches, kibibytes):
    for i, cache in enumerate(caches):
        fields = zip(("level", "type", "size"), cache.split(), strict=True)
        folder = tmp_path / f"sys/devices/system/cpu/cpu0/cache/index{i}"
        write_files(folder, {name: f"{text}\n" for name, text in fields})
    sizes = limits.hlc_cache_sizes(bytes(tmp_path))
    assert [sizes.l1, sizes.l2, sizes.l3] == [1024 * each for each in kibibytes]
