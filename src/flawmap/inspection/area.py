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
from flawmap.imaging.detail import why_no_detail
from flawmap.imaging.picture import Picture, as_pixels, finite_pixels, make_picture
from flawmap.imaging.product import RIGHT, TOP, Edge, Product, find_product
from flawmap.imaging.selvedge import is_woven, without_selvedge
from flawmap.imaging.usability import (
    PARTLY_SATURATED,
    saturated_share,
    traits,
    why_incomplete,
    why_unlike,
    why_unusable,
)
from flawmap.records.recipe import Recipe

Source = str | os.PathLike[str] | ArrayLike


class NotInspectableError(Exception):
    """The image is well formed, but it does not show a surface to judge. The message says why."""


@dataclass(frozen=True, eq=False)
class Area:
    """The part of an image to inspect: its pixels, where they lie, and the share that is not margin.

    Attributes:
        sides: The x of the product's left and right edges, in the whole image, for each of the image's rows.
        edges: Those edges that were seen, in the whole image.
        fault: Why finding nothing in it would prove nothing.
    """

    picture: Picture
    window: Window
    product_share: float
    sides: Array
    edges: tuple[Edge, ...]
    image_width: int
    fault: str | None

    @property
    def corner(self) -> tuple[int, int]:
        """The x and y of its first pixel."""
        return self.window[1].start, self.window[0].start


def load(image: Source) -> Array:
    return as_pixels(read_image(image) if isinstance(image, str | os.PathLike) else image)


def area_to_inspect(pixels: Array, recipe: Recipe, roi: Array | None = None, *, endless: bool = False) -> Area:
    """Cut checked pixels down to the region of interest and the product, or raise `NotInspectableError`."""
    finite = finite_pixels(pixels)
    valid = finite
    for region in (roi, region_of_interest(recipe, valid.shape)):
        if region is not None:
            if region.shape != valid.shape:
                sizes = [" x ".join(map(str, array.shape[::-1])) for array in (region, valid)]
                raise ImageError(f"the region of interest is {sizes[0]}, but the image is {sizes[1]}")
            valid = valid & region
    if not valid.any():
        raise NotInspectableError(
            "nothing to inspect: every pixel is transparent, NaN or outside the region of interest"
        )
    window = _bounds(valid)
    picture, share = make_picture(pixels[window], valid[window]), 1.0
    absolute, fault = detectors.for_recipe(recipe).absolute, None
    product = find_product(picture, recipe.edge_allowance, endless=endless) if absolute else None
    edges = tuple(_in_image(edge, window, valid.shape) for edge in product.edges) if product else ()
    sides = _sides(pixels, finite, window, product, edges, absolute=absolute)
    if absolute and not endless:
        fault = why_incomplete(picture) or _why_cut_off(product)
    if product:
        inside = np.logical_and(product.inside, picture.valid, out=product.inside)
        if not (share := np.count_nonzero(inside) / np.count_nonzero(picture.valid)):
            raise NotInspectableError("nothing to inspect: the frame shows only margin")
        inner = _bounds(inside)
        picture = _without_selvedges(replace(picture, valid=inside), product, inner).crop(inner)
        rows, columns = (slice(o.start + i.start, o.start + i.stop) for o, i in zip(window, inner, strict=True))
        window = rows, columns
    if why := why_unusable(picture):
        raise NotInspectableError(why)
    if len(recipe.column_pattern) == pixels.shape[1]:
        picture = without_pattern(picture, np.array(recipe.column_pattern[window[1]], np.float32))
    return Area(picture, window, share, sides, edges, pixels.shape[1], fault)


def _in_image(edge: Edge, window: Window, shape: tuple[int, ...]) -> Edge:
    """An edge found within a window. Beyond the window's ends it is taken to run on straight and sound."""
    along, across = window if edge.side < TOP else window[::-1]
    length, breadth = shape if edge.side < TOP else shape[::-1]
    shift, ends = breadth - across.stop if edge.side % 2 else across.start, (along.start, length - along.stop)
    course = np.pad(edge.course, ends, "edge") + shift
    return edge._replace(reach=course + np.pad(edge.reach - edge.course, ends), course=course)


def _sides(
    pixels: Array, finite: Array, window: Window, product: Product | None, edges: tuple[Edge, ...], *, absolute: bool
) -> Array:
    """A region of interest may lie inside the product. Positions still count from the product's own edges."""
    whole, columns = _bounds(finite), window[1]
    sides = np.tile([whole[1].start, whole[1].stop], (len(pixels), 1))
    if absolute and columns != whole[1]:
        outer = find_product(make_picture(pixels[whole], finite[whole]))
        edges = (*(_in_image(edge, whole, finite.shape) for edge in outer.edges), *edges) if outer else edges
        window, product = (window, product) if product or not outer else (whole, outer)
    if product and not product.edges:
        first, last = product.inside.argmax(axis=1), product.inside[:, ::-1].argmax(axis=1)
        sides[window[0]] = np.column_stack([window[1].start + first, window[1].stop - last])
    for edge in (edge for edge in edges if edge.side < TOP):
        sides[:, edge.side] = pixels.shape[1] - edge.course if edge.side == RIGHT else edge.course
    return sides


def _why_cut_off(product: Product | None) -> str | None:
    """A lamp that fails, or a transfer that stops, leaves one margin whose edge lies exactly along a row."""
    across = [edge for edge in product.edges if edge.side >= TOP] if product else []
    if len(across) == 1 and np.ptp(across[0].reach) <= 2:
        return f"incomplete: {across[0].reach.max()} of its rows show nothing. If they never do, leave them out by roi"
    return None


def _without_selvedges(picture: Picture, product: Product, inner: Window) -> Picture:
    upright = [edge for edge in product.edges if edge.side < TOP]
    for edge in upright if upright and is_woven(picture.crop(inner)) else ():
        picture = without_selvedge(picture, edge.course, right=edge.side == RIGHT)
    return picture


def why_not_to_trust(area: Area, recipe: Recipe, found: Detection) -> tuple[str | None, str | None]:
    """Why a frame that could be analysed still counts as not inspected; and why it cannot pass, at the least."""
    if recipe.limits and (unlike := why_unlike(traits(area.picture, area.product_share), recipe.limits)):
        return unlike, unlike
    if (share := saturated_share(area.picture)) > PARTLY_SATURATED:
        return None, f"saturated: {share:.0%} of the pixels are at full scale"
    # A calibrated recipe knows how much detail its product has.
    blind = None if recipe.limits or not detectors.for_recipe(recipe).absolute else why_no_detail(area.picture)
    return None, area.fault or blind or found.doubt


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
    """Refuse a recipe whose files cannot be read, or whose rules cannot fire, before any work is done."""
    check_roi(recipe)
    recipe.require_kinds_taught()
    for linked in recipe.files:
        linked.data()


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
