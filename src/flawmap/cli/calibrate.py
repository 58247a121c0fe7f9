"""`flawmap calibrate`."""

import warnings
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from flawmap.cli import options
from flawmap.cli.console import progress_bar, say
from flawmap.errors import SettingError


def calibrate(
    good: Annotated[list[Path], Argument(metavar="GOOD...", help="Files and folders of good images.")],
    out: Annotated[Path, Option("--out", "-o", metavar="FILE", help="The recipe to write.")],
    false_alarm_rate: Annotated[float, Option(help="The share of good images that may be flagged.")] = 0.05,
    recipe: Annotated[Path | None, Option(metavar="FILE", help="Keep this recipe's settings and rules.")] = None,
    min_area: options.MinArea = None,
    polarity: options.Polarity = None,
    roi: options.Roi = None,
    workers: options.WorkerCount = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the file if it exists.")] = False,
) -> None:
    """Make a recipe from good images of one product."""
    from flawmap import calibration
    from flawmap.batch.executors import quiet_opencv, start_workers
    from flawmap.io.files import find_images
    from flawmap.records.recipe import resolve

    quiet_opencv()
    base = resolve(recipe, min_area=min_area, polarity=polarity, roi=options.box_or_path(roi))
    images = find_images(good).images
    if out.exists() and (out.is_dir() or not overwrite or any(out.samefile(image) for image in images)):
        raise SettingError(f"{out} exists: choose another file, or add --overwrite to replace a recipe")
    out.parent.mkdir(parents=True, exist_ok=True)
    with (
        start_workers(workers, len(images)) as pool,
        progress_bar("Calibrating", 1) as show,
        warnings.catch_warnings(record=True) as notes,
    ):
        warnings.simplefilter("always", calibration.CalibrationWarning)
        made = calibration.calibrate(images, false_alarm_rate, recipe=base, workers=pool, progress=show)
    made.save(out)
    for note in notes:
        say(str(note.message), error=True)
    if summary := made.calibration:
        say(
            f"From {summary.images} images: threshold {made.threshold}, "
            f"false alarms at most {summary.false_alarm_rate:.1%}"
        )
    say(f"Recipe: {out}")
