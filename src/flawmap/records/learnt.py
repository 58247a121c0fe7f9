"""A recipe's links to what it has learnt, which is in files of their own, named by their hashes."""

import hashlib
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, PrivateAttr, model_validator

from flawmap._files import write_whole
from flawmap.errors import SettingError
from flawmap.imaging.usability import Limits
from flawmap.records.settings import Positive, Settings

Features = Literal["dinov2-small", "builtin"]
# One core's milliseconds on a mid-range processor: to judge one candidate, and for a megapixel of marks.
LOOK_COST, _MARKS_COST = {"dinov2-small": 7.0, "builtin": 1.5}, 28.0
_CORES, _MOST_BUDGET = 2, 40.0
_FEWEST_HARMLESS = 3  # Examples. Fewer say nothing of how much a kind varies.


class Bars(Settings):
    """What counts as a score of 1: from the model's cues, and from the marks detector alone."""

    learnt: Positive
    marks: Positive


class _Whereabouts:
    """The file's bytes, or its folder. Recipes are equal wherever their files are."""

    def __init__(self, data: bytes | None = None, folder: Path | None = None) -> None:
        self.data, self.folder = data, folder

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Whereabouts)

    def __reduce__(self) -> tuple[Any, ...]:
        # A worker reads the file once, rather than being sent it with every task.
        return _Whereabouts, (None if self.folder else self.data, self.folder)


class Linked(Settings):
    """A table whose numbers lie in a file beside the recipe."""

    sha256: str = Field(pattern="^[0-9a-f]{64}$")
    _where: _Whereabouts = PrivateAttr(default_factory=_Whereabouts)

    @classmethod
    def of(cls, data: bytes, **values: Any) -> Self:
        learnt = cls(sha256=hashlib.sha256(data).hexdigest(), **values)
        learnt._where.data = data
        return learnt

    @property
    def file(self) -> str:
        return f"flawmap-{self.sha256[:16]}.safetensors"

    def look_in(self, folder: Path) -> None:
        """Say where the file is. It is read when first needed: grading stored results does without it."""
        self._where.folder = folder

    def data(self) -> bytes:
        """The file's checked bytes."""
        where = self._where
        if where.data is None:
            path = Path(where.folder or "", self.file)
            try:
                where.data = _read(path, self.sha256, path.stat().st_mtime_ns)
            except OSError as error:
                raise SettingError(f"{path}: {error.strerror}; copy this model file along with the recipe") from None
        return where.data

    def store_in(self, folder: Path) -> None:
        write_whole(folder / self.file, self.data())


class Learnt(Linked):
    """What `calibrate` learnt.

    Attributes:
        sha256: Of the model's file.
        features: What the model was fitted to.
        budget: How many candidates in a megapixel of strip the model may judge.
        whole: The bars for single images, and for strips under `thorough`.
        budgeted: The bars for strips.
        limits: The range of each trait in the good images.
    """

    features: Features
    budget: float = Field(ge=0)
    whole: Bars
    budgeted: Bars
    limits: Limits = Field(repr=False)


class Kind(Settings):
    """A name that was taught. A `harmless` kind is recorded, but holds nothing."""

    name: str = Field(min_length=1)
    harmless: bool = False
    examples: int = Field(ge=1)

    @model_validator(mode="after")
    def _can_be_trusted(self) -> Self:
        if self.harmless and self.examples < _FEWEST_HARMLESS:
            raise ValueError(f"{self.name} needs {_FEWEST_HARMLESS} examples to be harmless, and has {self.examples}")
        return self


class Teaching(Linked):
    """What `teach` learnt.

    Attributes:
        sha256: Of the file that holds the examples' features.
        kinds: In that file's order.
        crop_side: Defects are cut out at least this large, as the examples were.
        budget: As a calibrated model's, for a recipe that has none.
    """

    kinds: tuple[Kind, ...] = Field(min_length=1)
    crop_side: int = Field(ge=16)
    budget: float = Field(ge=0)


def require_speed(line_speed: float) -> None:
    if not line_speed > 0:
        raise SettingError(f"line_speed must be above 0, not {line_speed}")


def looks_afforded(line_speed: float, features: Features) -> float:
    """How many candidates in a megapixel may be judged, on a line of so many megapixels a second."""
    return round(min(max((1000 * _CORES / line_speed - _MARKS_COST) / LOOK_COST[features], 0.0), _MOST_BUDGET), 1)


@lru_cache(maxsize=4)
def _read(path: Path, sha256: str, modified: int) -> bytes:
    data = path.read_bytes()
    if hashlib.sha256(data).hexdigest() != sha256:
        raise SettingError(f"{path} is damaged: it is not the model that the recipe names; copy it again")
    return data
