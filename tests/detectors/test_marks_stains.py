"""Stains on up to half of the frame, and colour that JPEG has banded."""

import cv2
import numpy as np
import pytest

import flawmap
from flawmap.synthetic import Surface
from tests.conftest import f1


def area(kind, share, shape=(320, 480)):
    y, x = np.mgrid[: shape[0], : shape[1]] / shape[0]
    order = {"disc": np.hypot(x - 0.75, y - 0.5), "corner": np.hypot(x, y), "side": x + 0.05 * np.sin(9 * y)}[kind]
    return order < np.quantile(order, share)


@pytest.mark.parametrize("kind", ["disc", "corner", "side"])
@pytest.mark.parametrize("share", [0.13, 0.3, 0.47])
@pytest.mark.parametrize(("contrast", "texture"), [(45, "rolled"), (-45, "brushed"), (25, "plain"), (80, "weave")])
def test_a_broad_stain_is_outlined(kind, share, contrast, texture):
    surface, stain = Surface(320, 480, seed=3, texture=texture), area(kind, share)
    surface.values += contrast * stain
    result = flawmap.segment(surface.pixels())
    assert f1(result.mask, stain) > 0.95
    assert result.defects[0].contrast * contrast > 0


@pytest.mark.parametrize("kind", ["disc", "corner", "side"])
@pytest.mark.parametrize("tint", [(30, -15.3, 0), (-5, -5, 39)])
def test_a_broad_stain_of_colour_alone(kind, tint):
    pixels, stain = np.dstack([Surface(320, 480, seed=seed).values for seed in range(3)]), area(kind, 0.45)
    pixels[stain] += tint
    assert f1(flawmap.segment(pixels).mask, stain) > 0.95


def test_a_stain_that_fills_whole_tiles():
    surface, stain = Surface(1300, 2600), area("corner", 0.45, (1300, 2600))
    surface.values += 40 * stain
    assert f1(flawmap.segment(surface.pixels()).mask, stain) > 0.95


def test_a_broad_stain_hides_no_pit_and_obeys_the_polarity():
    surface = Surface(320, 480).pit((430, 40), 4, -35)
    surface.values += 45 * area("disc", 0.4)
    assert [defect.polarity for defect in flawmap.segment(surface.pixels()).defects] == ["bright", "dark"]
    assert [defect.polarity for defect in flawmap.segment(surface.pixels(), polarity="bright").defects] == ["bright"]


def as_jpeg(seed, quality, sampling, stain=0):
    tint = [(1, 0.9, 0.7), (1, 1, 1), (0.5, 0.8, 1)][seed % 3]
    rgb = Surface(320, 480, seed=seed).values[..., None] * tint + np.random.default_rng(seed).normal(
        0, 3, (320, 480, 3)
    )
    bgr = np.rint(rgb + stain).astype(np.uint8)[..., ::-1]
    _, data = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, sampling])
    return cv2.imdecode(data, cv2.IMREAD_COLOR)[..., ::-1]


@pytest.mark.parametrize("quality", [60, 75, 85, 90, 95])
@pytest.mark.parametrize("sampling", [cv2.IMWRITE_JPEG_SAMPLING_FACTOR_420, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444])
def test_a_colour_jpeg_is_held_only_if_it_is_stained(quality, sampling):
    stain = Surface(320, 480).patch((200, 150), 25, 1).truth
    for seed in range(3):
        assert flawmap.segment(as_jpeg(seed, quality, sampling)).verdict == "pass"
        stained = as_jpeg(seed, quality, sampling, stain[..., None] * np.array([10, -5.1, 0]))
        assert f1(flawmap.segment(stained).mask, stain) > 0.6
