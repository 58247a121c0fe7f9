"""`flawmap scan`."""

import shlex
import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from flawmap.cli import options
from flawmap.cli.console import announce_compiling, say, tracked
from flawmap.errors import SettingError

if TYPE_CHECKING:
    from flawmap.records.recipe import Recipe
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
    from flawmap._threads import start_no_blas_threads

    start_no_blas_threads()
    from flawmap.records.recipe import resolve

    chosen = resolve(
        recipe, method=method, threshold=threshold, min_area=min_area, polarity=polarity, roi=options.box_or_path(roi)
    ).replace(superpixels=superpixels, alpha=alpha, beta=beta, mu=mu, rho=rho, tolerance=tolerance)
    waits = (patience, silence) if watch else None
    verdicts = run_scan(paths, out, chosen, scheduler or workers, options.mode(overwrite, resume), waits)
    return options.exit_status(verdicts, fail_on_defect)


def alerter(out: Path) -> Callable[[str], None]:
    from flawmap.store.run_folder import log_event

    def alert(message: str) -> None:
        say(message, error=True)
        log_event(out, message)

    return alert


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
    watch: tuple[float, float] | None = None,
) -> Counter[str]:
    """`watch` has the patience and the silence, in seconds, for a run that follows its folders."""
    from flawmap import detectors
    from flawmap.inspection.area import check_files
    from flawmap.report import Refresher
    from flawmap.runs.executors import quiet_opencv, start_workers
    from flawmap.runs.scan import Scan
    from flawmap.sources.watch import POLL, Watcher
    from flawmap.store.run_folder import RunInfo, claim

    check_files(recipe)
    quiet_opencv()
    detector = detectors.for_recipe(recipe)  # It refuses a calibrated recipe with another method.
    announce_compiling()
    watcher, images = (Watcher(paths, *watch, alerter(out)), []) if watch else (None, list_inputs(paths))
    with (
        start_workers(workers, sys.maxsize if watcher else len(images), detector.get_ready) as pool,
        claim(out, RunInfo.new("scan", recipe), images, mode) as info,
        Scan(out, recipe, pool) as run,
        Refresher(out) as page,
    ):
        info.save(out, finished=False, inputs=None)
        while watcher:
            watcher.look()
            for record in run.take_arrivals(watcher):
                name_if_not_inspected(record)
                page.outdated = True
            page.now_and_then()
            time.sleep(0 if watcher.ready(1) else POLL)
        jobs = run.new_frames(images)
        info.save(out, finished=False, inputs=(inputs := run.verdicts.total() + len(jobs)))
        for record in tracked(run.take(jobs), "Scanning", len(jobs)):
            name_if_not_inspected(record)
        info.save(out, finished=True, inputs=inputs)
    say(", ".join(f"{run.verdicts[v]} {v.replace('_', ' ')}" for v in ("pass", "hold", "reject", "not_inspected")))
    if not recipe.calibration and 2 * (run.verdicts["hold"] + run.verdicts["reject"]) > run.verdicts.total():
        say("Most images were held. If they are good ones, let flawmap learn the product from a folder of such images:")
        say(f"  {_calibrate_command(paths)}")
    say(f"Report: {page.path}")
    return run.verdicts
