"""Find marks that repeat at a steady pitch in one lane, as a damaged roll leaves them."""

import math

import numpy as np

from flawmap._arrays import Array
from flawmap.records.findings import Repeat
from flawmap.records.recipe import Recipe

_LANE = 10  # Pixels either side of a lane's centre.
_SHORTEST_PITCH = 40  # Rows.
_NEIGHBOURS = 16  # Unrelated defects between two marks must be fewer than this.
_FEWEST_MARKS = 6
_LONGEST_GAP = 8  # Turns of the roll with no mark.
_CHANCE = 1e-4  # Of a finding among random defects, for a whole coil.
_ROLL_TOLERANCE = 0.03
_MOST_PARTS = 6  # Of one turn, between two dents or after missed marks.
_WHOLE_TURN = 1.55  # Pairs a whole turn apart, against those a part of one apart: 2 or more for two dents, 1 for one.


def _slack(pitch: float | Array) -> float | Array:
    """Rows by which a mark may be early or late: its outline, and the strip's slip."""
    return 3 + 0.004 * pitch


def find_repeats(x: Array, y: Array, recipe: Recipe, ids: Array | None = None) -> list[Repeat]:
    """`x` and `y` are the centroids of the defects. With no `ids`, they are numbered from 1 in this order."""
    ids = np.arange(1, len(x) + 1) if ids is None else ids
    by_x = np.argsort(x, kind="stable")
    sorted_x, free = x[by_x], np.ones(len(x), bool)

    def lane(centre: float) -> Array:
        inside = by_x[slice(*np.searchsorted(sorted_x, [centre - _LANE, centre + _LANE]))]
        inside = inside[free[inside]]
        return inside[np.argsort(y[inside], kind="stable")]

    centres = np.unique(np.rint(x / _LANE)) * _LANE
    series: list[tuple[float, Array]] = []
    for centre in centres:
        while (pitch := _steady_pitch(y[members := lane(centre)], len(centres))) is not None:
            if not len(chained := _chains(y[members], pitch)[1]):
                break
            # Centre the lane on the marks, so that none is left just outside it.
            members = lane(float(np.median(x[members[chained]])))
            pitch, chained = _chains(y[members], pitch)
            if not len(chained):
                break
            free[members[chained]] = False
            _add(series, pitch, members[chained], x)
    return [_describe(pitch, x[marks], y[marks], ids[marks], recipe) for pitch, marks in series]


def _steady_pitch(rows: Array, lanes: int) -> float | None:
    """The distance that separates far more pairs of marks than chance, or the distances beside it, would."""
    if len(rows) < _FEWEST_MARKS:
        return None
    apart = np.sort(np.concatenate([rows[k:] - rows[:-k] for k in range(1, min(_NEIGHBOURS, len(rows) - 1) + 1)]))
    pitches = apart[apart >= _SHORTEST_PITCH]
    if not len(pitches):
        return None

    def pairs(pitch: Array, widths: float) -> Array:
        reach = widths * _slack(pitch)
        return np.searchsorted(apart, pitch + reach, "right") - np.searchsorted(apart, pitch - reach)

    def tally(pitch: Array) -> tuple[Array, Array]:
        count = pairs(pitch, 1)
        evenly = 2 * _slack(pitch) * len(rows) ** 2 / (np.ptp(rows) + 1)
        return count, np.maximum(evenly, (pairs(pitch, 7) - count) / 6)

    # Marks that were missed leave pairs at twice the pitch.
    (counts, expected), twice = tally(pitches), tally(2 * pitches)
    # The pair that proposes a pitch is no evidence for it.
    from scipy.special import gammainc  # Slow to import, and most commands never get here.

    chance = gammainc(np.maximum(counts + np.minimum(twice[0], counts) - 1, 1e-9), expected + twice[1])
    best = int(np.lexsort((-counts, chance))[0])
    if chance[best] * len(pitches) * lanes > _CHANCE:
        return None
    # With marks missing, twice the pitch can be as common as the pitch itself.
    parts = pitches[best] / np.arange(1, _MOST_PARTS + 1)
    likely = (parts >= _SHORTEST_PITCH) & (pairs(parts, 1) >= max(0.4 * counts[best], 2 * expected[best]))
    pitch = parts[likely][-1] if likely.any() else pitches[best]
    # Two dents on one roll can look like a shorter pitch with marks missing, but always the same ones.
    multiples = tally(pitch * np.arange(1, 2 * _MOST_PARTS + 1))
    over = np.maximum(multiples[0] - multiples[1], 0)
    gains = [
        over[k - 1 : 2 * k : k].mean() / (np.delete(over[: 2 * k], [k - 1, -1]).mean() + 1)
        for k in range(2, _MOST_PARTS + 1)
    ]
    if max(gains) > _WHOLE_TURN:
        pitch *= 2 + next(k for k, gain in enumerate(gains) if gain > max(_WHOLE_TURN, 0.7 * max(gains)))
    return float(np.median(apart[np.abs(apart - pitch) <= _slack(pitch)]))


def _chains(rows: Array, pitch: float) -> tuple[float, Array]:
    """The marks in long runs at this pitch, and the pitch that those runs give."""
    following, turns = np.full(len(rows), -1), np.zeros(len(rows), int)
    for turn in range(_LONGEST_GAP, 0, -1):
        due = rows + turn * pitch
        after = np.clip(np.searchsorted(rows, due), 1, len(rows) - 1)
        nearest = after - (due - rows[after - 1] < rows[after] - due)
        on_time = np.abs(rows[nearest] - due) <= _slack(pitch) * math.sqrt(turn)
        following[on_time], turns[on_time] = nearest[on_time], turn
    taken, span, total = np.zeros(len(rows), bool), 0.0, 0
    tried = np.zeros(len(rows), bool)
    for first in range(len(rows)):
        chain = [first]
        while not tried[chain[-1]] and following[chain[-1]] >= 0:
            tried[chain[-1]] = True
            chain.append(following[chain[-1]])
        steps = int(turns[chain[:-1]].sum())
        if len(chain) >= _FEWEST_MARKS and len(chain) > 0.45 * steps:
            taken[chain], span, total = True, span + rows[chain[-1]] - rows[first], total + steps
    return (span / total if total else pitch), np.flatnonzero(taken)


def _add(series: list[tuple[float, Array]], pitch: float, marks: Array, x: Array) -> None:
    """Marks that drift across with a wandering strip are still one finding."""
    for number, (known, others) in enumerate(series):
        if abs(known - pitch) <= _slack(pitch) and x[marks].min() - x[others].max() < 2 * _LANE:
            series[number] = known if len(others) > len(marks) else pitch, np.concatenate([others, marks])
            return
    series.append((pitch, marks))


def _rolls(diameter: float, recipe: Recipe) -> str | None:
    errors = [(abs(diameter / (one.diameter_mm * one.stretch) - 1), one.name) for one in recipe.rolls]
    return " or ".join(name for error, name in sorted(errors) if error <= _ROLL_TOLERANCE) or None


def _describe(pitch: float, x: Array, y: Array, ids: Array, recipe: Recipe) -> Repeat:
    pitch_mm = diameter = roll = None
    if recipe.pixel_size:
        # Evenly spaced dents look like a smaller roll. The recipe's rolls settle it.
        along = recipe.pixel_size.along
        dents = next((n for n in (1, 2) if _rolls(n * pitch * along / math.pi, recipe)), 1)
        pitch *= dents
        pitch_mm = round(pitch * along, 1)
        diameter = round(pitch_mm / math.pi, 1)
        roll = _rolls(diameter, recipe)
    return Repeat(
        x=round(float(np.median(x)), 1),
        first_row=int(y.min()),
        last_row=int(y.max()),
        pitch_rows=round(pitch, 2),
        pitch_mm=pitch_mm,
        roll_diameter_mm=diameter,
        roll=roll,
        defects=tuple(sorted(ids.tolist())),
    )
