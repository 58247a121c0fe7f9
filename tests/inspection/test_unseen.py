"""Frames that show no surface, or only a part of one."""

import cv2
import numpy as np
import pytest

import flawmap
from flawmap.synthetic import Surface
from tests.conftest import save
from tests.strip.test_scanner import stream


def unlit(black, noise, dtype, shape=(600, 512)):
    random = np.random.default_rng(0)
    pattern = random.normal(0, noise / 2, shape[1])
    return random.normal(black + pattern, noise, shape).round().clip(0).astype(dtype)


def verdicts(pixels):
    return {flawmap.segment(pixels).verdict, stream(pixels)[1].verdict}


@pytest.mark.parametrize(
    ("black", "noise", "dtype"),
    [(16, 4, np.uint8), (40, 2, np.uint8), (64, 6, np.uint8), (200, 12, np.uint16), (4096, 300, np.uint16)],
)
def test_a_dead_lamp(black, noise, dtype):
    assert verdicts(unlit(black, noise, dtype)) == {"not_inspected"}


@pytest.mark.parametrize("quality", [50, 90])
def test_a_dead_lamp_in_a_jpeg(tmp_path, quality):
    assert flawmap.segment(save(tmp_path / "a.jpg", unlit(30, 3, np.uint8), quality=quality)).verdict != "pass"


def test_a_lamp_that_fails_within_a_strip_above_a_high_black_level():
    pixels = Surface(3000, 512, level=150).pixels()
    pixels[900:1500] = unlit(40, 3, np.uint8)
    found, line = stream(pixels)
    assert (found, [gap[:2] for gap in line.not_inspected]) == ([], [(900, 1500)])


@pytest.mark.parametrize("level", [40, 70])
def test_a_dark_surface_is_no_dead_lamp(level):
    assert verdicts(Surface(600, 512, level=level, texture="brushed").pixels()) == {"pass"}


@pytest.mark.parametrize("sigma", [3, 8, 25])
@pytest.mark.parametrize("texture", ["rolled", "brushed", "weave"])
def test_a_blur_that_leaves_no_detail(texture, sigma):
    assert "pass" not in verdicts(cv2.GaussianBlur(Surface(600, 512, texture=texture).pixels(), (0, 0), sigma))


@pytest.mark.parametrize("filling", [0, 128])
@pytest.mark.parametrize("rows", [3, 40, 400])
def test_last_rows_that_never_arrived(rows, filling):
    pixels = Surface(600, 512).pixels()
    pixels[-rows:] = filling
    assert "pass" not in verdicts(pixels)
