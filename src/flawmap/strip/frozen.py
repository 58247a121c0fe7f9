"""Notice a camera that has frozen, and sends rows that it has sent before."""

from dataclasses import replace

import numpy as np

from flawmap.imaging.filters import long_runs
from flawmap.strip.bands import Band, gaps_where

FROZEN = "frozen: these rows repeat earlier ones exactly. Has the camera stopped, or do the frames overlap?"
_MEMORY = 8000  # Rows, at least. A camera may cycle through several old buffers.
_SHORTEST = 15  # Rows. A camera may repeat a line or two where it has missed them.
_MIXER = np.uint32(0x9E3779B1)


class Frozen:
    """Takes bands in order. `memory` is how many rows back a repeat is noticed."""

    def __init__(self) -> None:
        self.memory = _MEMORY
        self._prints = np.zeros(0, np.uint32)

    def mark(self, band: Band) -> Band:
        """The band, with its repeated rows as not inspected."""
        if not len(band.prints):
            return band
        prints = np.concatenate([self._prints, band.prints])
        self._prints = prints[-self.memory :]
        # A row is known with the one before it, so that only a replay in the same order counts.
        pairs = prints[1:] * _MIXER + prints[:-1]
        if np.count_nonzero(np.diff(np.sort(pairs)) == 0) < _SHORTEST:
            return band
        repeated = np.ones(len(prints), bool)
        repeated[np.unique(pairs, return_index=True)[1] + 1] = repeated[0] = False
        runs = long_runs(repeated, _SHORTEST)
        stale = (runs | np.append(runs[1:], False))[-len(band.prints) :] & (band.inspected > 0)
        if not stale.any():
            return band
        gaps = sorted(band.gaps + gaps_where(stale, band.start, FROZEN))
        return replace(band, gaps=gaps, inspected=band.inspected * ~stale)
