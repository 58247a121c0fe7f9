"""`teach`."""

import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np
from pydantic import ValidationError

from flawmap._arrays import Array
from flawmap._threads import one_blas_thread
from flawmap.errors import ImageError, SettingError
from flawmap.imaging.drawing import viewable
from flawmap.imaging.network import Network
from flawmap.imaging.picture import identity
from flawmap.limits import EXAMPLES, LINE_SPEED
from flawmap.naming import likeness
from flawmap.naming.classifier import held_out_fits
from flawmap.naming.crops import LEAST_SIDE, MOST_SIDE
from flawmap.naming.describing import in_threads, network_weights
from flawmap.naming.lesson import Lesson
from flawmap.naming.namer import Namer
from flawmap.records.learnt import Teaching, looks_afforded, require_speed
from flawmap.records.recipe import Recipe, RecipeLike, resolve
from flawmap.records.rule import kind_name
from flawmap.records.settings import explain
from flawmap.teaching.examples import Example, Examples, find_examples

_THUMBNAIL = 72  # Pixels a side.
_SMALL_CROPS = 0.1  # The quantile of the examples' sides that is the least for a defect's crop.
_ODD_SIDE = 2 * MOST_SIDE


class TeachingWarning(UserWarning):
    """An example was left out, or the teaching is weaker than it could be."""


class _Known(NamedTuple):
    kind: str
    name: str
    row: Array
    thumbnail: Array


def teach(
    examples: Examples,
    *,
    recipe: RecipeLike = None,
    harmless: Iterable[str] = (),
    anew: bool = False,
    model: str | os.PathLike[str] | None = None,
    line_speed: float | None = None,
    progress: Callable[[float], None] = lambda done: None,
) -> Recipe:
    """Add the names of defects to a recipe. Each example that is left out is also a `TeachingWarning`.

    Args:
        examples: For each name: its crops as arrays or paths, or its `Defect`s. Or folders, as the command takes.
        recipe: The recipe to add to. What it was taught before is kept, unless a crop now has another name.
        harmless: The names that hold nothing, besides those that were harmless before.
        anew: Forget what the recipe was taught before.
        model: A folder that `flawmap model` filled. It is not needed if the recipe holds the network.
        line_speed: As for `calibrate`, which sets it instead for a calibrated recipe. A slower line gets more named.
        progress: Called with the share of the work done.
    """
    base = resolve(recipe)
    if line_speed is not None and base.model:
        raise SettingError("a calibrated recipe has its own line speed: give it to calibrate")
    require_speed(speed := LINE_SPEED if line_speed is None else line_speed)
    budget = base.teaching.budget if base.teaching and line_speed is None else looks_afforded(speed, "dinov2-small")
    given = [one for one in find_examples(examples) if one.kind]
    before = {} if anew else _taught_before(base)
    if not (given or before):
        raise SettingError(
            "no labelled examples: put crops in a folder for each name, or a labels.csv in a run's folder"
        )
    EXAMPLES.admit(len(given))
    weights = network_weights(base, model)
    known = _added(before, given, Network(weights), progress)
    EXAMPLES.admit(len(known))
    names = list(dict.fromkeys(one.kind for one in known.values()))
    excused = _harmless(names, harmless, set() if anew else base.harmless)
    lesson = _lesson(known, names, weights)
    counts = np.bincount(lesson.labels).tolist()
    kinds = [{"name": name, "harmless": name in excused, "examples": n} for name, n in zip(names, counts, strict=True)]
    side = np.exp(np.quantile(likeness.traits(lesson.rows)[:, 0], _SMALL_CROPS))
    try:
        teaching = Teaching.of(
            lesson.pack(), kinds=kinds, crop_side=round(np.clip(side, LEAST_SIDE, MOST_SIDE)), budget=budget
        )
    except ValidationError as error:
        raise SettingError(explain(error).partition(": ")[2]) from None
    (taught := base.replace(teaching=teaching)).require_kinds_taught()
    return taught


def _warn(text: str) -> None:
    warnings.warn(text, TeachingWarning, stacklevel=4)


def _taught_before(recipe: Recipe) -> dict[bytes, _Known]:
    if not recipe.teaching:
        return {}
    old, kinds = Namer.of(recipe).lesson, recipe.teaching.kinds
    each = zip(old.identities, old.labels, old.names, old.rows, old.thumbnails, strict=True)
    return {key.tobytes(): _Known(kinds[label].name, name, row, view) for key, label, name, row, view in each}


def _added(
    before: dict[bytes, _Known], given: Sequence[Example], network: Network, progress: Callable[[float], None]
) -> dict[bytes, _Known]:
    """The examples by their pixels, each once."""
    new: dict[bytes, _Known] = {}
    disputed, twice, large = set(), 0, 0
    for done, (example, read) in enumerate(zip(given, in_threads(partial(_read, before, network), given), strict=True)):
        progress(done / len(given))
        if isinstance(read, str):
            _warn(f"left out {example.name}: {read}")
        elif (first := new.setdefault(*read)).kind != example.kind:
            _warn(f"left out {example.name} and {first.name}: one crop has two names, {example.kind} and {first.kind}")
            disputed.add(read[0])
        else:
            twice += first is not read[1]
            large += likeness.traits(first.row[None])[0, 0] > np.log(_ODD_SIDE)
    if twice:
        _warn(f"{twice} of the examples repeat others, and count once")
    if large:
        _warn(
            f"{large} of the examples are over {_ODD_SIDE} pixels long. Give crops of single defects, not whole frames"
        )
    known = {key: one for key, one in (before | new).items() if key not in disputed}
    for kind in {one.kind for one in given} - {one.kind for one in known.values()}:
        raise SettingError(f"none of the examples of {kind} can be used")
    return known


def _read(before: dict[bytes, _Known], network: Network, example: Example) -> tuple[bytes, _Known] | str:
    """Or why it cannot be used."""
    try:
        old = before.get(key := identity(pixels := example.pixels()))
        row = old.row if old else likeness.describe(pixels, network)
    except ImageError as error:
        return error.cause
    if np.nanmin(pixels) == np.nanmax(pixels):
        return "every pixel has the same value"
    return key, _Known(example.kind or "", example.name, row, _thumbnail(pixels))


def _thumbnail(pixels: Array) -> Array:
    view = viewable(pixels)
    size = [max(1, round(side * _THUMBNAIL / max(view.shape[:2]))) for side in view.shape[1::-1]]
    square = np.zeros((_THUMBNAIL, _THUMBNAIL, 3), np.uint8)
    square[: size[1], : size[0]] = np.atleast_3d(cv2.resize(view, size, interpolation=cv2.INTER_AREA))
    return square


def _harmless(names: list[str], given: Iterable[str], before: set[str]) -> set[str]:
    harmless = set(map(kind_name, [given] if isinstance(given, str) else given))
    for name in harmless - set(names):
        raise SettingError(f"'{name}' is to be harmless, but the kinds are {', '.join(names)}")
    if (harmless := harmless | before) >= set(names):
        _warn("every kind is harmless, so only very close likenesses will pass. Teach the real defects too")
    return harmless


@one_blas_thread()
def _lesson(known: dict[bytes, _Known], names: list[str], weights: dict[str, Array]) -> Lesson:
    kinds, sources, rows, thumbnails = zip(*known.values(), strict=True)
    labels, identities = (
        np.array(list(map(names.index, kinds))),
        np.array([np.frombuffer(key, np.uint8) for key in known]),
    )
    held_out = held_out_fits(likeness.features(np.array(rows)), labels)
    return Lesson(np.array(rows), labels, held_out, identities, np.array(thumbnails), list(sources), weights)
