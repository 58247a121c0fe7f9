import numpy as np
import pytest

import flawmap
from flawmap.detectors.marks.weave import find_waves, rebuild
from flawmap.synthetic import Surface


def cloth(period, turn):
    surface = Surface(320, 480, seed=period, texture="plain")
    y, x = np.mgrid[:320, :480] * (2 * np.pi / period)
    surface.values += 10 * (np.sin(x * np.cos(turn) + y * np.sin(turn)) + np.sin(y * np.cos(turn) - x * np.sin(turn)))
    return surface


@pytest.mark.parametrize("angle", [0, 5, 20, 45, 50, 70, 90, 135])
@pytest.mark.parametrize("contrast", [-60, -35, 35])
@pytest.mark.parametrize("weave", [None, (5, 0), (12, 0.5)])
def test_a_scratch_on_a_weave_is_one_defect(angle, contrast, weave):
    surface = cloth(*weave) if weave else Surface(320, 480, seed=70, texture="weave")
    (scratch,) = flawmap.segment(surface.scratch((200, 150), 150, angle, contrast).pixels()).defects
    assert scratch.length == pytest.approx(150, rel=0.1)


def test_a_row_of_pits_is_not_taken_for_a_weave():
    surface = Surface()
    for x in range(20, 240, 16):
        surface.pit((x, 126), 4, -45)
    assert flawmap.segment(surface.pixels()).mask[surface.truth].all()


@pytest.mark.parametrize("waves", [[(0.0, 0.21)], [(0.13, -0.07), (0.05, 0.31)]])
def test_waves_are_found_and_rebuilt_in_phase(waves):
    y, x = np.mgrid[:200, :328]
    pattern = sum(np.cos(2 * np.pi * (down * y + across * x) + 1) for down, across in waves).astype(np.float32)
    valid = np.ones(pattern.shape, np.uint8)
    found = find_waves(pattern, valid)
    assert np.allclose(sorted(found), sorted(waves), atol=1e-3)
    assert (rebuild(pattern, valid, found) - pattern).std() < 0.05 * pattern.std()
