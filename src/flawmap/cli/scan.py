"""`flawmap scan`."""

import shlex
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from flawmap.cli import options
from flawmap.cli.console import announce_compiling, say, tracked
from flawmap.errors import SettingError

if TYPE_CHECKING:
    from flawmap.records.recipe import Recipe
    from flawmap.sources.watch import Watcher
    from flawmap.store.records import Record
    from flawmap.store.run_folder import Mode


def scan(
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Image files and folders.")],
    out: options.Out,
    recipe: options.RecipeFile = None,
    method: options.Method = None,
    threshold: options.Threshold = None,
    min_area: options.MinArea = None,
    polarity: options.Polarity = None,
    roi: options.Roi = None,
    superpixels: Annotated[int | None, Option(help="DLMD: K, the number of superpixels.")] = None,
    alpha: Annotated[float | None, Option(help="DLMD: weight of the background's smoothness.")] = None,
    beta: Annotated[float | None, Option(help="DLMD: weight of the defects' sparsity.")] = None,
    mu: Annotated[float | None, Option(help="DLMD: the solver's first penalty.")] = None,
    rho: Annotated[float | None, Option(help="DLMD: the penalty's growth each round.")] = None,
    tolerance: Annotated[float | None, Option(help="DLMD: the residual at which to stop.")] = None,
    workers: options.WorkerCount = None,
    scheduler: options.Scheduler = None,
    overwrite: options.Overwrite = False,
    resume: options.Resume = False,
    watch: options.Watch = False,
    patience: options.Patience = 30,
    silence: options.Silence = 60,
    fail_on_defect: options.FailOnDefect = False,
) -> int:
    """Inspect images and folders; write a mask, an overlay and a record for each image."""
    from flawmap.records.recipe import resolve

    chosen = resolve(
        recipe, method=method, threshold=threshold, min_area=min_area, polarity=polarity, roi=options.box_or_path(roi)
    ).replace(superpixels=superpixels, alpha=alpha, beta=beta, mu=mu, rho=rho, tolerance=tolerance)
    watcher = make_watcher(out, patience, silence) if watch else None
    verdicts = run_scan(paths, out, chosen, scheduler or workers, options.mode(overwrite, resume), watcher)
    return options.exit_status(verdicts, fail_on_defect)


def make_watcher(out: Path, patience: float, silence: float) -> "Watcher":
    from flawmap.sources.watch import Watcher
    from flawmap.store.run_folder import log_event

    def alert(message: str) -> None:
        say(message, error=True)
        log_event(out, message)

    return Watcher(patience, silence, alert)


def list_inputs(paths: list[Path], *, may_be_empty: bool = False) -> list[Path]:
    from flawmap.runs.executors import quiet_opencv
    from flawmap.sources.files import find_images

    quiet_opencv()
    listing = find_images(paths)
    if not listing.images and not may_be_empty:
        raise SettingError(f"no image files in {', '.join(map(str, paths))}")
    if listing.others:
        say(f"Left out {len(listing.others)} without an image suffix, such as {listing.others[0]}")
    return listing.images


def name_if_not_inspected(record: "Record") -> None:
    if record.verdict == "not_inspected":
        say(f"{record.source}: {record.status}", error=True)


def _calibrate_command(paths: list[Path]) -> str:
    """Whole paths, so that no name is taken for an option."""
    good = [str(path.absolute()) for path in paths] if all(path.is_dir() for path in paths) else ["GOOD_FOLDER"]
    return shlex.join(["flawmap", "calibrate", *good, "--out", "recipe.toml"])


def run_scan(
    paths: list[Path],
    out: Path,
    recipe: "Recipe",
    workers: int | str | None,
    mode: "Mode",
    watcher: "Watcher | None" = None,
) -> Counter[str]:
    from flawmap import detectors
    from flawmap.inspection.framing import check_files
    from flawmap.report import Refresher
    from flawmap.runs.executors import start_workers
    from flawmap.runs.scan import scan_files
    from flawmap.store.run_folder import claim, open_records

    check_files(recipe)
    if detectors.for_recipe(recipe).compiled:
        announce_compiling()
    images = list_inputs(paths, may_be_empty=bool(watcher))
    with (
        start_workers(workers, sys.maxsize if watcher else len(images)) as pool,
        claim(out, "scan", recipe, images, mode),
        open_records(out) as run,
        Refresher(out) as page,
    ):
        for batch in watcher.batches(paths) if watcher else [images]:
            total, records = scan_files(batch, run, recipe, pool)
            for record in tracked(records, "Scanning", total):
                name_if_not_inspected(record)
            if watcher:
                page.now_and_then()
    say(", ".join(f"{run.verdicts[v]} {v.replace('_', ' ')}" for v in ("pass", "hold", "reject", "not_inspected")))
    if not recipe.calibration and 2 * (run.verdicts["hold"] + run.verdicts["reject"]) > run.verdicts.total():
        say("Most images were held. If they are good ones, let flawmap learn the product from a folder of such images:")
        say(f"  {_calibrate_command(paths)}")
    say(f"Report: {page.path}")
    return run.verdicts
