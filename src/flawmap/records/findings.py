"""What a strip shows besides single defects."""

from pydantic import BaseModel

from flawmap.records.defect import Side


class Stretch(BaseModel):
    start: int
    stop: int
    why: str


class Repeat(BaseModel):
    """Marks at a steady pitch in the lane at `x`. `defects` has their numbers.

    `from_edge` is in pixels from the strip's left edge. 0.1.0 did not store it.
    """

    x: float
    first_row: int
    last_row: int
    pitch_rows: float
    pitch_mm: float | None
    roll_diameter_mm: float | None
    roll: str | None
    defects: tuple[int, ...]
    from_edge: float | None = None
    side: Side | None = None
