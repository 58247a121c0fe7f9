"""What an image would show at other thresholds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from flawmap.records.defect import Defect


@dataclass(frozen=True, slots=True)
class Candidate:
    """A region that is a defect at thresholds from `low` up to, but not including, `high`.

    Under `low` it is part of a larger one, and from `high` it shrinks, splits or is gone.
    `overlaps` has the ids of the record's own defects that share pixels with it.
    """

    low: float
    high: float
    defect: Defect
    overlaps: tuple[int, ...] = ()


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
