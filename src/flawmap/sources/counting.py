"""The arithmetic of a frame counter, which may wrap, rise in steps, or skip."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import median

NO_COUNTER = "missing frames cannot be detected: the names have no steady counter"
_LEAST_CYCLE = 256  # A counter that seems to wrap sooner has more likely lost frames.
_NEARER = 8  # A wrap must bring two numbers this many times closer than they are without it.
_JITTER = 0.2  # Of the usual step, when frames are named by their position.
_SMALL_STEP = 4  # Uneven steps down to this are a counter that lost many frames.


def _cycles(highest: str) -> list[int]:
    """Where a counter that has reached this number might start again from 0."""
    return [cycle for cycle in (10 ** len(highest), 2**8, 2**16) if cycle > int(highest) and cycle >= _LEAST_CYCLE]


def step(earlier: str, later: str) -> int:
    """How far the counter moved on. One that fell has wrapped, if it was near the end of its cycle."""
    plain = int(later) - int(earlier)
    return min((plain + cycle for cycle in _cycles(earlier) if 0 < _NEARER * (plain + cycle) < -plain), default=plain)


def unwrapped(counter: Sequence[str]) -> list[int]:
    """Values in any order, with those after a wrap raised above the others."""
    values, top = list(map(int, counter)), max(counter, key=int)
    low, high = max(pairwise(sorted(values)), key=lambda pair: pair[1] - pair[0])
    around = min((cycle - int(top) + min(values) for cycle in _cycles(top)), default=high)
    wrapped = _NEARER * around < high - low
    return [own + (int(top) + 1) * (wrapped and own <= low) for own in values]


def single_steps(counter: Sequence[str]) -> int:
    return sum(later - earlier == 1 for earlier, later in pairwise(sorted(map(int, counter))))


def gaps(counter: Sequence[str]) -> tuple[list[int], str | None]:
    """The frames missing at each step of a counter in order, and what cannot be told from it."""
    steps = [step(*pair) for pair in pairwise(counter)]
    if not (rises := [own for own in steps if own > 0]):
        return [0] * len(steps), NO_COUNTER
    least = min(rises)
    singles = [own for own in rises if own < 1.5 * least]
    unit, caveat = median(singles), None
    steady = all(abs(own / unit - round(own / unit)) <= _JITTER for own in rises)
    if least > 1 and steady and len(singles) >= max(2, len(rises) / 2):
        caveat = f"the names count in steps of {unit:g}, which is taken as one frame"
    elif least > _SMALL_STEP and len(rises) > 1:
        return [0] * len(steps), NO_COUNTER
    else:
        unit = 1
    if len(rises) < len(steps):
        caveat = "missing frames cannot be detected where the counter starts again"
    return [max(0, round(own / unit) - 1) for own in steps], caveat
