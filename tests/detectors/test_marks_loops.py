"""The compiled loops of the default method, against SciPy and OpenCV."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import flawmap
from flawmap.detectors.marks.energies import energies
from flawmap.detectors.marks.fast_filters import less_enlarged, narrow_blur
from flawmap.detectors.marks.rims import on_rims
from flawmap.imaging.filters import enlarge, wide_blur, wide_blurs
from flawmap.imaging.regions import Regions
from flawmap.synthetic import Surface, samples

sides, seeds = st.integers(2, 40), st.integers(0, 999)


def noise(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


@given(sides, sides, seeds, st.sampled_from([0.425, 0.7, 1]), st.booleans())
def test_the_narrow_blur_is_gaussian(height, width, seed, sigma, mirrored):
    planes, mode = noise(seed, 2, height, width), "reflect" if mirrored else "constant"
    expected = ndimage.gaussian_filter(planes, sigma, mode=mode, radius=3, axes=(1, 2))
    np.testing.assert_allclose(narrow_blur(planes, sigma, mirrored=mirrored), expected, atol=1e-5)


@given(sides, sides, seeds, st.sampled_from([2, 4, 14]))
def test_a_stack_is_blurred_as_each_of_its_planes(height, width, seed, sigma):
    planes = noise(seed, 2, 3 * height, width)
    np.testing.assert_allclose(wide_blurs(planes, sigma), [wide_blur(one, sigma) for one in planes], atol=1e-5)


@given(sides, sides, seeds)
def test_enlarging_is_bilinear(height, width, seed):
    plane, coarse = noise(seed, 2 * height + 3, 2 * width + 5), noise(seed + 1, height, width)
    expected = plane[3:, 4:-1] - ndimage.zoom(coarse, 2, order=1, mode="nearest", grid_mode=True)
    np.testing.assert_allclose(less_enlarged(plane, coarse, (3, 4)), expected, atol=1e-5)


@given(st.integers(3, 9), st.integers(3, 9), seeds)
def test_energies_are_mean_squared_filter_responses(height, width, seed):
    full, half, quarter = (noise(seed + size, size * height, size * width) for size in (8, 4, 2))
    responses = [ndimage.laplace(full) / 4]
    for plane in (half, quarter):
        across, down = ndimage.sobel(plane, 1), ndimage.sobel(plane, 0)
        responses += [across, down, (across + down) / 2**0.5, (across - down) / 2**0.5]
    means = np.array([(one**2).reshape(height, len(one) // height, width, -1).mean(axis=(1, 3)) for one in responses])
    expected = np.pad(means[:, 1:-1, 1:-1], ((0, 0), (1, 1), (1, 1)), "edge")
    np.testing.assert_allclose(energies(full, half, quarter), expected, rtol=1e-3, atol=1e-4)


@given(sides, sides, seeds)
def test_rims_are_the_pixels_that_erosion_takes(height, width, seed):
    mask, coarse = noise(seed, 2 * height, 2 * width) > -1, noise(seed + 1, height, width)
    (labels, count), values = ndimage.label(mask, np.ones((3, 3))), enlarge(coarse, mask)
    rims = [(labels == k + 1) & ~ndimage.binary_erosion(mask, np.ones((3, 3)), border_value=1) for k in range(count)]
    shares, means = on_rims(regions := Regions(mask), mask.view(np.uint8), coarse)
    np.testing.assert_allclose(shares * regions.areas, [rim.sum() for rim in rims])
    np.testing.assert_allclose(means * shares * regions.areas, [values[rim].sum() for rim in rims], atol=1e-3)


def with_margins():
    pixels = Surface(400, 700, seed=3).scratch((300, 150), 150, 30, -50).pixels()
    pixels[:, :60] = pixels[:, -45:] = pixels[200:240, 60:90] = 4
    return pixels


def in_colour():
    return cv2.merge([pixels := with_margins(), pixels // 2, pixels // 3]).astype(np.uint16) * 257


@pytest.mark.parametrize("draw", [with_margins, in_colour, *(one.pixels for one in samples().values())])
def test_a_frame_too_large_to_scale_at_once_gives_the_same_result(draw, monkeypatch):
    held = flawmap.segment(draw())
    monkeypatch.setattr("flawmap.imaging.picture._MOST_SCALED", 9000)
    banded = flawmap.segment(draw())
    assert (banded.defects, banded.verdict) == (held.defects, held.verdict)
    assert np.array_equal(banded.inspected, held.inspected)
    np.testing.assert_allclose(banded.score_map, held.score_map, atol=1e-5)
