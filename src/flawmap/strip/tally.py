"""Sum up a strip: its defects, the stretches that were not inspected, its edges, and from them its verdict."""

from array import array
from bisect import bisect_left
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from flawmap.inspection.grading import WORST_FIRST, Grader, counted, grade
from flawmap.records.defect import Defect, Side
from flawmap.records.findings import Repeat
from flawmap.records.recipe import Recipe
from flawmap.records.result import Verdict
from flawmap.strip.bands import Band, Gap
from flawmap.strip.frozen import FROZEN
from flawmap.strip.repeats import find_repeats

STOPPED = "unfinished: the coil is still open, or its run was stopped"
_SIDES: tuple[Side | None, ...] = (None, "top", "bottom")
_EDGE_POINTS, _EDGE_SPACING = 1000, 64  # The trace keeps up to twice the first, at least the second in rows apart.


def length_text(rows: float, recipe: Recipe) -> str:
    if not recipe.pixel_size:
        return f"{rows:,.0f} rows"
    metres = rows * recipe.pixel_size.along / 1000
    return f"{metres * 1000:.2g} mm" if 0 < metres < 0.01 else f"{metres:,.2f} m"


def width_text(pixels: float, recipe: Recipe) -> str:
    if not recipe.pixel_size:
        return f"{pixels:,.0f} px"
    return f"{pixels * recipe.pixel_size.across:,.{0 if recipe.pixel_size.across >= 0.2 else 2}f} mm"


class Judgement(NamedTuple):
    verdict: Verdict
    reason: str
    repeats: list[Repeat]


class Tally:
    """It keeps a few numbers for each defect, and nothing for a sound row.

    Attributes:
        rows: The length accounted for.
        gaps: The stretches not inspected, in order. One of no length marks a frame that could not be placed.
        edges: A row, and the strip's left and right x there.
    """

    def __init__(
        self, recipe: Recipe, rows: int = 0, gaps: Iterable[Gap] = (), edges: Iterable[tuple[int, int, int]] = ()
    ) -> None:
        self.recipe, self.grader = recipe, Grader(recipe)
        self.rows, self.gaps, self.edges = rows, list(gaps), list(edges)
        self._places = array("d")
        self._repeats: list[Repeat] | None = []
        self.edge_spacing = _EDGE_SPACING

    def places_so_far(self) -> "Tally":
        """A copy in which to find `repeats`, while another thread adds to this one."""
        other = Tally(self.recipe, self.rows, self.gaps)
        other._places, other._repeats = self._places[:], self._repeats
        return other

    def add_defect(self, defect: Defect) -> None:
        self.grader.add(defect)
        if defect.kind not in self.grader.harmless:
            self._places.extend((*defect.centroid, defect.from_edge, defect.id, _SIDES.index(defect.side)))
            self._repeats = None

    def add_band(self, band: Band) -> None:
        self.rows = band.stop
        for gap in band.gaps:
            self.add_gap(*gap)
        rows = np.arange(-band.start % self.edge_spacing, len(band.edges), self.edge_spacing)
        rows = rows[band.inspected[rows] > 0]
        self.add_edges(zip((rows + band.start).tolist(), *band.edges[rows].T.tolist(), strict=True))

    def add_edges(self, points: Iterable[tuple[int, int, int]]) -> None:
        self.edges += points
        if len(self.edges) > 2 * _EDGE_POINTS:
            self.edges, self.edge_spacing = self.edges[::2], 2 * self.edge_spacing

    def add_gap(self, start: int, stop: int, why: str) -> None:
        """No row counts twice: a gap takes in those that it overlaps, and those of its own kind that it touches."""
        gaps, kind = self.gaps, why.partition(":")[0]
        if start == stop:
            gaps += [] if gaps else [(start, stop, why)]
            return
        at = bisect_left(gaps, start, key=lambda gap: gap[1])
        while at < len(gaps) and (other := gaps[at])[0] <= stop:
            if other[2].partition(":")[0] == kind or (other[0] < stop and start < other[1]):
                start, stop, why = min(start, other[0]), max(stop, other[1]), other[2] if other[0] <= start else why
                del gaps[at]
            elif other[0] == stop:
                break
            else:
                at += 1
        gaps.insert(at, (start, stop, why))

    @property
    def repeats(self) -> list[Repeat]:
        if self._repeats is None:
            x, y, from_edge, ids, sides = np.reshape(self._places, (-1, 5)).T
            # A frozen camera shows one mark again and again, and no roll is to blame.
            bounds = [row for start, stop, why in self.gaps if why.startswith(FROZEN) for row in (start, stop)]
            real, self._repeats = np.searchsorted(bounds, y, "right") % 2 == 0, []
            for side in np.unique(sides):
                own = real & (sides == side)
                for repeat in find_repeats(x[own], y[own], self.recipe, ids[own].astype(int)):
                    repeat.from_edge = round(float(np.median(from_edge[np.searchsorted(ids, repeat.defects)])), 1)
                    repeat.side = _SIDES[int(side)]
                    self._repeats.append(repeat)
        return self._repeats

    def judge(
        self, unfinished: str | None = None, growing: Iterable[Defect] = (), repeats: list[Repeat] | None = None
    ) -> Judgement:
        """A strip cannot pass if there is a reason why it is `unfinished`. `growing` defects have no end yet.

        Finding repeats is slow, so a caller in a hurry may give those that it found earlier.
        """
        repeats = self.repeats if repeats is None else repeats
        grades = self.grader.verdict(), grade(growing, self.recipe)
        verdict, reason = min(grades, key=lambda pair: WORST_FIRST.index(pair[0]))
        reasons = [reason, *(_repeat_text(repeat, self.recipe) for repeat in repeats[:3])]
        if repeats and verdict == "pass":
            verdict = "hold"
        if lost := sum(stop - start for start, stop, _ in self.gaps):
            doubts = [f"{length_text(lost, self.recipe)} not inspected"]
        else:
            doubts = [why for _, _, why in self.gaps] or ["no rows were inspected"] * (not self.rows and not unfinished)
        doubts += [unfinished] if unfinished else []
        if doubts and verdict == "pass":
            verdict = "not_inspected"
        return Judgement(verdict, "; ".join(reasons + doubts), repeats)


def _repeat_text(repeat: Repeat, recipe: Recipe) -> str:
    text = f"{counted(len(repeat.defects), 'mark')} repeating every {length_text(repeat.pitch_rows, recipe)}"
    if repeat.roll_diameter_mm:
        text += f", as from a roll of {repeat.roll_diameter_mm:.0f} mm" + (f" ({repeat.roll})" if repeat.roll else "")
    return f"{text}, {width_text(repeat.from_edge or 0, recipe)} from the left edge" + (
        f", {repeat.side} side" if repeat.side else ""
    )
