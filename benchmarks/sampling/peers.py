"""The sampling jobs in PyTorch and CuPy. Each gives (height, width[, channels]), as ours do.

Work that is the same for every frame, such as a fixed grid, is done once and is not timed.
"""

import itertools

import numpy as np

from benchmarks.sampling import jobs


def source_coordinates(job, image, second):
    if job.kind == "remap":
        return second
    ys, xs = np.mgrid[: image.shape[0], : image.shape[1]]
    return np.float32([xs * a + ys * b + c for a, b, c in second])


def in_torch(job, image, second, device="cuda"):
    """Functions of no arguments, by name."""
    import torch
    from torch.nn.functional import grid_sample

    height, width = image.shape[:2]
    options = {"padding_mode": "border", "align_corners": True}
    pixels = torch.from_numpy(image).to(device).reshape(height, width, -1)
    given = torch.from_numpy(second).to(device)
    if job.kind == "table":
        fixed = given.permute(3, 0, 1, 2)[None].contiguous()
    else:
        places = np.moveaxis(source_coordinates(job, image, second), 0, -1)
        grid = np.float32(places / [width - 1, height - 1] * 2 - 1)
        fixed = torch.from_numpy(np.ascontiguousarray(grid))[None].to(device)

    # Plain values, since a NumPy object would break the compiled graph.
    kind, is_bytes, white, shape = job.kind, job.dtype == np.uint8, jobs.white(job), image.shape

    def finished(values):
        values = values * 255 if kind == "table" and is_bytes else values
        values = (values + 0.5).to(torch.uint8) if is_bytes else values
        return values.reshape(shape)

    def by_grid_sample(pixels, fixed):
        if kind == "table":
            grid = pixels[None, None, ..., :3].float() * (2 / white) - 1
            return finished(grid_sample(fixed, grid, **options)[0, :, 0].permute(1, 2, 0))
        planes = pixels.permute(2, 0, 1)[None].float()
        return finished(grid_sample(planes, fixed, **options)[0].permute(1, 2, 0))

    def by_indexing(pixels, given):
        source, coords = pixels, given
        if kind == "table":
            scale = (jobs.TABLE_SIDE - 1) / white
            source, coords = given, [pixels[..., c].float() * scale for c in range(3)]
        if kind == "affine":
            xs, ys = (torch.arange(n, device=device).float() for n in (width, height))
            coords = [xs * given[d, 0] + (ys[:, None] * given[d, 1] + given[d, 2]) for d in (0, 1)]
        total = 0
        for corner in itertools.product([0, 1], repeat=len(coords)):
            weight, index = 1, []
            for d, k in enumerate(corner):
                u = coords[len(coords) - 1 - d]
                weight = weight * (u - u.floor() if k else 1 - (u - u.floor()))
                index.append((u.floor().int() + k).clamp(0, source.shape[d] - 1))
            total = total + source[tuple(index)].float() * weight[..., None]
        return finished(total)

    sample, index = (
        torch.compile(f, dynamic=False, fullgraph=True) for f in (by_grid_sample, by_indexing)
    )
    return {
        "grid_sample": lambda: by_grid_sample(pixels, fixed),
        "torch.compile of grid_sample": lambda: sample(pixels, fixed),
        "torch.compile of indexing": lambda: index(pixels, given),
    }


def in_cupy(job, image, second):
    import cupy
    from cupyx.scipy import ndimage

    return by_ndimage(cupy, ndimage, job, image, second)


def by_ndimage(xp, ndimage, job, image, second):
    pixels = xp.asarray(image).reshape(*image.shape[:2], -1)
    output = xp.empty_like(pixels)
    options = {"order": 1, "mode": "nearest"}
    if job.kind == "table":
        planes = [xp.asarray(second[..., c] * jobs.white(job)) for c in range(job.channels)]
    elif job.kind == "remap":
        places = xp.asarray(second[::-1].copy())
    else:
        matrix = xp.asarray(second[::-1, [1, 0, 2]])

    def run():
        if job.kind == "table":
            scale = np.float32((jobs.TABLE_SIDE - 1) / jobs.white(job))
            colours = xp.moveaxis(pixels[..., 2::-1], -1, 0) * scale
        for c in range(job.channels):
            if job.kind == "table":
                ndimage.map_coordinates(planes[c], colours, output=output[..., c], **options)
            elif job.kind == "remap":
                ndimage.map_coordinates(pixels[..., c], places, output=output[..., c], **options)
            else:
                ndimage.affine_transform(pixels[..., c], matrix, output=output[..., c], **options)
        return output.reshape(image.shape)

    return {"CuPy": run}
