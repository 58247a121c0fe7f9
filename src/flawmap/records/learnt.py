"""A recipe's link to its learnt model, which is a file of its own, named by its hash."""

import hashlib
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, PrivateAttr

from flawmap._files import write_whole
from flawmap.errors import SettingError
from flawmap.imaging.usability import Limits
from flawmap.records.settings import Positive, Settings

Features = Literal["dinov2-small", "builtin"]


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


class Learnt(Settings):
    """What `calibrate` learnt.

    Attributes:
        sha256: Of the model's file.
        features: What the model was fitted to.
        budget: How many candidates in a megapixel of strip the model may judge.
        whole: The bars for single images, and for strips under `thorough`.
        budgeted: The bars for strips.
        limits: The range of each trait in the good images.
    """

    sha256: str = Field(pattern="^[0-9a-f]{64}$")
    features: Features
    budget: float = Field(ge=0)
    whole: Bars
    budgeted: Bars
    limits: Limits = Field(repr=False)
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


@lru_cache(maxsize=2)
def _read(path: Path, sha256: str, modified: int) -> bytes:
    data = path.read_bytes()
    if hashlib.sha256(data).hexdigest() != sha256:
        raise SettingError(f"{path} is damaged: it is not the model that the recipe names; copy it again")
    return data
