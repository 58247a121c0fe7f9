import numpy as np
import pytest

from flawmap.calibration.screening import looks_defective, peaks_on_the_product


@pytest.mark.parametrize(("banded", "peak"), [(1, 9), (2, 2)])
def test_a_band_along_a_border_is_forgiven_only_if_it_recurs(banded, peak):
    images = np.ones((10, 12, 12))
    images[:, 6, 6] = 2
    images[:banded, :, -2:] = 9
    images[9, 3, 0] = 9
    assert peaks_on_the_product(images).tolist() == [peak] * banded + [2] * (9 - banded) + [9]


@pytest.mark.parametrize(("high", "left_out"), [(3, 0), (10, 10)])
def test_a_crowd_of_high_images_is_left_out_but_a_thin_tail_is_not(high, left_out):
    peaks = np.concatenate([np.linspace(1.0, 3.6, 40 - high), np.full(high, 5.0)])
    assert looks_defective(peaks, np.where(peaks > 4, 1.6, 0.9)).sum() == left_out
