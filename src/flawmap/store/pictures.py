"""The pictures that are stored of one inspected image, and which of them a page shows."""

import io
import math
from pathlib import Path

import numpy as np
from PIL import Image

from flawmap._arrays import Array
from flawmap._files import write_whole
from flawmap.decoding.images import encode_image, exact_suffix
from flawmap.imaging.drawing import NOT_INSPECTED, heat_picture, thumbnail, viewable
from flawmap.naming.crops import window
from flawmap.records.result import Result
from flawmap.sources.files import RUN_OUTPUT
from flawmap.store.records import Record

_LONGEST_JPEG = 65_500
_SMALL_SIDE, _HEAT_SIDE, _VIEW_SIDE = 320, 2048, 8192
_CALM_HEAT = 250_000  # Pixels in the heat map of an image with no defects. Most images are such, so it must be cheap.


def make_picture_folders(folder: Path) -> None:
    for name in ("masks", "overlays", "pictures", "crops"):
        (folder / name).mkdir(parents=True, exist_ok=True)


def store_pictures(result: Result, heat_scale: float, folder: Path, slug: str) -> dict[str, str | None]:
    """Gives the record's fields that name them."""
    names: dict[str, str | None] = {"pictures": f"pictures/{slug}", "crops": None}
    names["left_out"] = _store_page_pictures(result, heat_scale, folder, f"pictures/{slug}")
    names["mask"] = _store(folder, f"masks/{slug}.png", result.mask)
    names["overlay"] = _store(folder, f"overlays/{slug}.jpg", thumbnail(result.overlay(), _LONGEST_JPEG))
    if result.defects:
        names["crops"] = _store(folder, f"crops/{slug}{exact_suffix(result.image)}", _only_crops(result))
    return names


def _store(folder: Path, name: str, pixels: Array) -> str:
    write_whole(folder / name, encode_image(pixels, Path(name).suffix))
    return name


def _store_page_pictures(result: Result, heat_scale: float, folder: Path, stem: str) -> str | None:
    """Gives the name of the shading, if anything was left out."""
    shape, view = result.mask.shape, viewable(result.image)
    left_out = None if result.inspected.all() else f"{stem}.left-out.png"
    if left_out:
        write_whole(folder / left_out, _shading(~result.inspected))
    # With nothing drawn on it, the overlay serves as the full view, and `view` is the small one.
    drawn_on = bool(result.defects or left_out)
    _store(folder, f"{stem}.view.jpg", thumbnail(view, _VIEW_SIDE if drawn_on else _SMALL_SIDE))
    if drawn_on and max(shape) > _SMALL_SIDE:
        _store(folder, f"{stem}.small.jpg", thumbnail(view, _SMALL_SIDE))
    calm_side = min(_HEAT_SIDE, math.isqrt(_CALM_HEAT * max(shape) // min(shape)))
    heat = thumbnail(result.score_map, _HEAT_SIDE if result.defects else calm_side)
    _store(folder, f"{stem}.heat.jpg", heat_picture(heat, heat_scale))
    return left_out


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


def _only_crops(result: Result) -> Array:
    """One file for all: the image without loss, blank but for its defects' crops."""
    pixels = np.zeros_like(result.image)
    for defect in result.defects:
        assert defect.crop_box
        pixels[window(defect.crop_box)] = defect.crop
    return pixels


def _shading(mask: Array) -> bytes:
    """A PNG to lay over a picture: half transparent blue on the mask, and clear elsewhere."""
    picture = Image.fromarray((thumbnail(mask.view(np.uint8) * np.uint8(255), _HEAT_SIDE) > 0).view(np.uint8))
    picture.putpalette([0, 0, 0, 0, *NOT_INSPECTED, 128], "RGBA")
    picture.save(file := io.BytesIO(), "PNG", compress_level=1)
    return file.getvalue()
