"""The page that shows what a calibration proved."""

from pathlib import Path

import numpy as np

from flawmap._arrays import Array
from flawmap.calibration.sources import Images, good_items
from flawmap.errors import SettingError
from flawmap.imaging.drawing import crop_around, overlay
from flawmap.imaging.run_lengths import RunLengths
from flawmap.records.recipe import Recipe
from flawmap.records.settings import Box
from flawmap.report.rendering import inline, render, require_ours

_SIDE, _SURROUNDINGS = 260, 48  # Pixels: of a picture on the page, and of the image around its worst place.


def write_calibration_page(recipe: Recipe, images: Images, path: Path) -> Path:
    """Write one self-contained page. `images` are the good images, as they were given to `calibrate`."""
    if not (recipe.calibration and recipe.model):
        raise SettingError("this recipe has no proof: make it with calibrate")
    require_ours(path)
    items = good_items(images)
    suspects = [(one, _picture(items[one.number].pixels(), one.box)) for one in recipe.calibration.suspects]
    values = {"summary": recipe.calibration, "model": recipe.model, "suspects": suspects}
    return render(path, "calibration.html", name=path.stem, **values)


def _picture(pixels: Array, box: Box) -> str:
    x0, y0, x1, y1 = box
    place = np.zeros(pixels.shape[:2], bool)
    place[y0:y1, x0:x1] = True
    wider = x0 - _SURROUNDINGS, y0 - _SURROUNDINGS, x1 + _SURROUNDINGS, y1 + _SURROUNDINGS
    return inline(crop_around(overlay(pixels, RunLengths.of(place)), wider, _SIDE))
