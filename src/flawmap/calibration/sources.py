"""The images of a calibration, and what a worker does with each."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from flawmap import detectors
from flawmap._arrays import Array, Window
from flawmap._threads import one_blas_thread
from flawmap.decoding.images import read_mask
from flawmap.errors import ImageError, SettingError
from flawmap.imaging.columns import column_profile
from flawmap.imaging.usability import Traits, traits
from flawmap.inspection.area import Area, NotInspectableError, Source, area_to_inspect
from flawmap.records.recipe import Recipe
from flawmap.records.settings import Box
from flawmap.sources.files import by_name, find_images
from flawmap.sources.frames import Job, pixels_of, plan

Images = Iterable[Source] | str | os.PathLike[str]
Defects = Iterable[tuple[Source, Source | None] | Source]


class Item(NamedTuple):
    """One image. `number` counts from 0 in the order given."""

    number: int
    name: str
    source: Job | Array
    mask: Source | None = None

    def pixels(self) -> Array:
        return pixels_of(self.source)


def good_items(images: Images) -> list[Item]:
    sources: list[Job | Array] = []
    for image in [images] if isinstance(images, str | os.PathLike) else images:
        is_path = isinstance(image, str | os.PathLike)
        sources += plan(find_images([Path(image)]).images) if is_path else [np.asanyarray(image)]  # type: ignore[arg-type]
    return [
        Item(n, source.name if isinstance(source, Job) else f"image {n}", source) for n, source in enumerate(sources)
    ]


def defective_items(defects: Defects | str | os.PathLike[str]) -> list[Item]:
    items: list[Item] = []
    for entry in [defects] if isinstance(defects, str | os.PathLike) else defects:
        image, mask = entry if isinstance(entry, tuple | list) and len(entry) == 2 else (entry, None)
        folder = Path(image) if isinstance(image, str | os.PathLike) and Path(image).is_dir() else None
        for source, own_mask in _with_masks(folder) if folder else [(image, mask)]:
            for item in good_items([source]):
                name = item.name if isinstance(item.source, Job) else f"defective image {len(items)}"
                items.append(Item(len(items), name, item.source, own_mask))
    return items


def _with_masks(folder: Path) -> list[tuple[Path, Path | None]]:
    """A mask has its image's name and lies in `masks/`, or has `_mask` added to the name."""
    files = by_name(folder)
    own = {name.removeprefix("images/"): paths for name, paths in files.items() if not name.startswith("masks/")}
    pairs = []
    for name, paths in own.items():
        if not (name.endswith("_mask") and name.removesuffix("_mask") in own):
            masks = files.get(f"masks/{name}") or files.get(f"masks/{name}_mask") or own.get(f"{name}_mask")
            pairs += [(path, masks[0] if masks else None) for path in paths]
    if not pairs:
        raise SettingError(f"no defective images in {folder}")
    return pairs


class Seen(NamedTuple):
    """A surveyed image. `window` is the part of it that was inspected."""

    item: Item
    survey: "detectors.Survey"
    traits: Traits
    window: Window

    def box(self, tokens: Array) -> Box:
        """The pixels around a mask of the survey's tokens."""
        (y0, y1), (x0, x1) = (
            span.start + (span.stop - span.start) * np.array([marked.min(), marked.max() + 1]) // count
            for span, marked, count in zip(self.window, np.nonzero(tokens), tokens.shape, strict=True)
        )
        return int(x0), int(y0), int(x1), int(y1)


@dataclass(frozen=True)
class Bench:
    """Its methods run on workers. Where an image cannot be used, they answer with the reason."""

    recipe: Recipe
    learner: "detectors.Learner"

    def area(self, item: Item) -> Area | str:
        try:
            return area_to_inspect(item.pixels(), self.recipe)
        except ImageError as error:
            return error.cause
        except NotInspectableError as error:
            return str(error)

    def frame_again(self, item: Item) -> Area:
        if isinstance(part := self.area(item), str):
            raise ImageError(f"it changed during calibration: {part}", item.name)
        return part

    def glance(self, item: Item) -> tuple[Array, "detectors.Glance"] | str:
        """The brightness of each column against its neighbours', and what the learner chooses its scale by."""
        if isinstance(part := self.area(item), str):
            return part
        profile = np.full(part.image_width, np.nan)
        profile[part.window[1]] = column_profile(part.picture)
        return profile, self.learner.glance(part.picture)

    @one_blas_thread()
    def survey(self, item: Item) -> tuple["detectors.Survey", Traits, Window] | str:
        if isinstance(part := self.area(item), str):
            return part
        mask = None if item.mask is None else _mask(item, part)
        if mask is not None and not mask.any():
            return "its mask marks nothing within the inspected area"
        numbers = None if mask is None else mask.view(np.uint8)
        return self.learner.survey(part.picture, numbers), traits(part.picture, part.product_share), part.window

    @one_blas_thread()
    def rehearse(self, job: tuple[Item, int]) -> "detectors.Survey":
        return self.learner.rehearse(self.frame_again(job[0]).picture, job[1])

    @one_blas_thread()
    def vary(self, job: tuple[Item, Item, int]) -> "detectors.Survey":
        """From a defective image with a mask, a good one, and the variant's number."""
        part, host = self.frame_again(job[0]), self.frame_again(job[1])
        return self.learner.vary(part.picture, _mask(job[0], part), host.picture, job[2])


def _mask(item: Item, part: Area) -> Array:
    mask = read_mask(item.mask) if isinstance(item.mask, str | os.PathLike) else np.asarray(item.mask) != 0
    mask, shape = np.asarray(mask.any(axis=2) if mask.ndim == 3 else mask), item.pixels().shape[:2]
    if mask.shape != shape:
        sizes = [" x ".join(map(str, sides[::-1])) for sides in (mask.shape, shape)]
        raise SettingError(f"{item.name} is {sizes[1]}, but its mask is {sizes[0]}")
    return mask[part.window] & part.picture.valid
