"""Sharpens a Zarr image four times as large as all the workers' memory, on two processes.

    python -m benchmarks.out_of_core

It compares halide_c.dask.apply with Dask's own `map_overlap` over NumPy, and then checks that the
two results are equal. It needs three times the image's size in the temporary folder.
"""

import argparse
import math
import re
import tempfile
import time
from pathlib import Path

import dask.array as da
import numpy as np
import zarr
from distributed import Client, LocalCluster

import halide_c as hl
from benchmarks import report, results
from halide_c.dask import apply

WORKERS = 2
IMPORTS = ["halide_c.dask", "zarr"]  # Done before the clock starts.


def make_kernel():
    x, y, row = hl.vars("x y row")
    image = hl.ImageParam(hl.Float(32), 2, "image")
    edge = hl.BoundaryConditions.mirror_interior(image)
    rows, sharp = hl.funcs("rows sharp")
    rows[x, y] = sum((edge[x + dx, y] for dx in range(-1, 3)), edge[x - 2, y])
    soft = sum((rows[x, y + dy] for dy in range(-1, 3)), rows[x, y - 2]) / 25
    sharp[x, y] = image[x, y] + (image[x, y] - soft)
    sharp.split(y, y, row, 64).vectorize(x, 16)
    rows.store_at(sharp, y).compute_at(sharp, row).vectorize(x, 16)
    return hl.jit(sharp, [image])


def sharpen_with_numpy(block):
    """Right at the image's edges, and wrong only in the overlap, which Dask trims."""
    height, width = block.shape
    edge = np.pad(block, 2, "reflect")
    rows = sum((edge[:, dx : dx + width] for dx in range(1, 5)), edge[:, :width])
    soft = sum((rows[dy : dy + height] for dy in range(1, 5)), rows[:height]) / 25
    return block + (block - soft)


CONTENDERS = {
    "apply": lambda image: apply(make_kernel(), image),
    "map_overlap": lambda image: image.map_overlap(sharpen_with_numpy, 2, "none", meta=image),
}


def new_store(path, like):
    return zarr.create_array(
        path, shape=like.shape, chunks=like.chunksize, dtype=like.dtype, compressors=None
    )


def peak_mebibytes():
    """Unlike `getrusage`, this starts afresh in a spawned process."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(title, image, path, limit):
    """On new workers, so that their peaks are this job's."""
    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": f"{limit}MiB"}
    with LocalCluster(
        n_workers=WORKERS, threads_per_worker=1, preload=IMPORTS, **options
    ) as cluster:
        client = Client(cluster)
        idle = max(client.run(peak_mebibytes).values())
        start, used = time.perf_counter(), sum(client.run(time.process_time).values())
        result = CONTENDERS[title](image)
        da.store(result, new_store(path, result), lock=False)
        seconds = time.perf_counter() - start
        used = sum(client.run(time.process_time).values()) - used
        peak = max(client.run(peak_mebibytes).values())
        client.close()
    return {
        "Seconds": seconds,
        "Workers' CPU s": used,
        "A worker's peak MiB": peak,
        "Idle MiB": idle,
    }


def write_noise(path, limit, chunk):
    side = math.ceil((4 * WORKERS * limit * 2**20 / np.float32().nbytes) ** 0.5)
    noise = da.random.default_rng(0).random((side, side), np.float32, chunks=chunk)
    da.store(noise, new_store(path, noise), lock=False)
    return f"{noise.nbytes / 2**30:.1f} GiB of float32, in {noise.npartitions} chunks"


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.out_of_core", description=__doc__)
    parser.add_argument("--limit", type=int, default=384, help="each worker's memory, in MiB")
    parser.add_argument("--chunk", type=int, default=1024, help="the side of a chunk")
    options = results.parse(parser)
    with tempfile.TemporaryDirectory() as folder:
        title = write_noise(f"{folder}/in", options.limit, options.chunk)
        image = da.from_zarr(f"{folder}/in")
        rows = {who: measure(who, image, f"{folder}/{who}", options.limit) for who in CONTENDERS}
        ours, theirs = (da.from_zarr(f"{folder}/{who}") for who in CONTENDERS)
        if not (ours == theirs).all().compute():
            raise SystemExit("The results differ.")
    columns = [report.amounts(key, rows, key, 1, "{:.0f}") for key in rows["apply"]]
    results.publish(options, "out_of_core", [report.table(title, "Way", columns)], ["dask", "zarr"])


if __name__ == "__main__":
    main()
