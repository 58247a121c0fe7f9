import cv2
import numpy as np
import pytest
from PIL import Image

import flawmap
from flawmap import Recipe, SettingError
from flawmap.calibration import CalibrationWarning
from flawmap.synthetic import Surface
from tests.conftest import f1, records, save


def good(seed, **options):
    return Surface(96, 128, seed=seed, **options)


def specked(seed):
    """A product whose good pieces carry specks that the default threshold flags."""
    random = np.random.default_rng(seed)
    return good(seed).pit(tuple(random.integers(35, 60, 2)), 4, -random.uniform(25, 70))


@pytest.fixture(scope="module")
def recipe():
    return flawmap.calibrate([good(seed).pixels() for seed in range(300)], false_alarm_rate=0.01)


def test_fresh_good_frames_pass_and_flaws_do_not(recipe):
    verdicts = [flawmap.segment(good(seed).pixels(), recipe=recipe).verdict for seed in range(1000, 1200)]
    assert verdicts.count("pass") >= 194
    flawed = good(2000).scratch((60, 50), 70, 30, -22, 3)
    assert f1(flawmap.segment(flawed.pixels(), recipe=recipe).mask, flawed.truth) > 0.7
    assert flawmap.segment(Surface(1200, 1500).pixels(), recipe=recipe).verdict == "pass"
    summary = recipe.calibration
    assert summary.false_alarms_per_megapixel == pytest.approx(0.01 / (96 * 128e-6), rel=0.01)


def test_it_learns_that_specks_are_normal():
    learnt = flawmap.calibrate([specked(seed).pixels() for seed in range(60)])
    fresh = [specked(seed).pixels() for seed in range(100, 160)]
    assert sum(flawmap.segment(pixels).verdict == "hold" for pixels in fresh) > 50
    assert sum(flawmap.segment(pixels, recipe=learnt).verdict != "pass" for pixels in fresh) <= 6
    assert flawmap.segment(specked(7).patch((95, 50), 16, -60).pixels(), recipe=learnt).verdict == "hold"


def test_bad_images_are_named_and_do_no_harm():
    images = [good(seed).pixels() for seed in range(40)]
    images[3], images[17] = good(3).patch((60, 50), 15, -60).pixels(), good(17).scratch((60, 50), 80, 40, 50).pixels()
    images[20] = np.zeros((96, 128))
    with pytest.warns(CalibrationWarning, match="left out"):
        learnt = flawmap.calibrate(images)
    assert [name.split(":")[0] for name in learnt.calibration.left_out] == ["image 3", "image 17", "image 20"]
    assert flawmap.segment(images[17], recipe=learnt).verdict == "hold"


def test_too_few_images_say_what_they_support():
    images = [good(seed).pixels() for seed in range(9)]
    with pytest.warns(CalibrationWarning, match=r"10.00% at best; 1.00% needs 99"):
        assert flawmap.calibrate(images, 0.01).calibration.false_alarm_rate == 0.1
    with pytest.raises(SettingError, match="needs 5"):
        flawmap.calibrate(images[:3])


@pytest.mark.parametrize(
    ("pixels", "why"),
    [
        (cv2.GaussianBlur(good(1).pixels(), (0, 0), 1.5), "focus"),
        (good(1).values * np.where(np.arange(128) < 64, 1, 0.03), "lit"),
        (good(1).values * np.linspace(1, 0.35, 128), "light"),
        (good(1, texture="weave").pixels(), "another product"),
        (good(1, texture="brushed").pixels(), "another product"),
        (good(1).values[..., None] * [1.2, 1, 0.7], "colour"),
    ],
)
def test_a_frame_unlike_the_good_ones_is_not_inspected(recipe, pixels, why):
    result = flawmap.segment(pixels, recipe=recipe)
    assert result.verdict == "not_inspected"
    assert why in result.status


def test_python_a_reloaded_recipe_and_the_command_line_agree(cli, tmp_path):
    for seed in range(20):
        save(tmp_path / f"good/{seed}.png", good(seed).pixels())
    path, flawed = tmp_path / "recipe.toml", save(tmp_path / "a.png", good(50).patch((50, 50), 9, -30).pixels())
    assert cli("calibrate", tmp_path / "good", "--out", path, "-j", 2, "--roi", "8,0,120,96")[0] == 0
    made = flawmap.calibrate(tmp_path / "good", roi=(8, 0, 120, 96))
    assert Recipe.load(path) == made
    cli("scan", flawed, "--recipe", path, "--out", tmp_path / "out")
    mask = np.array(Image.open(tmp_path / "out" / records(tmp_path / "out")[0]["mask"])) > 0
    assert mask.any()
    assert np.array_equal(mask, flawmap.segment(flawed, recipe=made).mask)
    cli("scan", flawed, "--recipe", path, "--threshold", 99, "--out", tmp_path / "lax")
    assert records(tmp_path / "lax")[0]["verdict"] == "pass"
    assert cli("calibrate", tmp_path / "good", "--out", flawed)[0] == 2
