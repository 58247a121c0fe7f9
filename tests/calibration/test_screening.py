import numpy as np
import pytest

from flawmap.calibration.screening import peaks_on_the_product


@pytest.mark.parametrize(("banded", "peak"), [(1, 9), (2, 2)])
def test_a_band_along_a_border_is_forgiven_only_if_it_recurs(banded, peak):
    images = np.ones((10, 12, 12))
    images[:, 6, 6] = 2
    images[:banded, :, -2:] = 9
    images[9, 3, 0] = 9
    assert peaks_on_the_product(images).tolist() == [peak] * banded + [2] * (9 - banded) + [9]
