import cv2
import numpy as np
import pytest

import flawmap
from flawmap import SettingError
from flawmap.calibration import CalibrationWarning, run
from flawmap.synthetic import Surface
from tests.calibration.products import builtin, good, specked
from tests.conftest import f1


@pytest.fixture(scope="module")
def recipe():
    return builtin([good(seed).pixels() for seed in range(100)], false_alarm_rate=0.01)


def test_fresh_good_frames_pass_and_flaws_do_not(recipe):
    verdicts = [flawmap.segment(good(seed).pixels(), recipe=recipe).verdict for seed in range(1000, 1100)]
    assert verdicts.count("pass") >= 97
    flawed = good(2000).scratch((60, 50), 70, 30, -22, 3)
    assert f1(flawmap.segment(flawed.pixels(), recipe=recipe).mask, flawed.truth) > 0.7
    assert flawmap.segment(Surface(1200, 1500).pixels(), recipe=recipe).verdict == "pass"
    summary = recipe.calibration
    assert summary.false_alarms_per_megapixel == pytest.approx(0.01 / (96 * 128e-6), rel=0.01)


def test_it_learns_that_specks_are_normal():
    learnt = builtin([specked(seed).pixels() for seed in range(60)])
    fresh = [specked(seed).pixels() for seed in range(100, 160)]
    assert sum(flawmap.segment(pixels).verdict == "hold" for pixels in fresh) > 50
    assert sum(flawmap.segment(pixels, recipe=learnt).verdict != "pass" for pixels in fresh) <= 6
    assert flawmap.segment(specked(7).patch((95, 50), 16, -60).pixels(), recipe=learnt).verdict == "hold"


def test_bad_images_are_named_and_do_no_harm():
    images = [good(seed).pixels() for seed in range(40)]
    images[3], images[17] = good(3).patch((60, 50), 15, -60).pixels(), good(17).scratch((60, 50), 80, 40, 50).pixels()
    images[20] = np.zeros((96, 128))
    with pytest.warns(CalibrationWarning, match="left out"):
        learnt = builtin(images)
    assert [name.split(":")[0] for name in learnt.calibration.left_out] == ["image 3", "image 17", "image 20"]
    assert flawmap.segment(images[17], recipe=learnt).verdict == "hold"


def test_a_quarter_of_the_images_may_be_scratched():
    def image(n, scratched):
        return (good(n).scratch((40 + 5 * (n % 9), 50), 70, 30 + 10 * n, -40) if scratched else good(n)).pixels()

    with pytest.warns(CalibrationWarning):
        learnt = builtin([image(n, n < 5) for n in range(20)])
    assert [name.split(":")[0] for name in learnt.calibration.left_out] == [f"image {n}" for n in range(5)]
    assert all(flawmap.segment(image(n, True), recipe=learnt).verdict == "hold" for n in range(60, 70))


def test_too_few_images_say_what_they_support():
    images = [good(seed).pixels() for seed in range(9)]
    with pytest.warns(CalibrationWarning, match=r"10.00% at best; 1.00% needs 99"):
        assert builtin(images, 0.01).calibration.false_alarm_rate == 0.1
    with pytest.raises(SettingError, match="needs 5"):
        builtin(images[:3])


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


def test_another_product_s_recipe_passes_no_defect(recipe):
    for texture in ("plain", "brushed", "weave"):
        flawed = good(1, texture=texture).scratch((60, 50), 70, 30, -60, 3)
        assert flawmap.segment(flawed.pixels(), recipe=recipe).verdict != "pass"


def test_the_proof_holds_for_fresh_defects(recipe):
    summary = recipe.calibration
    for trial in summary.whole.trials:
        assert trial.caught[0] < 0.5
        assert min(trial.caught[summary.contrasts.index(trial.faintest) :]) >= 0.75
    scratch = summary.whole.trials[0]

    def held(contrast):
        drawn = (
            good(n).scratch((64, 48), scratch.length, 17 * n, -115 * contrast, scratch.width) for n in range(500, 520)
        )
        return sum(flawmap.segment(one.pixels(), recipe=recipe).verdict == "hold" for one in drawn)

    assert held(scratch.faintest) >= 13
    assert held(scratch.faintest / 3) <= 7
    rows = summary.whole.trade_off
    assert [row.drawn for row in rows] == sorted((row.drawn for row in rows), reverse=True)
    assert rows[0].drawn > rows[-1].drawn


@pytest.mark.parametrize("clean", [11, 8, 0])
def test_it_keeps_its_sight_when_most_good_images_are_scratched(clean):
    def image(seed, scratched):
        return (good(seed).scratch((40 + seed * 7 % 40, 50), 55, 37 * seed, -60) if scratched else good(seed)).pixels()

    with pytest.warns(CalibrationWarning, match=r"on images, .* 5.0% would let a plain .* pass, .* costs \d+% false"):
        learnt = builtin([image(seed, seed >= clean) for seed in range(24)])
    assert learnt.calibration.false_alarm_rate == pytest.approx(1 - clean / 25, abs=0.05)
    assert all(flawmap.segment(image(seed, True), recipe=learnt).verdict == "hold" for seed in range(50, 60))


def test_a_hole_that_shifts_a_little_is_part_of_the_product():
    def image(seed):
        centre = np.random.default_rng(seed).integers((60, 44), (69, 53))
        return cv2.circle(good(seed).pixels(), centre.tolist(), 16, 40, -1)

    with pytest.warns(CalibrationWarning, match="all show a line or mark"):
        learnt = builtin([image(seed) for seed in range(24)])
    assert sum(flawmap.segment(image(seed), recipe=learnt).verdict == "pass" for seed in range(50, 70)) >= 17


@pytest.mark.parametrize("drawn", ["down", "aslant"])
def test_a_line_in_all_good_images_is_named_and_may_go_away(drawn):
    def lined(seed):
        return good(seed).scratch((70, 48), *((200, 90) if drawn == "down" else (60, 40)), -30).pixels()

    with pytest.warns(
        CalibrationWarning, match="all show a line" + (" at column (69|70|71)" if drawn == "down" else "")
    ):
        learnt = builtin([lined(seed) for seed in range(20)])
    verdicts = [flawmap.segment(good(seed).pixels(), recipe=learnt).verdict for seed in range(50, 60)]
    assert verdicts == ["pass"] * 10
    assert flawmap.segment(good(61).patch((30, 50), 12, -50).pixels(), recipe=learnt).verdict == "hold"


def test_real_defects_teach_it_what_it_would_miss():
    def flawed(seed):
        return specked(seed).roughen((90, 30 + seed % 40), 12, 4.5)

    images = [specked(seed).pixels() for seed in range(24)]

    def caught(recipe):
        return np.mean([flawmap.segment(flawed(n).pixels(), recipe=recipe).verdict == "hold" for n in range(60, 90)])

    given = [(flawed(seed).pixels(), flawed(seed).truth & ~specked(seed).truth) for seed in range(30, 38)]
    assert caught(builtin(images)) < 0.3
    for defects, least in ((given, 0.8), ([pixels for pixels, _ in given], 0.5)):
        learnt = builtin(images, defects=defects)
        assert learnt.calibration.defective_images == 8
        assert learnt.calibration.whole.real_caught == pytest.approx(caught(learnt), abs=0.3)
        assert caught(learnt) >= least
        assert flawmap.segment(specked(7).scratch((95, 50), 60, 80, 30).pixels(), recipe=learnt).verdict == "hold"


def test_images_beyond_the_fit_are_still_judged(monkeypatch):
    monkeypatch.setattr(run, "_GOOD_TOKENS", 1000)
    images = [(good(seed).patch((60, 50), 15, -60) if seed % 10 == 3 else good(seed)).pixels() for seed in range(40)]
    with pytest.warns(CalibrationWarning):
        summary = builtin(images).calibration
    assert (summary.images, [name.split(":")[0] for name in summary.left_out]) == (
        36,
        [f"image {n}" for n in (3, 13, 23, 33)],
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"false_alarm_rate": 0}, "false_alarm_rate"),
        ({"line_speed": -1}, "line_speed"),
        ({"features": "resnet"}, "features"),
        ({"method": "dlmd"}, "only the default method"),
        ({"defects": [(good(0).pixels(), np.ones((5, 7)))]}, "defective image 0 is 128 x 96, but its mask is 7 x 5"),
    ],
)
def test_a_wrong_call_is_named(options, message):
    with pytest.raises(SettingError, match=message):
        flawmap.calibrate([good(seed).pixels() for seed in range(5)], **{"features": "builtin"} | options)
