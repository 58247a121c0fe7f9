"""Name a stored run's defects by new teaching."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from flawmap.naming.describing import in_threads
from flawmap.naming.namer import Name, Namer, name_in_place
from flawmap.records.defect import Defect
from flawmap.records.recipe import Recipe
from flawmap.records.settings import Box
from flawmap.store.crops import Cut, Features, stored_crops
from flawmap.store.records import CoilDefect, Record


class Renaming:
    """Names every defect when it is made, whatever the budget was."""

    def __init__(self, folder: Path, recipe: Recipe) -> None:
        def name(cut: Cut) -> tuple[tuple[int, int], Box, Name]:
            d = cut.defect
            assert d.crop_box
            return (cut.place, d.id), d.box, name_in_place(d.crop, d.crop_box, d.outline, recipe, features)

        with closing(features := Features(folder, Namer.of(recipe).network)):
            found = list(in_threads(name, stored_crops(folder)))
        self._names = {key: own for key, _, own in found}
        self._ids, self._boxes = [key for key, _, _ in found], np.reshape([box for _, box, _ in found], (-1, 4))

    def joined(self, stored: CoilDefect) -> Defect:
        return self._named(stored.defect, (0, stored.number))

    def within(self, place: int, record: Record) -> list[Defect]:
        """The defects of the record at this place. In a coil's frame, a part takes the whole defect's name."""
        if not (record.rows and record.height and record.defects):
            return [self._named(defect, (place, defect.id)) for defect in record.defects]
        (start, stop), top = record.rows, record.rows[1] - record.height
        near = np.flatnonzero((self._boxes[:, 1] < stop) & (self._boxes[:, 3] > start))
        named = []
        for defect in record.defects:
            room = (self._boxes[near] - np.add(defect.box, (0, top, 0, top))) * (-1, -1, 1, 1)
            around = np.flatnonzero((room >= 0).all(axis=1))
            tightest = self._ids[near[around[room[around].sum(axis=1).argmin()]]] if len(around) else None
            named.append(self._named(defect, tightest))
        return named

    def _named(self, defect: Defect, key: tuple[int, int] | None) -> Defect:
        """A run that is still going may have defects that were not there at first."""
        kind, confidence = self._names.get(key or (0, 0), (None, None))
        return replace(defect, kind=kind, confidence=confidence)
