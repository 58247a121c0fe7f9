import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import flawmap
from flawmap import Recipe
from flawmap.imaging.outlines import Outlines
from flawmap.inspection.judging import summarise
from flawmap.synthetic import Surface


@pytest.mark.parametrize("roi", [None, (101, 33, 700, 390)])
def test_a_large_frames_small_map_shows_what_the_whole_one_does(roi, monkeypatch):
    monkeypatch.setattr("flawmap.inspection.score_maps.HEAT_SIDE", 100)
    monkeypatch.setattr("flawmap._heap._LARGE_FRAME", 1)
    pixels, recipe = Surface(403, 805).patch((600, 300), 25, -50).pixels(), Recipe(roi=roi)
    found, result = summarise(pixels, recipe), flawmap.segment(pixels, recipe=recipe)
    assert found.outcome.defects == result.defects != ()
    assert max(found.heat.shape) == 100
    expected = cv2.resize(result.score_map, found.heat.shape[::-1], interpolation=cv2.INTER_AREA)
    assert np.corrcoef(found.heat.ravel(), expected.ravel())[0, 1] > 0.9


def test_a_frame_that_cannot_be_inspected_has_a_small_blank_map():
    found = summarise(np.zeros((40, 20_000), np.uint8), Recipe())
    assert (found.outcome.verdict, found.heat.shape[1], found.heat.any()) == ("not_inspected", 2048, False)


@given(st.lists(st.tuples(st.integers(1, 60), st.integers(1, 60), st.integers(0, 10**9)), min_size=1, max_size=5))
def test_boxes_measured_together_have_their_own_sides(boxes):
    corners = [((0, y), (0, y + h - 1), (w - 1, y + h - 1), (w - 1, y)) for w, h, y in boxes]
    outlines, sides = Outlines.of(corners), np.array(boxes)[:, :2]
    lengths, widths, angles = outlines.extents(sides.prod(axis=1))
    assert list(outlines.as_tuples()) == corners
    assert (lengths.tolist(), widths.tolist()) == (sides.max(axis=1).tolist(), sides.min(axis=1).tolist())
    assert angles.tolist() == [90 * (h > w) for w, h in sides]
