"""SciPy's own tests, and scikit-image's functions, with our filters in place of SciPy's."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.ndimage
import skimage

import halide_c.ndimage as ndi

pytestmark = pytest.mark.slow
HERE = Path(__file__).parent


@pytest.mark.parametrize("part", ["datatypes", "filters", "interpolation", "morphology", "splines"])
def test_scipys_tests_pass(part, tmp_path):
    paths = os.pathsep.join(map(str, [HERE, HERE.parents[1]]))
    options = ["-q", "-p", "in_place_of_scipy", "-p", "no:cacheprovider", "--tb=short"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *options, "--pyargs", f"scipy.ndimage.tests.test_{part}"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": paths},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-5000:]
    assert int(re.search(r"(\d+) pipelines were made", done.stdout)[1]) > 0


PHOTO = skimage.data.camera()[100:260, 150:330]
GREY, COLOUR = PHOTO / 255, skimage.data.astronaut()[:100, :120]
USES = {
    "gaussian": lambda: skimage.filters.gaussian(COLOUR, 2, channel_axis=-1),
    "difference_of_gaussians": lambda: skimage.filters.difference_of_gaussians(GREY, 1.5),
    "unsharp_mask": lambda: skimage.filters.unsharp_mask(PHOTO, 3),
    "median": lambda: skimage.filters.median(PHOTO, skimage.morphology.disk(5)),
    "sobel": lambda: skimage.filters.sobel(GREY),
    "scharr": lambda: skimage.filters.scharr(GREY.astype(np.float32)),
    "prewitt": lambda: skimage.filters.prewitt(GREY, GREY > 0.2),
    "farid": lambda: skimage.filters.farid(GREY),
    "roberts": lambda: skimage.filters.roberts(GREY),
    "laplace": lambda: skimage.filters.laplace(GREY),
    "gabor": lambda: skimage.filters.gabor(GREY, 0.2),
    "frangi": lambda: skimage.filters.frangi(GREY, [1, 3]),
    "sato": lambda: skimage.filters.sato(GREY, [1, 3]),
    "meijering": lambda: skimage.filters.meijering(GREY, [1, 3]),
    "threshold_local": lambda: skimage.filters.threshold_local(GREY, 15),
    "threshold_local_mean": lambda: skimage.filters.threshold_local(GREY, 15, "mean"),
    "threshold_local_median": lambda: skimage.filters.threshold_local(GREY, 15, "median"),
    "opening": lambda: skimage.morphology.opening(PHOTO, skimage.morphology.disk(4)),
    "black_tophat": lambda: skimage.morphology.black_tophat(PHOTO, np.ones((4, 6))),
    "canny": lambda: skimage.feature.canny(GREY, 2),
    "corner_harris": lambda: skimage.feature.corner_harris(GREY),
    "peak_local_max": lambda: skimage.feature.peak_local_max(PHOTO, 8),
    "resize": lambda: skimage.transform.resize(COLOUR, (41, 57), 3),
    "structural_similarity": lambda: skimage.metrics.structural_similarity(PHOTO, PHOTO[::-1]),
}


@pytest.mark.parametrize("name", USES)
def test_scikit_image_gives_the_same(name, monkeypatch):
    expected, used = USES[name](), []

    def noted(function):
        return lambda *values, **named: used.append(function) or function(*values, **named)

    modules = [scipy.ndimage, *(m for key, m in sys.modules.items() if key.startswith("skimage."))]
    for own in {*ndi.__all__} & {*scipy.ndimage.__all__}:
        theirs = getattr(scipy.ndimage, own)
        for module in modules:
            if vars(module).get(own) is theirs:
                monkeypatch.setattr(module, own, noted(getattr(ndi, own)))
    actual = USES[name]()
    assert used
    tolerance = 1e-6 if np.asarray(expected).dtype == np.float32 else 1e-10
    np.testing.assert_allclose(np.asarray(actual), np.asarray(expected), 0, tolerance, strict=True)
