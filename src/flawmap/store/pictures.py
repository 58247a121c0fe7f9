"""The pictures that are stored of one inspected image, and which of them a page shows."""

import io
import math
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image

from flawmap._arrays import Array
from flawmap._files import write_whole
from flawmap._heap import make_room
from flawmap.decoding.images import encode_image, exact_suffix
from flawmap.imaging.drawing import HEAT_SIDE, NOT_INSPECTED, heat_picture, overlay, thumbnail, viewable
from flawmap.imaging.run_lengths import RunLengths
from flawmap.inspection.judging import Summary
from flawmap.naming.crops import window
from flawmap.sources.files import RUN_OUTPUT
from flawmap.store.records import Record

_LONGEST_JPEG = 65_500
_SMALL_SIDE, _VIEW_SIDE = 320, 8192
_CALM_HEAT = 250_000  # Pixels in the heat map of an image with no defects. Most images are such, so it must be cheap.


def make_picture_folders(folder: Path) -> None:
    for name in ("masks", "overlays", "pictures", "crops"):
        (folder / name).mkdir(parents=True, exist_ok=True)


def store_pictures(found: Summary, heat_scale: float, folder: Path, slug: str) -> dict[str, str | float | None]:
    """Gives the record's fields that name them, and the share inspected."""
    make_room(found.image.size)
    view, stem, defects = viewable(found.image), f"pictures/{slug}", found.outcome.defects
    shape, outlined = view.shape[:2], f"overlays/{slug}.jpg"
    _store(folder, outlined, thumbnail(overlay(view, found.marked, found.inspected, bgr=True), _LONGEST_JPEG), bgr=True)
    share, left_out = _store_shading(found.inspected, folder, stem)
    # With nothing drawn on it, the overlay serves as the full view, and `view` is the small one.
    drawn_on = bool(defects or left_out)
    _store(folder, f"{stem}.view.jpg", thumbnail(view, _VIEW_SIDE if drawn_on else _SMALL_SIDE))
    if drawn_on and max(shape) > _SMALL_SIDE:
        _store(folder, f"{stem}.small.jpg", thumbnail(view, _SMALL_SIDE))
    calm_side = math.isqrt(_CALM_HEAT * max(shape) // min(shape))
    _store(
        folder,
        f"{stem}.heat.jpg",
        heat_picture(found.heat if defects else thumbnail(found.heat, calm_side), heat_scale),
    )
    names = {"pictures": stem, "left_out": left_out, "crops": None, "mask": f"masks/{slug}.png"}
    write_whole(folder / f"masks/{slug}.png", encode_image(found.marked.mask(), ".png") if defects else _blank(shape))
    if defects:
        names["crops"] = _store(folder, f"crops/{slug}{exact_suffix(found.image)}", _only_crops(found))
    return {**names, "overlay": outlined, "inspected_share": share}


def _store(folder: Path, name: str, pixels: Array, *, bgr: bool = False) -> str:
    make_room(pixels.size)
    write_whole(folder / name, encode_image(pixels, Path(name).suffix, bgr=bgr))
    return name


@lru_cache(maxsize=4)
def _blank(shape: tuple[int, ...]) -> bytes:
    """The mask of most images."""
    return encode_image(np.zeros(shape, np.uint8), ".png")


def _store_shading(inspected: RunLengths, folder: Path, stem: str) -> tuple[float, str | None]:
    """Gives the share that was inspected, and the name of the shading if anything was left out."""
    mask = inspected.mask()
    if (share := np.count_nonzero(mask) / mask.size) == 1:
        return 1.0, None
    write_whole(folder / (name := f"{stem}.left-out.png"), _shading(np.invert(mask, out=mask)))
    return round(share, 4), name


def page_pictures(record: Record) -> dict[str, str]:
    """The paths of those that a record, as it was stored, has of `small`, `view`, `heat` and `left_out`."""
    own, drawn_on = f"{record.pictures}.view.jpg", record.defects or record.left_out
    large = max(record.width or 0, record.height or 0) > _SMALL_SIDE
    paths = {
        "small": f"{record.pictures}.small.jpg" if drawn_on and large else own,
        "view": own if drawn_on else record.overlay,
        "heat": f"{record.pictures}.heat.jpg",
        "left_out": record.left_out,
    }
    # A path goes into a URL, so only the names that flawmap gives are let through.
    return {name: path for name, path in paths.items() if path and RUN_OUTPUT.fullmatch(path)}


def _only_crops(found: Summary) -> Array:
    """One file for all: the image without loss, blank but for its defects' crops."""
    pixels = np.zeros_like(found.image)
    for defect in found.outcome.defects:
        assert defect.crop_box
        pixels[window(defect.crop_box)] = defect.crop
    return pixels


def _shading(mask: Array) -> bytes:
    """A PNG to lay over a picture: half transparent blue on the mask, and clear elsewhere."""
    picture = Image.fromarray((thumbnail(mask.view(np.uint8) * np.uint8(255), HEAT_SIDE) > 0).view(np.uint8))
    picture.putpalette([0, 0, 0, 0, *NOT_INSPECTED, 128], "RGBA")
    picture.save(file := io.BytesIO(), "PNG", compress_level=1)
    return file.getvalue()
