"""The parts of defects that lie within one band. A crowded band has thousands, so they are held as columns."""

from dataclasses import dataclass

import numpy as np

from flawmap._arrays import Array
from flawmap.inspection.measuring import Measures, Scored
from flawmap.naming.crops import crop_boxes
from flawmap.naming.namer import Name
from flawmap.records.recipe import Recipe


@dataclass(frozen=True, eq=False)
class Pieces:
    """All places are in the strip's coordinates.

    Attributes:
        crops: They show what lies beyond the band's end too, as far as the context reaches.
        spans: The pieces' pixels, as runs: a row, a first column and the column after the last.
        owners: The piece of each run.
    """

    measures: Measures
    crops: list[Array]
    crop_boxes: Array
    names: list[Name | None]
    spans: Array
    owners: Array

    @classmethod
    def none(cls) -> "Pieces":
        return cls(Measures.none(), [], np.zeros((0, 4), int), [], np.zeros((0, 3), np.intp), np.zeros(0, np.intp))

    @classmethod
    def of(
        cls, found: Scored, pixels: Array, first: int, sides: Array, recipe: Recipe, shown: Array | None = None
    ) -> "Pieces":
        """The regions lie in `pixels`, which begin at the strip's row `first` and have `sides` in each row.

        `shown` has the box that each crop is to show, if that is not the region's own.
        """
        regions, (left, top) = found.regions, found.corner
        measures = found.measures(regions.areas > 0, sides)
        boxes = crop_boxes(measures.boxes if shown is None else shown, measures.outlines, pixels.shape, recipe)
        crops = [pixels[y0:y1, x0:x1].copy() for x0, y0, x1, y1 in boxes.tolist()]
        spans, boxes = np.add(regions.runs.spans, (top + first, left, left)), np.add(boxes, (0, first, 0, first))
        return cls(measures.moved((0, first)), crops, boxes, [None] * len(crops), spans, regions.owners)

    def __len__(self) -> int:
        return len(self.crops)

    def __add__(self, other: "Pieces") -> "Pieces":
        return Pieces(
            Measures.joined([self.measures, other.measures]),
            self.crops + other.crops,
            np.concatenate([self.crop_boxes, other.crop_boxes]),
            self.names + other.names,
            np.concatenate([self.spans, other.spans]),
            np.concatenate([self.owners, other.owners + len(self)]),
        )

    def in_row(self, row: int) -> list[list[int]]:
        """Each run in that row, by piece: the piece, its first column and the one after its last."""
        runs = np.flatnonzero(self.spans[:, 0] == row)
        return sorted(np.column_stack([self.owners[runs], self.spans[runs, 1:]]).tolist())
