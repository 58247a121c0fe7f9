import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.filters import threshold_otsu
from skimage.measure import label

from flawmap.detectors.papers import graph, superpixels
from flawmap.detectors.papers.filter_bank import superpixel_features
from flawmap.imaging.filters import otsu
from tests import plain_dlmd


@pytest.mark.parametrize(("dtype", "level", "step"), [(np.uint8, 120, 4), (np.uint16, 30000, 40), (float, 0.5, 1e-3)])
def test_superpixels_follow_a_faint_disc(dtype, level, step):
    y, x = np.mgrid[:120, :120]
    disc = np.hypot(x - 57, y - 64) < 33
    labels = superpixels.slico((level + step * disc).astype(dtype), 64)
    inside = superpixels.pool(labels, [disc.astype(np.float32)])[0]
    assert ((inside[labels] > 0.5) != disc).mean() < 0.005


@given(st.integers(1, 50), st.integers(1, 50), st.integers(2, 3000), st.integers(0, 99))
def test_every_label_is_one_connected_region(height, width, count, seed):
    labels = superpixels.slico(np.random.default_rng(seed).random((height, width)), count)
    assert np.array_equal(np.unique(labels), np.arange(labels.max() + 1))
    assert label(labels, background=-1, connectivity=1).max() == labels.max() + 1


def test_17_rows_keep_the_geometry_of_the_25_features(flawed):
    grey = flawed.scratch((150, 80), 90, 60, 50).values.astype(np.float32) / 255
    labels = superpixels.slico(grey, 100)
    ours = superpixel_features(grey, labels)
    full = superpixels.pool(labels, [band.astype(np.float32) for band in plain_dlmd.filter_responses(grey)])
    full /= np.linalg.norm(full, axis=0)
    assert (len(ours), len(full)) == (17, 25)
    one, other = (np.linalg.norm(m[:, :, None] - m[:, None], axis=0).ravel() for m in (ours, full))
    assert np.corrcoef(one, other)[0, 1] > 0.97


def test_enhancement_solves_equation_7():
    random = np.random.default_rng(0)
    labels = superpixels.slico(random.random((40, 50)), 30)
    _, centres, pairs = superpixels.layout(labels)
    front, back, *features = random.random((6, len(centres)))
    laplacian = graph.laplacian(np.array(features), centres / 50, pairs)
    expected = np.linalg.solve(np.diag(front + back) + 2 * laplacian, front)
    np.testing.assert_allclose(graph.enhance(front, back, laplacian), expected, atol=1e-7)


def test_otsu_agrees_with_scikit_image():
    random = np.random.default_rng(0)
    values = np.concatenate([random.normal(0, 1, 5000), random.normal(4, 1.5, 900)])
    assert otsu(values) == pytest.approx(threshold_otsu(values), abs=np.ptp(values) / 256)
