"""Turn defects into a verdict."""

from collections.abc import Sequence

from flawmap.recipe import Recipe
from flawmap.results import Defect, Verdict


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def grade(defects: Sequence[Defect], recipe: Recipe) -> tuple[Verdict, str]:
    if not defects:
        return "pass", "no defects"
    return "hold", f"{counted(len(defects), 'defect')}, the worst scoring {max(d.score for d in defects):.2f}"
