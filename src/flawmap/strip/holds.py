"""Which defects and stretches keep a strip from passing."""

from array import array
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from flawmap._arrays import Array
from flawmap.inspection.grading import Standing, rule_name, within_reach
from flawmap.records.defect import Defect
from flawmap.records.findings import Repeat
from flawmap.records.recipe import Recipe
from flawmap.records.rule import Rule
from flawmap.strip.cuts import Faults


class Level(IntEnum):
    """What a defect does to its strip. An `UNRULED` one holds it because no rule lets it pass."""

    HARMLESS = 0
    ALLOWED = 1
    UNRULED = 2
    HOLD = 3
    REJECT = 4


class Crowd(NamedTuple):
    """Rows in which so many defects break a rule together."""

    start: int
    stop: int
    defects: int


class Breach(NamedTuple):
    """A rule that fired, the places of the defects that make it fire, and for a rule with a count, where."""

    name: str
    level: Level
    defects: Array
    crowds: list[Crowd]


class Holds(NamedTuple):
    """Arrays have an entry for each defect, in the order added.

    Attributes:
        breaches: Worst first.
        breach: The place of the worst that each defect has a part in, or -1.
        repeat: The place of its repeat, or -1.
        faults: What a piece of the strip must be clear of, to pass.
    """

    levels: Array
    breaches: list[Breach]
    breach: Array
    repeat: Array
    faults: list[Faults]


class HoldFinder:
    """Takes a strip's defects in the order of their ids, and keeps a few numbers for each."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe, self._harmless = recipe, recipe.harmless
        self._facts = array("d")
        self._members = [(array("q"), array("q")) for _ in recipe.rules]
        self._count = 0

    def add(self, defect: Defect) -> None:
        standing = Standing.of(defect, self._recipe.rules, self._harmless)
        allowed = standing.excused or self._recipe.other_defects == "pass"
        level = Level.HARMLESS if standing.harmless else Level.ALLOWED if allowed else Level.UNRULED
        self._facts.extend((defect.id, defect.centroid[1], defect.box[1], defect.box[3], level))
        for at in standing.meets:
            self._members[at][0].append(self._count)
        for at in standing.might_meet:
            self._members[at][1].append(self._count)
        self._count += 1

    def holds(self, repeats: Sequence[Repeat]) -> Holds:
        ids, rows, *others = np.reshape(self._facts, (-1, 5)).T
        starts, stops, levels = (values.astype(int) for values in others)
        faults = [Faults.whole(starts[levels == Level.UNRULED], stops[levels == Level.UNRULED])]
        repeat, breach = np.full((2, self._count), -1)
        for number, one in enumerate(repeats):
            repeat[marks := np.searchsorted(ids, one.defects)] = number
            # The roll has marked the strip in between too, even where that was not seen.
            faults.append(Faults.whole(starts[marks].min(), stops[marks].max()))
        levels[repeat >= 0] = Level.HOLD
        breaches = []
        for name, level, rule, members in self._ways_to_fire():
            members = members[np.argsort(rows[members], kind="stable")]
            firsts = np.flatnonzero(within_reach(rows[members], rule, self._recipe) >= rule.count)
            if not len(firsts):
                continue
            faults.append(_faults(starts[members], stops[members], firsts, rule.count))
            groups = [members[run] for run in _overlapping(firsts, rule.count)] if rule.count > 1 else []
            crowds = [Crowd(int(starts[own].min()), int(stops[own].max()), len(own)) for own in groups]
            breaches.append(Breach(name, level, np.concatenate(groups) if groups else members, crowds))
        breaches.sort(key=lambda one: -one.level)
        for number, worse in reversed(list(enumerate(breaches))):
            breach[worse.defects], levels[worse.defects] = number, worse.level
        return Holds(levels, breaches, breach, repeat, faults)

    def _ways_to_fire(self) -> Iterator[tuple[str, Level, Rule, Array]]:
        for at, (rule, (sure, doubtful)) in enumerate(zip(self._recipe.rules, self._members, strict=True)):
            if rule.verdict != "pass":
                name = rule_name(self._recipe, at)
                yield name, Level[rule.verdict.upper()], rule, np.array(sure, int)
                if doubtful:
                    yield f"{name}, counting those of no kind", Level.HOLD, rule, np.array(sure + doubtful, int)


def _faults(starts: Array, stops: Array, firsts: Array, count: int) -> Faults:
    """A piece must leave out the first or the last of each `count` defects that are together."""
    if count > 1:
        # A long defect may reach past its neighbours.
        stops, starts = np.maximum.accumulate(stops), np.minimum.accumulate(starts[::-1])[::-1]
    lasts = firsts + count - 1
    return Faults(starts[firsts], stops[lasts], after=stops[firsts], before=starts[lasts])


def _overlapping(firsts: Array, count: int) -> Iterator[slice]:
    """The runs of `count` from each of `firsts`, joined where they share a defect."""
    for group in np.split(firsts, np.flatnonzero(np.diff(firsts) >= count) + 1):
        yield slice(group[0], group[-1] + count)
