"""The jobs. Each runs in a process of its own, and takes its archive and a function to tell of its progress."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from flawmap._arrays import Array
from flawmap.calibration import calibrate
from flawmap.errors import FlawmapError
from flawmap.imaging.outlines import Outlines
from flawmap.inspection.area import load
from flawmap.naming.crops import crop_boxes, window
from flawmap.records.recipe import Recipe
from flawmap.report import write_calibration_page, write_report, write_teaching_page
from flawmap.report.regrade import StoredRun
from flawmap.station.archive import frames, history, products, review
from flawmap.station.archive.coils import folder_of
from flawmap.station.archive.database import Archive
from flawmap.store.run_folder import RunInfo
from flawmap.teaching import teach

Progress = Callable[[float], None]
_MOST_NAMED = 5000  # Defects that a trial names again, in about two minutes.


def _path(archive: Archive, frame: frames.Frame) -> Path:
    return frames.file_of(archive, frame.id, frame.suffix)


def _mask(frame: frames.Frame) -> Array:
    mask = np.zeros((frame.height, frame.width), bool)
    for miss in frame.misses:
        mask[window(miss.box)] = True
    return mask


def calibrate_product(
    archive: Archive,
    progress: Progress,
    *,
    product: str,
    base: int,
    good: Sequence[int],
    cameras: int,
    name: str,
    **options: Any,
) -> dict[str, Any]:
    """The product's frames with a missed defect are its defective examples."""
    chosen = [frames.frame(archive, number) for number in good]
    defects = [(_path(archive, frame), _mask(frame)) for frame in frames.with_misses(archive, product)]
    images = [_path(archive, frame) for frame in chosen if not frame.misses]
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always")
        made = calibrate(
            images, defects=defects, recipe=products.recipe_of(archive, base), progress=progress, **options
        )
    # The recipe serves every camera, so one camera's pattern must not be taken out of another's pictures.
    if cameras > 1:
        made = made.model_copy(update={"column_pattern": ()})
    version = products.add(archive, product, made, "calibrated", name, [str(note.message) for note in notes])
    write_calibration_page(made, images, products.page_of(archive, version) or Path())
    return {"version": version.id}


def teach_product(
    archive: Archive, progress: Progress, *, product: str, base: int, name: str, **options: Any
) -> dict[str, Any]:
    recipe, examples = products.recipe_of(archive, base), defaultdict[str, list[Path | Array]](list)
    for label, path in review.examples(archive, product):
        examples[label].append(path)
    for frame in frames.with_misses(archive, product):
        for miss in frame.misses:
            examples[miss.label].append(_crop(load(_path(archive, frame)), miss.box, recipe))
    if not examples:
        raise FlawmapError(f"no defect of {product} has a label yet")
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always")
        made = teach(examples, recipe=recipe, progress=progress, **options)
    version = products.add(archive, product, made, "taught", name, [str(note.message) for note in notes])
    write_teaching_page(made, {}, products.page_of(archive, version) or Path())
    return {"version": version.id}


def _crop(pixels: Array, box: tuple[int, int, int, int], recipe: Recipe) -> Array:
    x0, y0, x1, y1 = box
    outline = Outlines.of([[(x0, y0), (x1, y0), (x1, y1), (x0, y1)]])
    return pixels[window(crop_boxes(np.array([box]), outline, pixels.shape, recipe)[0])]


def try_version(archive: Archive, progress: Progress, *, version: int, coils: int) -> dict[str, Any]:
    """Grade the product's latest coils by it. Nothing is changed."""
    recipe, product = products.recipe_of(archive, version), products.version(archive, version).product
    latest = [
        one
        for one in history.search(archive, history.Search(product=product, limit=coils)).items
        if not (one.open or one.expired)
    ]
    changes, unknown, tried, named = [], [], 0, 0
    for tried, coil in enumerate(latest, 1):
        info = RunInfo.of(folder := folder_of(archive, coil.id))
        names = {"coil": coil.id, "coil_id": coil.coil_id, "recorded": coil.verdict, "decision": coil.decision}
        renamed = bool(recipe.teaching) and recipe.teaching != info.recipe.teaching
        try:
            graded = StoredRun.by(folder, info, recipe, renamed=renamed).coil
            changes += [names | {"verdict": graded.verdict, "reason": graded.reason}] * (graded.verdict != coil.verdict)
        except FlawmapError as error:
            unknown.append(names | {"reason": str(error).removeprefix(str(folder)).lstrip(": ")})
        named += coil.defects * renamed
        progress(max(tried / len(latest), min(named / _MOST_NAMED, 1)))
        if named > _MOST_NAMED:
            break
    return {"tried_version": version, "coils": tried, "changes": changes, "unknown": unknown}


def draw_page(archive: Archive, progress: Progress, *, coil: int) -> dict[str, Any]:
    write_report(folder_of(archive, coil))
    return {}
