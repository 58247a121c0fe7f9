"""Where to cut a strip that does not pass, so that the pieces do."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from flawmap._arrays import Array

MOST_PIECES = 5
SHORTEST_PIECE = 0.05  # Of the strip. A shorter one is seldom worth a cut.


class Faults(NamedTuple):
    """Rows, with an entry in each array for each fault, which lies from `start` to `stop`.

    A piece is clear of it if it starts at or after `after`, or stops at or before `before`. These lie within a fault
    that is made of several defects, since a piece may keep some of them.
    """

    start: Array
    stop: Array
    after: Array
    before: Array

    @classmethod
    def whole(cls, start: ArrayLike, stop: ArrayLike) -> "Faults":
        """Those of which a piece may keep nothing."""
        first, last = (np.array(rows, int, ndmin=1) for rows in (start, stop))
        return cls(first, last, last, first)


def sound_pieces(faults: Sequence[Faults], rows: int) -> list[tuple[int, int]]:
    """The longest piece that is clear of all faults, then the longest of what is left, and so on."""
    pieces: list[tuple[int, int]] = []
    while len(pieces) < MOST_PIECES:
        every = Faults(*np.hstack(faults))
        start, stop = _longest(every, rows)
        if stop - start < max(1, SHORTEST_PIECE * rows):
            break
        pieces.append((start, stop))
        # A crowd of defects must not pass by being shared out between two pieces.
        begun = (every.start < stop) & (start < every.stop)
        faults = [every, Faults.whole(every.start[begun], every.stop[begun]), Faults.whole(start, stop)]
    return pieces


def _longest(faults: Faults, rows: int) -> tuple[int, int]:
    """A longest piece starts at the head or just clear of a fault, and stops at the first that is still ahead."""
    order = np.argsort(faults.after)
    after, before = faults.after[order], faults.before[order]
    starts = np.append(0, after)
    stops = np.minimum.accumulate(np.append(before, rows)[::-1])[::-1][np.searchsorted(after, starts, "right")]
    best = np.argmax(stops - starts)
    return int(starts[best]), int(stops[best])
