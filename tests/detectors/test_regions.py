import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from flawmap.imaging.filling import fill_from_nearest
from flawmap.imaging.regions import Regions
from flawmap.imaging.run_lengths import RunLengths

masks = st.builds(
    lambda height, width, share, seed: np.random.default_rng(seed).random((height, width)) < share,
    st.integers(1, 24),
    st.integers(1, 24),
    st.sampled_from([0, 0.1, 0.4, 0.8, 1]),
    st.integers(0, 999),
)


@given(masks, st.sampled_from([1, 2, 8]))
def test_regions_agree_with_scipy(mask, block):
    regions, (labels, count) = Regions(mask), ndimage.label(mask, np.ones((3, 3)))
    assert regions.count == count
    own = [regions.select(np.arange(count) == k) for k in range(count)]
    assert all(np.array_equal(one, labels == labels[one][0]) for one in own)
    coarse = np.random.default_rng(0).normal(size=np.add(mask.shape, 3)).astype(np.float32)
    values = np.kron(coarse, np.ones((block, block)))[: mask.shape[0], : mask.shape[1]]
    assert regions.areas.tolist() == [one.sum() for one in own]
    np.testing.assert_allclose(regions.means(coarse, block), [values[one].mean() for one in own], atol=1e-5)
    assert regions.maxima(coarse, block).tolist() == [values[one].max() for one in own]
    np.testing.assert_allclose(regions.centroids().ravel(), np.ravel([ndimage.center_of_mass(o)[::-1] for o in own]))
    assert regions.boxes.tolist() == [[x.start, y.start, x.stop, y.stop] for y, x in ndimage.find_objects(labels)]
    for patch, one, box in zip(regions.patches(), own, ndimage.find_objects(labels), strict=True):
        assert np.array_equal(patch, one[box])
    points = np.argwhere(np.ones(np.add(mask.shape, 2))) - 1
    assert np.array_equal(regions.at(points[:, ::-1]), np.pad(labels, 1).ravel() - 1)
    regions.paint(np.arange(count) - 1.0, canvas := values.astype(np.float32))
    for k, one in enumerate(own):
        values[one] = np.maximum(values[one], k - 1)
    assert np.array_equal(canvas, values)


@given(masks, st.integers(1, 3))
def test_outlines_are_those_that_opencv_finds(mask, values):
    # Runs of different values may lie end to end.
    regions = Regions(RunLengths.of(mask * np.random.default_rng(0).integers(1, values + 1, size=mask.shape)))
    numbers = np.flatnonzero(np.arange(regions.count) % 3 < 2)[::-1]
    outlines = regions.outlines(numbers).moved((5, 7))
    assert np.array_equal(
        outlines.take(np.arange(len(numbers))[::-1]).boxes(), regions.boxes[numbers[::-1]] + (5, 7, 5, 7)
    )
    for k, outline in zip(numbers, outlines.split(outlines.points), strict=True):
        alone = regions.select(np.arange(regions.count) == k).view(np.uint8)
        (expected,), _ = cv2.findContours(alone, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        assert np.array_equal(outline - (5, 7), expected[:, 0])


def test_a_region_may_be_outlined_any_number_of_times():
    outlines = Regions(np.eye(2, dtype=bool)).outlines(np.zeros(9, int))
    assert list(outlines.as_tuples()) == [((0, 0), (1, 1))] * 9


@given(st.integers(1, 9), st.integers(1, 140), st.sampled_from([1, 3, 50]), st.integers(0, 999))
def test_runs_hold_a_plane_exactly(height, width, stretch, seed):
    random = np.random.default_rng(seed)
    plane = random.choice([0, 0, 0.5, 2], (height, width)).repeat(stretch, axis=1)[:, -width:].astype(np.float32)
    runs, top, left = RunLengths.of(plane), random.integers(height), random.integers(width)
    assert np.array_equal(runs.plane(), plane)
    assert np.array_equal(runs.above(1).mask(), plane > 1)
    assert np.array_equal(runs.crop(np.s_[top:, left : left + 40]).plane(), plane[top:, left : left + 40])
    halves = [(runs.crop(np.s_[:, :left]), (0, 0)), (runs.crop(np.s_[:, left:]), (left, 0))]
    regions, (labels, count) = Regions(RunLengths.joined(plane.shape, halves)), ndimage.label(plane, np.ones((3, 3)))
    assert regions.peaks().tolist() == [plane[labels == k + 1].max() for k in range(count)]
    assert regions.floors().tolist() == [plane[labels == k + 1].min() for k in range(count)]
    coarse = runs.in_blocks(4).mask()
    assert np.array_equal(np.argwhere(coarse), np.unique(np.argwhere(plane) // 4, axis=0))


@given(masks.filter(np.any))
def test_holes_are_filled_from_the_nearest_valid_pixel(valid):
    places = np.moveaxis(np.indices(valid.shape), 0, -1)
    sources = fill_from_nearest(places, valid)
    assert valid[sources[..., 0], sources[..., 1]].all()
    # OpenCV's distances are within 5% of the true ones.
    assert (np.linalg.norm(sources - places, axis=2) <= 1.1 * ndimage.distance_transform_edt(~valid)).all()
