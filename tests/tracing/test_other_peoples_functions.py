"""Functions from scikit-image and SciPy, decorated as they are, give the results that they gave."""

import importlib

import numpy as np
import pytest
from tracing.comparing import check, runs

pytestmark = pytest.mark.slow

random = np.random.default_rng(0)
RGB = random.random((48, 56, 3))
BYTES = (RGB * 255).astype(np.uint8)
GREY, OTHER = RGB[..., 0].copy(), RGB[..., 1].copy()
MASK, LINE = GREY > 0.6, GREY.ravel()

CALLS = [
    ("skimage.color", "rgb2gray rgb2hsv hsv2rgb rgb2xyz xyz2rgb rgb2lab rgb2luv rgb2hed", RGB),
    ("skimage.color", "rgb2ycbcr lab2lch", RGB),
    ("skimage.color", "rgb2gray rgb2lab rgb2yuv", BYTES),
    ("skimage.color", "deltaE_cie76 deltaE_ciede94 deltaE_ciede2000", RGB, RGB[::-1]),
    ("skimage.color", "deltaE_cmc", RGB, RGB[::-1]),
    ("skimage.exposure", "equalize_hist equalize_adapthist rescale_intensity", GREY),
    ("skimage.exposure", "adjust_log adjust_sigmoid histogram", GREY),
    ("skimage.exposure", "adjust_gamma", BYTES, 0.7),
    ("skimage.exposure", "match_histograms", GREY, OTHER),
    ("skimage.filters", "sobel scharr farid roberts laplace gaussian unsharp_mask", GREY),
    ("skimage.filters", "frangi sato meijering butterworth threshold_otsu threshold_li", GREY),
    ("skimage.filters", "threshold_yen threshold_sauvola threshold_niblack", GREY),
    ("skimage.feature", "canny corner_harris corner_shi_tomasi corner_foerstner hog", GREY),
    ("skimage.feature", "daisy shape_index", GREY),
    ("skimage.feature", "match_template", GREY, GREY[:9, :9]),
    ("skimage.restoration", "denoise_tv_chambolle denoise_tv_bregman denoise_bilateral", GREY),
    ("skimage.restoration", "unwrap_phase", GREY),
    ("skimage.restoration", "richardson_lucy", GREY, np.ones((3, 3)) / 9),
    ("skimage.metrics", "structural_similarity", BYTES[..., 0], BYTES[..., 1]),
    ("skimage.metrics", "mean_squared_error normalized_root_mse", BYTES[..., 0], BYTES[..., 1]),
    ("skimage.metrics", "peak_signal_noise_ratio", BYTES[..., 0], BYTES[..., 1]),
    ("skimage.metrics", "normalized_mutual_information", BYTES[..., 0], BYTES[..., 1]),
    ("skimage.segmentation", "chan_vese inverse_gaussian_gradient", GREY),
    ("skimage.segmentation", "slic", RGB),
    ("skimage.registration", "phase_cross_correlation", GREY, np.roll(GREY, 1, 0)),
    ("skimage.transform", "integral_image swirl pyramid_reduce", GREY),
    ("skimage.transform", "downscale_local_mean resize_local_mean", GREY, (2, 4)),
    ("skimage.measure", "moments moments_central blur_effect", GREY),
    ("skimage.measure", "perimeter label", MASK),
    ("skimage.morphology", "thin skeletonize remove_small_holes", MASK),
    ("skimage.morphology", "disk ball", 9),
    ("skimage.util", "img_as_ubyte img_as_int invert", GREY),
    ("skimage.util", "img_as_float32", BYTES),
    ("scipy.special", "softmax log_softmax logsumexp", GREY),
    ("scipy.stats", "zscore skew kurtosis gmean hmean entropy sem variation rankdata", GREY),
    ("scipy.signal", "wiener detrend hilbert", GREY),
    ("scipy.signal", "welch sawtooth square", LINE),
    ("scipy.integrate", "trapezoid simpson cumulative_trapezoid cumulative_simpson", GREY),
    ("scipy.ndimage", "center_of_mass variance laplace", GREY),
    ("scipy.ndimage", "distance_transform_edt", MASK),
    ("scipy.optimize", "rosen rosen_der", LINE),
    ("scipy.spatial.distance", "canberra braycurtis jensenshannon", LINE, LINE[::-1]),
    ("scipy.spatial.distance", "correlation", LINE, LINE[::-1]),
    ("scipy.cluster.vq", "whiten", GREY),
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("module", "names", "values"),
    [(m, n, v) for m, n, *v in CALLS],
    ids=[f"{m} {n.split()[0]}" for m, n, *_ in CALLS],
)
def test_the_result_stands(module, names, values):
    for name in names.split():
        function = getattr(importlib.import_module(module), name)
        check(function, *values, tolerance=1e-6, target="host", min_bytes=2000)


def test_their_helpers_are_fused_too():
    color = importlib.import_module("skimage.color")
    assert runs(check(color.deltaE_ciede2000, RGB, RGB[::-1], tolerance=1e-9))
