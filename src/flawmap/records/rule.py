"""A recipe's rule, and which defects it applies to."""

import unicodedata
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from flawmap.records.defect import SURE, Defect
from flawmap.records.settings import Positive, Settings

_IN_PIXELS, _IN_MM = ("score", "length", "area", "contrast"), ("length_mm", "area_mm2")
_LIMITS = [(name, f"min_{name}", f"max_{name}") for name in (*_IN_PIXELS, *_IN_MM)]


def kind_name(text: str) -> str:
    """One spelling of a name: macOS stores a folder's accents apart from their letters."""
    return unicodedata.normalize("NFC", text).strip()


class Rule(Settings):
    """Fires when `count` defects meet all of its conditions, within `per_metres` or `per_rows` if given.

    Attributes:
        verdict: `pass` lets the defects that meet it through, unless another rule fires.
        kind: One taught name, or several.
        min_contrast: Like `max_contrast`, whatever its sign: 0.25 is a quarter darker or brighter.
        angle: From and to, in degrees. It may wrap, so `[170, 10]` lies across the strip.
        zone: A range across the product, from 0 at its left edge to 1 at its right.
    """

    verdict: Literal["pass", "hold", "reject"]
    name: str | None = None
    kind: tuple[str, ...] | None = Field(None, min_length=1)
    min_score: float | None = None
    max_score: float | None = None
    min_length: float | None = None
    max_length: float | None = None
    min_area: float | None = None
    max_area: float | None = None
    min_length_mm: float | None = None
    max_length_mm: float | None = None
    min_area_mm2: float | None = None
    max_area_mm2: float | None = None
    min_contrast: float | None = Field(None, ge=0)
    max_contrast: float | None = Field(None, ge=0)
    polarity: Literal["dark", "bright"] | None = None
    angle: tuple[float, float] | None = None
    zone: tuple[float, float] | None = None
    count: int = Field(1, ge=1)
    per_metres: Positive | None = None
    per_rows: Positive | None = None

    @field_validator("kind", mode="before")
    @classmethod
    def _one_or_several(cls, kind: object) -> object:
        return [kind] if isinstance(kind, str) else kind

    @field_validator("kind")
    @classmethod
    def _spelt_alike(cls, kind: tuple[str, ...] | None) -> tuple[str, ...] | None:
        return kind and tuple(map(kind_name, kind))

    @model_validator(mode="after")
    def _can_fire(self) -> Self:
        if self.zone and not 0 <= self.zone[0] < self.zone[1] <= 1:
            raise ValueError("zone must be [low, high] within 0 to 1")
        if self.angle and not 0 <= min(self.angle) < max(self.angle) <= 180:
            raise ValueError("angle must be [from, to] within 0 to 180")
        if self.per_metres and self.per_rows:
            raise ValueError("give per_metres or per_rows, not both")
        for _, low, high in _LIMITS:
            if None not in (limits := (getattr(self, low), getattr(self, high))) and limits[0] > limits[1]:
                raise ValueError(f"{low} is above {high}")
        conditions = self.model_dump(exclude_defaults=True, exclude={"verdict", "name"}).keys()
        if self.verdict == "pass" and (not conditions or conditions & {"count", "per_metres", "per_rows"}):
            raise ValueError("a rule that gives pass needs a condition, and takes no count")
        return self

    @property
    def is_metric(self) -> bool:
        limits = (getattr(self, f"{end}_{name}") for name in _IN_MM for end in ("min", "max"))
        return bool(self.per_metres) or any(limit is not None for limit in limits)

    def applies_to(self, defect: Defect, *, harmless: bool) -> bool:
        """A harmless mark meets only a rule that names its kind. Only a sure kind can let a defect through."""
        if not self.kind:
            return not harmless and self.measures_fit(defect)
        trusted = self.verdict != "pass" or (defect.confidence or 0) >= SURE
        return defect.kind in self.kind and trusted and self.measures_fit(defect)

    def measures_fit(self, defect: Defect) -> bool:
        for name, low, high in _LIMITS:
            least, most = getattr(self, low), getattr(self, high)
            if least is not None or most is not None:
                value = abs(getattr(defect.physical if name in _IN_MM else defect, name))
                if (least is not None and value < least) or (most is not None and value > most):
                    return False
        if self.angle and (defect.angle - self.angle[0]) % 180 > ((self.angle[1] - self.angle[0]) % 180 or 180):
            return False
        return self.polarity in (None, defect.polarity) and (
            not self.zone or self.zone[0] <= defect.across <= self.zone[1]
        )
