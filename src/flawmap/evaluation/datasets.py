"""Labelled sets on disk. Everything that is missing or mismatched is named before any work starts."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from flawmap._arrays import Array
from flawmap.decoding.images import read_image, read_mask, stated_size
from flawmap.errors import ImageError, SettingError
from flawmap.imaging.picture import as_pixels
from flawmap.sources.files import by_name, find_images


class Sample(NamedTuple):
    """One labelled image. `name` is its path within the set, with no suffix. A clean one may have no mask."""

    name: str
    group: str
    image: Path
    mask: Path | None
    score_map: Path | None = None

    def truth(self, shape: tuple[int, ...]) -> Array:
        truth = read_mask(self.mask) if self.mask else np.zeros(shape, bool)
        if truth.shape != shape:
            raise SettingError(f"{self.mask} is {_size(truth.shape[::-1])}, but its image is {_size(shape[::-1])}")
        return truth


def find_samples(folder: Path, only: Sequence[str] = (), maps: Path | None = None) -> list[Sample]:
    """`images/` with `masks/`, or MVTec AD's `test/` with `ground_truth/`."""
    mvtec = not (folder / "images").is_dir()
    images, masks = (folder / "test", folder / "ground_truth") if mvtec else (folder / "images", folder / "masks")
    if not images.is_dir():
        raise SettingError(f"{folder} needs images/ and masks/, or test/ and ground_truth/")
    mask_files, map_files = by_name(masks), by_name(maps) if maps else {}
    samples, problems = [], []
    for path in find_images([images]).images:
        name = path.relative_to(images).with_suffix("").as_posix()
        if only and not name.startswith(tuple(only)):
            continue
        group = name.partition("/")[0] if "/" in name else re.sub(r"[\W\d_].*", "", name)
        try:
            mask = None if mvtec and group == "good" else _partner(path, name, mask_files, "mask")
            samples.append(Sample(name, group, path, mask, maps and _partner(path, name, map_files, "score map")))
        except SettingError as error:
            problems.append(str(error))
    if problems:
        raise SettingError("; ".join(problems[:5]) + (f"; and {len(problems) - 5} more" if problems[5:] else ""))
    if not samples:
        raise SettingError(f"no images in {images}" + (f" start with {', '.join(only)}" if only else ""))
    # Letters at the start of names are classes only if the names really do fall into a few groups.
    groups = {sample.group for sample in samples}
    classed = mvtec or ("" not in groups and len(groups) <= min(20, len(samples) / 2))
    return samples if classed else [sample._replace(group="") for sample in samples]


def _partner(image: Path, name: str, files: dict[str, list[Path]], kind: str) -> Path:
    found = files.get(name) or files.get(f"{name}_mask", [])
    if len(found) != 1:
        raise SettingError(f"{image} has {f'{len(found)} files as its' if found else 'no'} {kind}")
    if kind == "mask":
        # Headers first; the files are decoded only to settle a doubt, such as a turn by an EXIF tag.
        sizes = [stated_size(path) for path in (image, found[0])]
        if None in sizes or sizes[0] != sizes[1]:
            try:
                Sample(name, "", image, found[0]).truth(read_image(image).shape[:2])
            except ImageError as error:
                raise SettingError(str(error)) from None
    return found[0]


def read_score_map(path: Path) -> Array:
    try:
        values = np.squeeze(np.load(path, allow_pickle=False)) if path.suffix.lower() == ".npy" else read_image(path)
        values = as_pixels(values)
    except (ValueError, EOFError) as error:
        raise SettingError(f"{path}: not a score map: {error}") from None
    if values.ndim != 2 or not np.isfinite(values).all():
        raise SettingError(f"{path}: a score map must have one finite number for each pixel, not colours or NaN")
    return values.astype(np.float32)


def _size(sides: tuple[int, ...]) -> str:
    return " x ".join(map(str, sides))
