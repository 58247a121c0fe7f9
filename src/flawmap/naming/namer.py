"""Name crops and defects by a recipe's teaching."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from flawmap._arrays import Array
from flawmap._threads import one_blas_thread
from flawmap.decoding.images import read_image
from flawmap.errors import ImageError, SettingError
from flawmap.imaging.network import Network
from flawmap.imaging.picture import as_pixels, identity
from flawmap.naming import likeness
from flawmap.naming.classifier import Classifier, sure_bars
from flawmap.naming.lesson import Lesson
from flawmap.records.defect import NAMED, SURE, Defect
from flawmap.records.learnt import Teaching
from flawmap.records.recipe import Recipe, RecipeLike, resolve
from flawmap.records.settings import Box

MOST_AT_ONCE = 128  # Defects named in one image, or in a row on a strip: about five seconds of one core.
# How far past every example of its kind a crop may be and still be sure, in each of its `traits`:
# so many times their spread, but within these ratios.
_SPREADS, _BEYOND = (1.5, 1.5, 2.5, 1.5, 2.5), np.log([(1.25, 1.5, 1.08, 1.15, 1.25), (1.5, 2.5, 5, 1.5, 1.5)])
_WORST_FIT, _BEST_FIT = -0.5, 1.2  # Those of confidence 0 and 1.
_PLAINLY = 0.4  # A fit to another kind that a rightly filed example seldom has.
_JUST_UNDER = 0.001
_opening = threading.Lock()
Describer = Callable[[Array], Array]


class Name(NamedTuple):
    kind: str | None
    confidence: float


class Namer:
    """Get one with `Namer.of`, which keeps it for the next image."""

    def __init__(self, teaching: Teaching) -> None:
        self.kinds, self.lesson = teaching.kinds, Lesson.unpack(teaching.data())
        rows, labels = self.lesson.rows, self.lesson.labels
        if np.bincount(labels).tolist() != [kind.examples for kind in self.kinds]:
            raise SettingError(f"the recipe's kinds are not those of {teaching.file}: edit only `name` and `harmless`")
        self.network = Network(self.lesson.network)
        self._recent: deque[tuple[bytes, Array]] = deque(maxlen=MOST_AT_ONCE)
        self._harmless = {kind.name for kind in self.kinds if kind.harmless}
        self._sure = sure_bars(self.lesson.held_out, labels)
        rows, labels = rows[trusted := self._trusted()], labels[trusted]
        self._classifier = Classifier(likeness.features(rows), labels)
        self._limits = [_limits(likeness.traits(rows[labels == kind])) for kind in range(len(self.kinds))]

    def _trusted(self) -> Array:
        """A real defect in a harmless kind's folder must not teach that its like may pass."""
        fits, labels, harmless = self.lesson.held_out, self.lesson.labels, np.array([k.harmless for k in self.kinds])
        suspect = harmless[labels] & ((fits >= _PLAINLY) & ~harmless).any(axis=1)
        return ~suspect | ~np.isin(labels, labels[~suspect])

    @classmethod
    def of(cls, recipe: Recipe) -> "Namer":
        if not recipe.teaching:
            raise SettingError("this recipe has been taught no kinds: make one with teach")
        with _opening, one_blas_thread():
            return _opened(recipe.teaching)

    def fits(self, rows: Array) -> Array:
        return self._classifier.fits(likeness.features(rows))

    def is_alike(self, fits: Array) -> bool:
        """Whether a crop resembles its best kind, though perhaps not surely enough to pass."""
        return bool(fits.max() >= self._classifier.bars[fits.argmax()])

    def decide(self, fits: Array) -> Name:
        """From one crop's fits. A harmless kind is given only if it is sure."""
        bar, sure = self._classifier.bars[best := int(fits.argmax())], self._sure[best]
        sure = sure if self.kinds[best].harmless else max(sure, bar + _JUST_UNDER)
        bar = min(bar, sure - _JUST_UNDER)
        steps = _WORST_FIT, bar, sure, max(_BEST_FIT, sure + _JUST_UNDER)
        confidence = int(1000 * np.interp(fits[best], steps, (0, NAMED, SURE, 1))) / 1000
        name = Name(self.kinds[best].name if confidence >= NAMED else None, confidence)
        return name if confidence >= SURE else unsure(name, self._harmless)

    @one_blas_thread()
    def name(self, crop: Array, outline: Array | None = None, describe: Describer | None = None) -> Name:
        """`outline` is the defect's, within the crop. `describe` may know the crop already."""
        name = self._look(crop, describe)
        if outline is None or name.confidence < SURE:
            return name
        if (outline < 0).any() or (outline >= crop.shape[1::-1]).any():
            return unsure(name, self._harmless)
        # A pit beside a drop of water must not pass as the drop.
        if (own := likeness.alone(crop, outline)) is None:
            return name
        second = self._look(own, describe)
        return second if second.kind == name.kind else unsure(second, self._harmless)

    def _look(self, crop: Array, describe: Describer | None) -> Name:
        row = (describe or self._describe)(crop)[None]
        name = self.decide(fits := self.fits(row)[0])
        return unsure(name, self._harmless) if (likeness.traits(row) > self._limits[fits.argmax()]).any() else name

    def _describe(self, crop: Array) -> Array:
        """Both bands show the same crop of a defect that lies across their seam."""
        key = identity(crop)
        if (row := dict(self._recent.copy()).get(key)) is None:
            self._recent.append((key, row := likeness.describe(crop, self.network)))
        return row


def unsure(name: Name, harmless: set[str]) -> Name:
    """The name, unable to let its defect pass. So a harmless kind is no kind."""
    if name.kind in harmless:
        return Name(None, NAMED - _JUST_UNDER)
    return name._replace(confidence=min(name.confidence, SURE - _JUST_UNDER))


def _limits(traits: Array) -> Array:
    return traits.max(axis=0) + np.clip(traits.std(axis=0) * _SPREADS, *_BEYOND)


@lru_cache(maxsize=4)
def _opened(teaching: Teaching) -> Namer:
    return Namer(teaching)


def name_in_place(crop: Array, box: Box, outline: ArrayLike, recipe: Recipe, describe: Describer | None = None) -> Name:
    """The name of a defect whose crop was cut from `box`."""
    try:
        return Namer.of(recipe).name(crop, np.subtract(outline, box[:2]), describe)
    except ImageError:  # A sliver at the end of a strip.
        return Name(None, 0.0)


def named(defect: Defect, recipe: Recipe) -> Defect:
    assert defect.crop_box
    return replace(defect, **name_in_place(defect.crop, defect.crop_box, defect.outline, recipe)._asdict())


def shared_name(names: Iterable[Name | None], recipe: Recipe, *, doubted: bool = False) -> Name | None:
    """That of a defect made of parts, given the largest first. It is sure only if they all agree and are."""
    first, *others = names
    agreed = not doubted and first and all(own and own.kind == first.kind and own.confidence >= SURE for own in others)
    return first if agreed or first is None else unsure(first, recipe.harmless)


def classify(crop: str | os.PathLike[str] | ArrayLike, *, recipe: RecipeLike) -> Name:
    """The kind of the defect in a crop, or None, and the confidence from 0 to 1.

    A crop that is doubtful, or far larger or stronger than the examples, is never given a harmless kind.

    Args:
        crop: A file's path or an array, cut as the examples were.
        recipe: A `Recipe` from `teach`, or the path of one.
    """
    namer = Namer.of(resolve(recipe))
    if not isinstance(crop, str | os.PathLike):
        return namer.name(as_pixels(crop))
    try:
        return namer.name(as_pixels(read_image(crop)))
    except ImageError as error:
        raise ImageError(error.cause, crop) from None
