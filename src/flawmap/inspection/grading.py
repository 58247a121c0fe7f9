"""Turn defects into a verdict."""

from array import array
from collections.abc import Iterable

import numpy as np

from flawmap.records.defect import Defect
from flawmap.records.recipe import Recipe, Rule
from flawmap.records.result import Verdict

WORST_FIRST: tuple[Verdict, ...] = ("reject", "hold", "not_inspected", "pass")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def meets(defect: Defect, rule: Rule) -> bool:
    sizes = [(defect.score, rule.min_score), (defect.length, rule.min_length), (defect.area, rule.min_area)]
    if physical := defect.physical:
        sizes += [(physical.length_mm, rule.min_length_mm), (physical.area_mm2, rule.min_area_mm2)]
    return (
        all(least is None or size >= least for size, least in sizes)
        and rule.polarity in (None, defect.polarity)
        and (rule.zone is None or rule.zone[0] <= defect.across <= rule.zone[1])
    )


class Grader:
    """Takes defects one at a time, and keeps only the row of each that meets a rule."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._rows = [array("d") for _ in recipe.rules]
        self.count, self.worst = 0, 0.0

    def add(self, defect: Defect) -> None:
        self.count, self.worst = self.count + 1, max(self.worst, defect.score)
        for rule, rows in zip(self._recipe.rules, self._rows, strict=True):
            if meets(defect, rule):
                rows.append(defect.centroid[1])

    def verdict(self) -> tuple[Verdict, str]:
        if not self.count:
            return "pass", "no defects"
        fired = []
        for number, (rule, rows) in enumerate(zip(self._recipe.rules, self._rows, strict=True), 1):
            most, within = self._most_together(rule, rows)
            if most >= rule.count:
                fired.append((rule.verdict, f"{rule.name or f'rule {number}'}: {counted(most, 'defect')}{within}"))
        if not fired and self._recipe.other_defects == "hold":
            unruled = "; no rule fired, and other defects hold" if self._recipe.rules else ""
            return "hold", f"{counted(self.count, 'defect')}, the worst scoring {self.worst:.2f}{unruled}"
        if not fired:
            return "pass", f"{counted(self.count, 'defect')}, within the rules"
        fired.sort(key=lambda pair: WORST_FIRST.index(pair[0]))
        return fired[0][0], "; ".join(reason for _, reason in fired)

    def _most_together(self, rule: Rule, rows: "array[float]") -> tuple[int, str]:
        scale = self._recipe.pixel_size
        span = 1000 * rule.per_metres / scale.along if rule.per_metres and scale else rule.per_rows
        if not (span and rows):
            return len(rows), ""
        ordered = np.sort(rows)
        most = int((np.searchsorted(ordered, ordered + span) - np.arange(len(ordered))).max())
        return most, f" within {rule.per_metres:g} m" if rule.per_metres else f" within {span:g} rows"


def grade(defects: Iterable[Defect], recipe: Recipe) -> tuple[Verdict, str]:
    grader = Grader(recipe)
    for defect in defects:
        grader.add(defect)
    return grader.verdict()
