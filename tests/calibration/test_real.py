"""Accuracy on real images that no setting was tuned on."""

import numpy as np
import pytest

import flawmap
from flawmap.decoding.images import read_image, read_mask
from flawmap.evaluation.datasets import find_samples

pytestmark = pytest.mark.filterwarnings("ignore::flawmap.calibration.CalibrationWarning")
SIDE = 128


def windows(folder):
    """The sound windows, and the plainly defective ones, of each labelled image."""
    for sample in find_samples(folder):
        pixels, truth = read_image(sample.image), read_mask(sample.mask)
        places = [np.s_[y : y + SIDE, x : x + SIDE] for y in range(0, 512, SIDE) for x in range(0, 512, SIDE)]
        worst = max(places, key=lambda at: truth[at].sum())
        yield [pixels[at] for at in places if not truth[at].any()], (pixels[worst], truth[worst])


@pytest.mark.parametrize("material", ["leather", "tile"])
def test_a_material_that_was_not_tuned_on(data, network, material):
    sound, flawed = zip(*windows(data / material), strict=True)
    good, fresh = ([window for image in sound[half::2] for window in image][::2][:40] for half in (0, 1))
    recipe = flawmap.calibrate(good)
    results = [flawmap.segment(pixels, recipe=recipe) for pixels, _ in flawed]
    stopped = np.mean([flawmap.segment(pixels, recipe=recipe).verdict != "pass" for pixels in fresh])
    escapes = np.mean([result.verdict == "pass" for result in results])
    found = np.mean([(result.mask & truth).any() for result, (_, truth) in zip(results, flawed, strict=True)])
    assert stopped <= 0.15, (stopped, escapes, found)
    assert escapes <= 0.2, (stopped, escapes, found)
    assert found >= 0.75, (stopped, escapes, found)

    steel = [read_image(sample.image) for sample in find_samples(data / "steel")[::45]]
    assert "pass" not in {flawmap.segment(pixels, recipe=recipe).verdict for pixels in steel}


def test_a_varied_product_s_recipe_passes_no_defective_steel(data, network):
    clean = [one.image for one in find_samples(data / "fabric") if not read_mask(one.mask).any()]
    recipe = flawmap.calibrate(clean[::3])
    results = [flawmap.segment(sample.image, recipe=recipe) for sample in find_samples(data / "steel")[::5]]
    assert "pass" not in {result.verdict for result in results}
    # What it holds by its scores must not pass under a lax threshold either, if the whole surface is foreign.
    lax = [flawmap.segment(one.image, recipe=recipe, threshold=99) for one in results if one.verdict == "hold"]
    assert any("new to the model" in result.status for result in lax)
