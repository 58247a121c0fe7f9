import numpy as np
import pytest

import flawmap
from flawmap.imaging.hot_pixels import without_hot_pixels
from flawmap.imaging.usability import unusable_rows
from flawmap.synthetic import Surface


def scenes():
    deep = Surface(level=2000, vignette=0).patch((100, 140), 12, 30).values.round().astype(np.uint16)
    strip = Surface(level=900, noise=9).values.round().astype(np.uint16)
    strip[:, :50] = 30
    dim = Surface(level=40, noise=1.5).scratch((120, 120), 100, 30, -15).pixels()
    return {
        "12 bits": (deep, 65535),
        "12 bits, at their own full scale": (deep, 4095),
        "a margin": (strip, 65535),
        "saturated": (np.minimum(Surface(level=4100, vignette=0).values, 4095).astype(np.uint16), 65535),
        "dim": (dim, 255),
        "dim and clean": (Surface(level=40, noise=1.5).pixels(), 255),
        "too dark": (Surface(level=4, noise=1.5).pixels(), 255),
        "colour": (np.dstack([dim, dim // 2 + 10, dim]), 255),
        "floats": (dim / 255, 1e6),
    }


@pytest.mark.parametrize("name", scenes())
@pytest.mark.parametrize("place", [(0, 0), (200, 20), (31, 201)])
def test_a_hot_pixel_changes_nothing(name, place):
    pixels, value = scenes()[name]
    hot = pixels.copy()
    hot[place] = value
    before, after = flawmap.segment(pixels), flawmap.segment(hot)
    assert (after.verdict, after.status) == (before.verdict, before.status)
    assert [defect.box for defect in after.defects] == [defect.box for defect in before.defects]
    assert after.score == pytest.approx(before.score, rel=0.02)
    assert np.array_equal(after.inspected, before.inspected)
    assert np.array_equal(unusable_rows(hot), unusable_rows(pixels))
    assert hot[place].max() == value


def test_a_pinhole_and_a_rash_of_specks_are_not_hot_pixels():
    pinhole, rash = (Surface(level=60).pixels() for _ in range(2))
    pinhole[100:102, 100:102] = rash[20::40, 20::40] = 255
    assert [flawmap.segment(pixels).verdict for pixels in (pinhole, rash)] == ["hold", "hold"]


@pytest.mark.parametrize("place", [(0, 255), (255, 100), (100, 100)])
def test_a_hot_pixel_is_mended_beside_a_saturated_area(place):
    pixels = Surface().pixels()
    pixels[:, :30] = pixels[place] = 255
    mended = without_hot_pixels(pixels, np.ones(pixels.shape, bool))
    assert np.argwhere(mended != pixels).tolist() == [list(place)]
