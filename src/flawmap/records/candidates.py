"""What an image would show at other thresholds."""

import base64
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from flawmap._arrays import Array
from flawmap.imaging.outlines import Outlines
from flawmap.records.defect import Defect

_CORNER = "<i4"
_PACKED = "^({0}{{32}})*({0}{{11}}=|{0}{{22}}==)?$".format("[A-Za-z0-9+/]")  # Base64 of a whole number of corners.


@dataclass(frozen=True, slots=True)
class Candidate:
    """A region that is a defect at thresholds from `low` up to, but not including, `high`.

    Under `low` it is part of a larger one, and from `high` it shrinks, splits or is gone.
    `overlaps` has the ids of the record's own defects that share pixels with it.

    A crowded frame has millions of corners in these, so a defect's outline is held apart from it, as `corners`.
    """

    low: float
    high: float
    defect: Defect
    overlaps: tuple[int, ...] = ()
    corners: Annotated[str, Field(pattern=_PACKED)] = ""

    @staticmethod
    def packed(outline: Array) -> str:
        return base64.b64encode(outline.astype(_CORNER).tobytes()).decode()

    def outline(self) -> Array:
        if not self.corners:
            return np.array(self.defect.outline)
        return np.frombuffer(base64.b64decode(self.corners), _CORNER).reshape(-1, 2)

    def unpacked(self) -> Self:
        """With its outline in its defect."""
        if not self.corners:
            return self
        (outline,) = Outlines.of([self.outline()]).as_tuples()
        return replace(self, defect=replace(self.defect, outline=outline), corners="")


@dataclass(frozen=True, slots=True)
class Candidates:
    """Every region of an image, at any threshold from `lowest` up.

    Attributes:
        spans: `low` and `high` for each of the record's own defects, in their order.
        others: The regions that are defects only at other thresholds.
    """

    lowest: float
    spans: tuple[tuple[float, float], ...] = ()
    others: tuple[Candidate, ...] = ()

    @classmethod
    def only(cls, defects: Sequence[Defect], threshold: float) -> Self:
        """For a record that has none: its defects can only drop out as the threshold rises."""
        return cls(threshold, tuple((threshold, defect.score) for defect in defects))

    def with_own(self, defects: Sequence[Defect]) -> Iterator[Candidate]:
        yield from (Candidate(*span, defect) for span, defect in zip(self.spans, defects, strict=True))
        yield from self.others
