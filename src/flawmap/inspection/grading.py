"""Turn defects into a verdict."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from flawmap._arrays import Array
from flawmap.records.candidates import Candidate
from flawmap.records.defect import Defect
from flawmap.records.recipe import Recipe
from flawmap.records.result import Verdict
from flawmap.records.rule import Rule

WORST_FIRST: tuple[Verdict, ...] = ("reject", "hold", "not_inspected", "pass")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


class Standing(NamedTuple):
    """One defect against a recipe's rules, which are given by their places in it.

    Attributes:
        meets: The rules that apply to it.
        might_meet: Those that would, if it were of their kinds. Only a defect of no kind has any.
        excused: It is harmless, or meets a rule that gives pass.
    """

    meets: list[int]
    might_meet: list[int]
    harmless: bool
    excused: bool

    @classmethod
    def of(cls, defect: Defect, rules: Sequence[Rule], harmless_kinds: set[str]) -> Self:
        harmless = excused = defect.kind in harmless_kinds
        meets, might_meet = [], []
        for at, rule in enumerate(rules):
            if rule.applies_to(defect, harmless=harmless):
                excused |= rule.verdict == "pass"
                meets.append(at)
            elif rule.kind and defect.kind is None and rule.measures_fit(defect):
                might_meet.append(at)
        return cls(meets, might_meet, harmless, excused)


def rule_name(recipe: Recipe, at: int) -> str:
    return recipe.rules[at].name or f"rule {at + 1}"


def within_reach(ordered: Array, rule: Rule, recipe: Recipe) -> Array:
    """For each of these rows, how many from it onwards the rule counts together."""
    scale = recipe.pixel_size
    span = 1000 * rule.per_metres / scale.along if rule.per_metres and scale else rule.per_rows or np.inf
    return np.searchsorted(ordered, ordered + span) - np.arange(len(ordered))


class Grader:
    """Takes defects one at a time, and keeps only the row of each that meets a rule.

    Attributes:
        count: Of all defects.
        worst: The highest score of those that are not harmless, even if it has been removed since.
    """

    def __init__(self, recipe: Recipe) -> None:
        self._recipe, self.harmless = recipe, recipe.harmless
        # For each rule: the defects that meet it, and those that might.
        self._rows = [(array("d"), array("d")) for _ in recipe.rules]
        self.count, self.worst = 0, 0.0
        self._harmless = self._excused = self._unnamed = 0

    def add(self, defect: Defect) -> Standing:
        standing = Standing.of(defect, self._recipe.rules, self.harmless)
        for rows in self._count(defect, standing, 1):
            rows.append(defect.centroid[1])
        self.worst = self.worst if standing.harmless else max(self.worst, defect.score)
        return standing

    def remove(self, defect: Defect, standing: Standing) -> None:
        for rows in self._count(defect, standing, -1):
            rows.remove(defect.centroid[1])

    def _count(self, defect: Defect, standing: Standing, step: int) -> "list[array[float]]":
        """Also gives the lists in which the defect's row belongs."""
        self.count += step
        self._unnamed += step * (bool(self._recipe.teaching) and defect.confidence is None)
        self._harmless += step * standing.harmless
        self._excused += step * standing.excused
        if not (standing.meets or standing.might_meet):
            return []
        return [self._rows[at][0] for at in standing.meets] + [self._rows[at][1] for at in standing.might_meet]

    def verdict(self) -> tuple[Verdict, str]:
        verdict, reasons = self._by_rules()
        reasons += [counted(self._harmless, "harmless mark")] * bool(self._harmless)
        if self._unnamed and verdict != "pass":
            reasons.append(f"{self._unnamed:,} not named, for lack of time")
        return verdict, "; ".join(reasons)

    def _by_rules(self) -> tuple[Verdict, list[str]]:
        fired: list[tuple[Verdict, str]] = []
        for at, (rule, (rows, doubtful)) in enumerate(zip(self._recipe.rules, self._rows, strict=True)):
            name = rule_name(self._recipe, at)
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
        if self._recipe.other_defects == "pass" or self.count == self._excused:
            return "pass", [f"{counted(count, 'defect')}, within the rules"]
        unruled = ["no rule fired, and other defects hold"] * bool(self._recipe.rules)
        return "hold", [f"{counted(count, 'defect')}, the worst scoring {self.worst:.2f}", *unruled]

    def _why_it_fires(self, rule: Rule, rows: "array[float]") -> str | None:
        if len(rows) < rule.count:
            return None
        if not (span := rule.per_metres or rule.per_rows):
            return counted(len(rows), "defect")
        most, unit = int(within_reach(np.sort(rows), rule, self._recipe).max()), "m" if rule.per_metres else "rows"
        return f"{counted(most, 'defect')} within {span:g} {unit}" if most >= rule.count else None


def worst_score(defects: Iterable[Defect], recipe: Recipe, otherwise: float) -> float:
    """Of those that are not harmless."""
    harmless = recipe.harmless
    return max((defect.score for defect in defects if defect.kind not in harmless), default=otherwise)


def grade(defects: Iterable[Defect], recipe: Recipe) -> tuple[Verdict, str]:
    grader = Grader(recipe)
    for defect in defects:
        grader.add(defect)
    return grader.verdict()


def verdicts_by_threshold(
    candidates: Sequence[Candidate], lowest: float, recipe: Recipe
) -> list[tuple[float, Verdict]]:
    """The verdict at the `lowest` threshold, and each threshold from which it is another."""
    grader, standings = Grader(recipe), dict[int, Standing]()
    changes: dict[float, list[int]] = defaultdict(list, {lowest: []})
    for at, candidate in enumerate(candidates):
        changes[candidate.low].append(at)
        changes[candidate.high].append(at)
    steps: list[tuple[float, Verdict]] = []
    for threshold in sorted(changes):
        for at in changes[threshold]:
            if at in standings:
                grader.remove(candidates[at].defect, standings.pop(at))
            else:
                standings[at] = grader.add(candidates[at].defect)
        verdict = grader.verdict()[0]
        if not steps or verdict != steps[-1][1]:
            steps.append((threshold, verdict))
    return steps
