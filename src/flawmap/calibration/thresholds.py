"""Set the bars of a detector's cues from images that it has not seen. An image fails if any cue is over its bar."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from flawmap._arrays import Array

_CLEAR = 1.01  # A bar lies this far over the peak that sets it, so that rounding cannot bring it under.
_ROOM = 1.05  # And this far under a plain defect, so that the next one like it is caught too.


def scores(cues: Array, bars: Array) -> Array:
    return (cues / bars).max(axis=-1)


def supported(count: int, rate: float) -> tuple[int, float]:
    """A new good image exceeds the k-th highest of n with probability k / (n + 1). This gives k, and the rate."""
    rank = int(rate * (count + 1) + 1e-9)
    return (rank, rate) if rank else (1, 1 / (count + 1))


def bars_for(good: Array, rank: int, rate: float, margins: Sequence[float], least: Array) -> Array:
    """Bars for a false-alarm rate. A cue with a margin over 1 gets fewer of the alarms."""
    bars = np.maximum([_high_peak(peaks, rank, rate) for peaks in good.T] * np.array(margins), least)
    return bars * max(1.0, _CLEAR * _high_peak(scores(good, bars), rank, rate))


def _high_peak(peaks: Array, rank: int, rate: float) -> float:
    """Between the peak of this rank and the next, whose rates lie on either side of the one asked.

    Maxima follow Gumbel's law, so that is fitted to the bulk to say where. One odd image then cannot set a bar.
    """
    middle, upper = np.quantile(peaks, [0.5, 0.75])
    at_middle, at_upper, at_rate = -np.log(-np.log([0.5, 0.75, 1 - rate]))
    fitted = middle + (upper - middle) * (at_rate - at_middle) / (at_upper - at_middle)
    falling = np.sort(peaks)[::-1]
    return float(np.clip(fitted, falling[min(rank, len(peaks) - 1)], falling[rank - 1]))


def keep_sight(bars: Array, good: Array, plain: Array, share: float) -> Array:
    """Lower a bar until this share of plain defects is caught: whichever costs fewer false alarms."""
    missed = plain[scores(plain, bars) <= 1]
    wanted = int(np.ceil(share * len(plain))) - (len(plain) - len(missed))
    if wanted <= 0:
        return bars
    needed = np.sort(missed, axis=0)[-wanted] / _ROOM
    options = [np.where(np.arange(len(bars)) == cue, needed, bars) for cue in np.flatnonzero(needed > 0)]
    return min(options, key=lambda lowered: (np.sum(scores(good, lowered) > 1), (bars / lowered).max()), default=bars)


def short(value: Any) -> float:
    """To four figures, so that the recipe reads well."""
    return float(f"{value:.4g}")
