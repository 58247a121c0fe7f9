import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flawmap.calibration.thresholds import bars_for, keep_sight, scores, supported


@pytest.mark.parametrize(("count", "rate"), [(19, 0.05), (59, 0.05), (99, 0.1)])
def test_fresh_images_exceed_the_bars_at_about_the_rate(count, rate):
    random, shares = np.random.default_rng(0), []
    for _ in range(600):
        good, fresh = (random.gumbel(10, 1, (n, 2)) for n in (count, 200))
        bars = bars_for(good, supported(count, rate)[0], rate, (1.0, 1.6), np.zeros(2))
        shares.append(np.mean(scores(fresh, bars) > 1))
    assert 0.8 * rate < np.mean(shares) < 1.4 * rate


@given(st.integers(0, 10**6), st.floats(0.1, 1))
def test_keeping_sight_catches_the_share_and_raises_no_bar(seed, share):
    random = np.random.default_rng(seed)
    bars, good, plain = random.uniform(1, 9, 2), random.uniform(0, 5, (30, 2)), random.uniform(0.1, 9, (8, 2))
    lowered = keep_sight(bars, good, plain, share)
    assert (lowered <= bars).all()
    assert np.mean(scores(plain, lowered) > 1) >= share
