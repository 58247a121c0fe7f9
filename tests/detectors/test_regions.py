import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from flawmap.imaging.picture import fill_from_nearest
from flawmap.imaging.regions import Regions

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
    assert regions.minima(values).tolist() == [values[one].min() for one in own]
    np.testing.assert_allclose(regions.centroids().ravel(), np.ravel([ndimage.center_of_mass(o)[::-1] for o in own]))
    rims = [one & ~ndimage.binary_erosion(mask, np.ones((3, 3)), border_value=1) for one in own]
    shares, means = regions.on_rims(values)
    np.testing.assert_allclose(shares * regions.areas, [rim.sum() for rim in rims])
    np.testing.assert_allclose(means * shares * regions.areas, [values[rim].sum() for rim in rims], atol=1e-9)
    regions.paint(np.arange(count) - 1.0, canvas := values.copy())
    for k, one in enumerate(own):
        values[one] = np.maximum(values[one], k - 1)
    assert np.array_equal(canvas, values)


@given(masks.filter(np.any))
def test_holes_are_filled_from_the_nearest_valid_pixel(valid):
    places = np.moveaxis(np.indices(valid.shape), 0, -1)
    sources = fill_from_nearest(places, valid)
    assert valid[sources[..., 0], sources[..., 1]].all()
    # OpenCV's distances are within 5% of the true ones.
    assert (np.linalg.norm(sources - places, axis=2) <= 1.1 * ndimage.distance_transform_edt(~valid)).all()
