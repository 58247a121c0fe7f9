"""Turn defects into a verdict."""

from array import array
from collections.abc import Iterable

import numpy as np

from flawmap.records.defect import Defect
from flawmap.records.recipe import Recipe
from flawmap.records.result import Verdict
from flawmap.records.rule import Rule

WORST_FIRST: tuple[Verdict, ...] = ("reject", "hold", "not_inspected", "pass")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


class Grader:
    """Takes defects one at a time, and keeps only the row of each that meets a rule.

    Attributes:
        count: Of all defects.
        worst: The highest score of those that are not harmless.
    """

    def __init__(self, recipe: Recipe) -> None:
        self._recipe, self.harmless = recipe, recipe.harmless
        # For each rule: the defects that meet it, and those of no kind that would if they were of its kinds.
        self._rows = [(array("d"), array("d")) for _ in recipe.rules]
        self.count, self.worst = 0, 0.0
        self._harmless = self._excused = self._unnamed = 0

    def add(self, defect: Defect) -> None:
        self.count += 1
        self._unnamed += bool(self._recipe.teaching) and defect.confidence is None
        harmless, excused = defect.kind in self.harmless, False
        for rule, (rows, doubtful) in zip(self._recipe.rules, self._rows, strict=True):
            if rule.applies_to(defect, harmless=harmless):
                excused |= rule.verdict == "pass"
                rows.append(defect.centroid[1])
            elif rule.kind and defect.kind is None and rule.measures_fit(defect):
                doubtful.append(defect.centroid[1])
        self._harmless += harmless
        self._excused += excused and not harmless
        self.worst = self.worst if harmless else max(self.worst, defect.score)

    def verdict(self) -> tuple[Verdict, str]:
        verdict, reasons = self._by_rules()
        reasons += [counted(self._harmless, "harmless mark")] * bool(self._harmless)
        if self._unnamed and verdict != "pass":
            reasons.append(f"{self._unnamed:,} not named, for lack of time")
        return verdict, "; ".join(reasons)

    def _by_rules(self) -> tuple[Verdict, list[str]]:
        fired: list[tuple[Verdict, str]] = []
        for number, (rule, (rows, doubtful)) in enumerate(zip(self._recipe.rules, self._rows, strict=True), 1):
            name = rule.name or f"rule {number}"
            if rule.verdict == "pass":
                continue
            if why := self._why_it_fires(rule, rows):
                fired.append((rule.verdict, f"{name}: {why}"))
            elif doubtful and (why := self._why_it_fires(rule, rows + doubtful)):
                fired.append(("hold", f"{name}: {why}, counting those of no kind"))
        if fired:
            fired.sort(key=lambda pair: WORST_FIRST.index(pair[0]))
            return fired[0][0], [reason for _, reason in fired]
        if not (count := self.count - self._harmless):
            return "pass", ["no defects"]
        if self._recipe.other_defects == "pass" or count == self._excused:
            return "pass", [f"{counted(count, 'defect')}, within the rules"]
        unruled = ["no rule fired, and other defects hold"] * bool(self._recipe.rules)
        return "hold", [f"{counted(count, 'defect')}, the worst scoring {self.worst:.2f}", *unruled]

    def _why_it_fires(self, rule: Rule, rows: "array[float]") -> str | None:
        most, within = self._most_together(rule, rows)
        return f"{counted(most, 'defect')}{within}" if most >= rule.count else None

    def _most_together(self, rule: Rule, rows: "array[float]") -> tuple[int, str]:
        scale = self._recipe.pixel_size
        span = 1000 * rule.per_metres / scale.along if rule.per_metres and scale else rule.per_rows
        if not (span and rows):
            return len(rows), ""
        ordered = np.sort(rows)
        most = int((np.searchsorted(ordered, ordered + span) - np.arange(len(ordered))).max())
        return most, f" within {rule.per_metres:g} m" if rule.per_metres else f" within {span:g} rows"


def worst_score(defects: Iterable[Defect], recipe: Recipe, otherwise: float) -> float:
    """Of those that are not harmless."""
    harmless = recipe.harmless
    return max((defect.score for defect in defects if defect.kind not in harmless), default=otherwise)


def grade(defects: Iterable[Defect], recipe: Recipe) -> tuple[Verdict, str]:
    grader = Grader(recipe)
    for defect in defects:
        grader.add(defect)
    return grader.verdict()
