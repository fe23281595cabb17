"""A pipeline that uses much of the format. Run this file to save it as the current fixture.

Once a version of the format is released, its fixture never changes, and nor does `expected`.
"""

import os
from pathlib import Path

import numpy as np

import halide_c as hl
from halide_c._saving.format import VERSION

FOLDER = Path(__file__).parent
CURVE = np.arange(256, dtype=np.int16) // 2


def specimen():
    x, y, c, inner = hl.vars("x y c inner")
    photo = hl.ImageParam(hl.UInt(8), 3, "photo", layout="hwc")
    gain = hl.Param(hl.Float(32), "gain", 1.5)
    gain.set_range(0, 4)
    how = hl.SamplerParam("how", hl.Sampler("repeat", "nearest", normalized=True))
    photo.dim(2).set_bounds(0, 3)
    photo.set_estimates([(0, 640), (0, 480), (0, 3)])

    edge = hl.BoundaryConditions.repeat_edge(photo)
    toned, rows, shown, counts = hl.funcs("toned rows shown counts")
    toned[x, y, c] = hl.Buffer(CURVE, "curve")[edge[x, y, c]]
    rows[x, y, c] = toned[x - 1, y, c] + toned[x + 1, y, c]
    corner = hl.sample(photo, how, (1.0, 0.0), c)
    shown[x, y, c] = (rows[x, y, c] * gain, hl.sqrt(corner))
    r = hl.RDom([(0, photo.width()), (0, photo.height())], "r")
    r.where(r.x != r.y)
    counts[x] = 0
    counts[photo[r.x, r.y, 0] // 64] += 1

    shown.split(y, y, inner, 4, hl.TailStrategy.GuardWithIf).parallel(y)
    shown.specialize(gain > 1).vectorize(x, 8)
    rows.store_at(shown, y).compute_at(shown, inner).reorder_storage(c, x, y)
    toned.in_(rows).compute_at(rows, y).prefetch(photo, y, y, 1)
    counts.bound(x, 0, 4).update().atomic().parallel(r.y)
    pipeline = hl.Pipeline([shown, counts])
    pipeline.add_requirement(photo.width() > 1, "The width is", photo.width())
    return pipeline


def expected(pixels, gain=1.5):
    toned = np.pad(CURVE[pixels], ((0, 0), (1, 1), (0, 0)), "edge")
    shown = (toned[:, :-2] + toned[:, 2:]) * np.float32(gain)
    root = np.broadcast_to(np.sqrt(pixels[0, 0].astype(np.float32)), pixels.shape)
    off_diagonal = pixels[~np.eye(*pixels.shape[:2], dtype=bool)]
    return shown, root, np.bincount(off_diagonal[:, 0] // 64, minlength=4)


if __name__ == "__main__":
    # Compiled again under its bare name, which is then what the fixture records as its source.
    names = {"__name__": "specimen", "__file__": __file__}
    exec(compile(Path(__file__).read_text(), os.path.basename(__file__), "exec"), names)
    hl.serialize_pipeline(names["specimen"](), FOLDER / f"version{VERSION}.hlpipe")
