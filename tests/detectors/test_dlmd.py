import numpy as np
import pytest

import flawmap
from flawmap.synthetic import Surface
from tests import plain_dlmd
from tests.conftest import f1


def test_it_outlines_a_patch_as_the_plain_version_does(flawed):
    result = flawmap.segment(flawed.pixels(), "dlmd")
    assert f1(result.mask, flawed.truth) > 0.8
    assert f1(result.mask, plain_dlmd.segment(flawed.pixels())[1]) > 0.75
    assert result.score_map.dtype == np.float32
    assert result.defects[0].polarity == "dark"


@pytest.mark.parametrize(
    "settings",
    [
        {"mu": 1},
        {"mu": 50},
        {"mu": 1e-3},
        {"alpha": 0},
        {"beta": 0},
        {"beta": 5},
        {"rho": 3},
        {"superpixels": 900},
    ],
)
def test_no_setting_inverts_the_map(flawed, settings):
    score_map = flawmap.segment(flawed.pixels(), "dlmd", **settings).score_map
    assert score_map[flawed.truth].mean() > score_map[~flawed.truth].mean()


def test_a_faint_defect_survives_the_short_schedule():
    surface = Surface(200, 200, vignette=0, noise=0.5).patch((90, 90), 18, -6)
    assert (flawmap.segment(surface.pixels(), "dlmd").mask & surface.truth).any()


def test_the_stages_show_why(flawed):
    stages = flawmap.segment(flawed.pixels(), "dlmd", superpixels=50, rho=1.1, tolerance=1e-5).stages
    assert 35 <= stages["superpixels"].max() <= 65
    assert stages["foreground"].shape == stages["background"].shape == flawed.truth.shape
    assert stages["residuals"][-1] < 1e-5 < stages["residuals"][-2]
