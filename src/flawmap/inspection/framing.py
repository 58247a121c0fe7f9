"""Decide which part of an image to inspect, and whether it can be inspected."""

import os
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike

from flawmap import detectors
from flawmap._arrays import Array, Window
from flawmap.decoding.images import read_image, read_mask
from flawmap.detectors.detection import Detection
from flawmap.errors import ImageError, SettingError
from flawmap.imaging.columns import without_pattern
from flawmap.imaging.picture import Picture, as_pixels, finite_pixels, make_picture
from flawmap.imaging.product import BLOCK, GUARD, find_product
from flawmap.imaging.usability import PARTLY_SATURATED, saturated_share, traits, why_unlike, why_unusable
from flawmap.records.recipe import Recipe

Source = str | os.PathLike[str] | ArrayLike


class NotInspectableError(Exception):
    """The image is well formed, but it does not show a surface to judge. The message says why."""


@dataclass(frozen=True, eq=False)
class Frame:
    """The part of an image to inspect: its pixels, where they lie, and the share that is not margin.

    `edges` has the x of the product's left and right edges, in the whole image, for each row of the part.
    """

    picture: Picture
    window: Window
    product_share: float
    edges: Array
    image_width: int


def load(image: Source) -> Array:
    return as_pixels(read_image(image) if isinstance(image, str | os.PathLike) else image)


def frame(pixels: Array, recipe: Recipe, roi: Array | None = None, *, endless: bool = False) -> Frame:
    """Cut checked pixels down to the region of interest and the product, or raise `NotInspectableError`."""
    valid = finite_pixels(pixels)
    for region in (roi, region_of_interest(recipe, valid.shape)):
        if region is not None:
            if region.shape != valid.shape:
                sizes = [" x ".join(map(str, array.shape[::-1])) for array in (region, valid)]
                raise ImageError(f"the region of interest is {sizes[0]}, but the image is {sizes[1]}")
            valid &= region
    if not valid.any():
        raise NotInspectableError(
            "nothing to inspect: every pixel is transparent, NaN or outside the region of interest"
        )
    window = _bounds(valid)
    picture, share = make_picture(pixels[window], valid[window]), 1.0
    edges = np.tile([window[1].start, window[1].stop], (len(picture.grey), 1))
    if detectors.for_recipe(recipe).absolute and (product := find_product(picture.grey, endless=endless)) is not None:
        widths = np.column_stack([product.argmax(axis=1), product[:, ::-1].argmax(axis=1)])
        edges += np.maximum(widths - GUARD * BLOCK, 0) * [1, -1]
        product &= picture.valid
        if share := np.count_nonzero(product) / np.count_nonzero(picture.valid):
            inner = _bounds(product)
            picture = replace(picture, valid=product).crop(inner)
            rows, columns = (slice(o.start + i.start, o.start + i.stop) for o, i in zip(window, inner, strict=True))
            window, edges = (rows, columns), edges[inner[0]]
    if not share:
        raise NotInspectableError("nothing to inspect: the frame shows only margin")
    if why := why_unusable(picture):
        raise NotInspectableError(why)
    if len(recipe.column_pattern) == pixels.shape[1]:
        picture = without_pattern(picture, np.array(recipe.column_pattern[window[1]], np.float32))
    return Frame(picture, window, share, edges, pixels.shape[1])


def why_not_to_trust(part: Frame, recipe: Recipe, found: Detection, *, clean: bool) -> str | None:
    """Why a frame that could be analysed must still count as not inspected."""
    if clean and (share := saturated_share(part.picture)) > PARTLY_SATURATED:
        return f"saturated: {share:.0%} of the pixels are at full scale"
    unlike = why_unlike(traits(part.picture, part.product_share), recipe.limits) if recipe.limits else None
    return unlike or (found.doubt if clean else None)


def region_of_interest(recipe: Recipe, shape: tuple[int, ...]) -> Array | None:
    if recipe.roi is None:
        return None
    if isinstance(recipe.roi, str):
        return check_roi(recipe)
    x0, y0, x1, y1 = recipe.roi
    region = np.zeros(shape, bool)
    region[y0:y1, x0:x1] = True
    return region


def check_files(recipe: Recipe) -> None:
    """Refuse a recipe whose mask or model cannot be read, before any work is done."""
    check_roi(recipe)
    if recipe.model:
        recipe.model.data()


def check_roi(recipe: Recipe) -> Array | None:
    """The recipe's mask, if it names one. One that cannot be read is the call's fault, not an image's."""
    if not isinstance(recipe.roi, str):
        return None
    try:
        return _read_once(recipe.roi, Path(recipe.roi).stat().st_mtime_ns)
    except OSError as error:
        raise SettingError(f"roi: {recipe.roi}: {error.strerror}") from None
    except ImageError as error:
        raise SettingError(f"roi: {error}") from None


@lru_cache(maxsize=2)
def _read_once(path: str, modified: int) -> Array:
    return read_mask(path)


def _bounds(mask: Array) -> Window:
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    return np.s_[top : top + height, left : left + width]
