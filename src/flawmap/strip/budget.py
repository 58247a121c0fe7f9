"""Name a band's defects, worst first, with what the detector has left of the network's budget.

What a sound stretch does not spend is saved, up to a limit. The sums count pixels, not time, so results repeat.
"""

from concurrent.futures import Executor
from dataclasses import replace

import numpy as np

from flawmap.inspection.measuring import wanted
from flawmap.naming.namer import MOST_AT_ONCE, name_in_place
from flawmap.records.learnt import LOOK_COST
from flawmap.records.recipe import Recipe
from flawmap.strip.bands import Band

_NAME_COST = 42.0  # One core's milliseconds, as `LOOK_COST`.


class Naming:
    """A band whose defects are being named. `credit` is the names that the band before it left, or None for all."""

    def __init__(self, band: Band, credit: float | None, recipe: Recipe, executor: Executor) -> None:
        chosen = []
        if recipe.teaching:
            look = LOOK_COST[recipe.model.features if recipe.model else "dinov2-small"]
            spare = (recipe.model or recipe.teaching).budget * int(band.inspected.sum()) / 1e6 - band.looks
            credit = min(
                max(0.0, (MOST_AT_ONCE if credit is None else credit) + spare * look / _NAME_COST), MOST_AT_ONCE
            )
            chosen = _worst_first(band, recipe)[: None if recipe.thorough else int(credit)]
            credit = max(0.0, credit - len(chosen))
        self._band, pieces = replace(band, credit=credit), band.pieces
        self._names = {
            at: executor.submit(
                name_in_place, pieces.crops[at], pieces.crop_boxes[at], pieces.measures.outlines[at], recipe
            )
            for at in chosen
        }

    def done(self) -> bool:
        return all(name.done() for name in self._names.values())

    def result(self) -> Band:
        names = list(self._band.pieces.names)
        for at, name in self._names.items():
            names[at] = name.result()
        return replace(self._band, pieces=replace(self._band.pieces, names=names))


def _worst_first(band: Band, recipe: Recipe) -> list[int]:
    """The pieces that may be reported. One that the band's end cuts may be part of a larger defect."""
    measures = band.pieces.measures
    places = np.flatnonzero(band.cut() | wanted(measures.areas, measures.contrasts, recipe))
    return places[np.argsort(-measures.scores[places], kind="stable")].tolist()
