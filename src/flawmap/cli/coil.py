"""`flawmap coil`."""

import os
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NoReturn

from typer import Argument, Option

from flawmap.cli import options
from flawmap.cli.console import announce_compiling, say, tracked
from flawmap.cli.scan import alerter, list_inputs, name_if_not_inspected
from flawmap.errors import SettingError

if TYPE_CHECKING:
    from flawmap.records.recipe import Recipe
    from flawmap.records.station import Description
    from flawmap.runs.executors import Workers
    from flawmap.sources.fields import FramePattern
    from flawmap.sources.watch import Watcher
    from flawmap.store.records import CoilSummary
    from flawmap.store.run_folder import Mode

_PATTERN_HELP = "The frames' names, such as top_{n}.png: {n} is the counter, {t} a time, and * anything."
_STATION_HELP = "The cameras, as for serve. PATH is then a folder with one of frames for each camera."


def coil(
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Frames, or folders of them.")],
    out: options.Out,
    recipe: options.RecipeFile = None,
    coil_id: Annotated[str | None, Option(help="Default: the name of the frames' folder.")] = None,
    side: Annotated[Literal["top", "bottom"], Option(help="The side that the camera sees.")] = "top",
    frame_pattern: Annotated[str | None, Option(metavar="PATTERN", help=_PATTERN_HELP)] = None,
    station: Annotated[Path | None, Option(metavar="FILE", help=_STATION_HELP)] = None,
    product: Annotated[str | None, Option(help="With --station: whose recipe to use.")] = None,
    threshold: options.Threshold = None,
    min_area: options.MinArea = None,
    polarity: options.Polarity = None,
    roi: options.Roi = None,
    thorough: Annotated[bool, Option("--thorough", help="Let the recipe's model judge every pixel. Slow.")] = False,
    workers: Annotated[int | None, Option("--workers", "-j", min=1, help="Threads. Default: one a core.")] = None,
    scheduler: options.Scheduler = None,
    overwrite: options.Overwrite = False,
    resume: options.Resume = False,
    watch: Annotated[bool, Option("--watch", help="Follow a folder in which each subfolder is a coil.")] = False,
    patience: options.Patience = 30,
    silence: options.Silence = 60,
    fail_on_defect: options.FailOnDefect = False,
) -> int:
    """Inspect consecutive frames as one strip."""
    from flawmap.records.station import Description
    from flawmap.report import Refresher
    from flawmap.runs.feeding import inspect_files
    from flawmap.sources.endings import is_wanted
    from flawmap.sources.fields import FramePattern
    from flawmap.sources.sequence import arrange
    from flawmap.sources.watch import Watcher
    from flawmap.store.run_folder import RunInfo, claim
    from flawmap.strip.scanner import strip_recipe

    described = Description.load(station) if station else None
    if product and not described:
        raise SettingError("--product needs --station")
    chosen = strip_recipe(
        recipe or (described.recipe_of(product) if described else None),
        threshold=threshold,
        min_area=min_area,
        polarity=polarity,
        roi=options.box_or_path(roi),
    ).replace(thorough=thorough or None)
    mode, pattern = options.mode(overwrite, resume), FramePattern.parse(frame_pattern) if frame_pattern else None
    if described:
        if watch or frame_pattern or len(paths) > 1:
            raise SettingError(
                "--station takes one coil's folder, with no --frame-pattern. To watch, use flawmap serve"
            )
        with _band_workers(scheduler, workers) as pool:
            return _status(_from_cameras(paths[0], out, described, chosen, coil_id, mode, pool), out, fail_on_defect)
    if watch:
        if len(paths) > 1 or not paths[0].is_dir() or coil_id or paths[0].resolve() == out.resolve():
            raise SettingError("--watch takes one folder other than --out, and the coil ids from its subfolders' names")
        with _band_workers(scheduler, workers) as pool, claim(out, RunInfo.new("coils", chosen, side=side), [], mode):
            watcher = Watcher(paths, patience, silence, alerter(out), wanted=is_wanted)
            _follow(paths[0], out, chosen, pool, watcher, pattern)
    carrying_on = resume and (out / "results.jsonl").exists()
    frames = _matching(list_inputs(paths, may_be_empty=carrying_on), pattern)
    order = arrange(frames, pattern)
    name = coil_id or (RunInfo.of(out).coil_id if carrying_on else _folder_name(frames))
    with (
        _band_workers(scheduler, workers) as pool,
        claim(out, RunInfo.new("coil", chosen, coil_id=name, side=side), frames, mode),
        Refresher(out),
    ):
        summary = inspect_files(
            out,
            chosen,
            order,
            pattern,
            pool,
            name_if_not_inspected,
            _tracked,
        )
    return _status(summary, out, fail_on_defect)


def _tracked(files: list[Path]) -> Iterator[Path]:
    return tracked(files, "Inspecting", len(files))


def _from_cameras(
    coil: Path,
    out: Path,
    described: "Description",
    recipe: "Recipe",
    coil_id: str | None,
    mode: "Mode",
    pool: "Workers",
) -> "CoilSummary":
    from flawmap.report import Refresher
    from flawmap.runs.cameras import find_frames, inspect_cameras
    from flawmap.runs.executors import quiet_opencv
    from flawmap.store.run_folder import RunInfo, claim

    if not described.cameras:
        raise SettingError("the station file has no [[cameras]]")
    quiet_opencv()
    described.require_fit(recipe)
    shots = find_frames(coil := coil.resolve(), described.cameras)
    info = RunInfo.new("coil", recipe, coil_id=coil_id or coil.name, **described.layout)
    with claim(out, info, [path for order, _ in shots.values() for path in order.missing], mode), Refresher(out):
        return inspect_cameras(out, recipe, described.cameras, shots, pool, name_if_not_inspected, _tracked)


def _status(summary: "CoilSummary", out: Path, fail_on_defect: bool) -> int:
    _announce(summary, out / "report.html")
    return 1 if summary.not_inspected else options.exit_status(Counter([summary.verdict]), fail_on_defect)


def _matching(frames: list[Path], pattern: "FramePattern | None") -> list[Path]:
    others = dict.fromkeys(frame for frame in frames if pattern and not pattern.match(frame))
    if others and len(others) == len(frames):
        raise SettingError(f"--frame-pattern matches none of the files, such as {frames[0]}")
    if others:
        say(f"Left out {len(others)} that --frame-pattern does not match, such as {next(iter(others))}")
    return [frame for frame in frames if frame not in others]


def _folder_name(frames: list[Path]) -> str:
    """Of the folder that holds them all."""
    folders = [folder.resolve().parts for folder in {frame.parent for frame in frames}]
    return Path(*os.path.commonprefix(folders)).name or frames[0].parent.name  # noqa: RUF071 (parts, not letters)


def _announce(summary: "CoilSummary", page: Path) -> None:
    say(f"Coil {summary.coil_id}, {summary.side}: {summary.verdict.replace('_', ' ')}: {summary.reason}")
    if summary.caveat:
        say(f"Note: {summary.caveat}")
    say(f"Report: {page}")


@contextmanager
def _band_workers(scheduler: str | None, threads: int | None) -> Iterator["Workers"]:
    from concurrent.futures import ThreadPoolExecutor

    from flawmap.runs.executors import Workers, start_workers
    from flawmap.strip.scanner import thread_count

    announce_compiling()
    with (
        ThreadPoolExecutor(count := thread_count(threads)) as local,
        start_workers(scheduler or Workers(local, count)) as pool,
    ):
        yield pool


def _follow(
    root: Path, out: Path, recipe: "Recipe", pool: "Workers", watcher: "Watcher", pattern: "FramePattern | None"
) -> NoReturn:
    from flawmap.report import Refresher
    from flawmap.runs.executors import quiet_opencv
    from flawmap.runs.follow import Follower
    from flawmap.sources.watch import POLL

    def closed(summary: "CoilSummary", folder: Path) -> None:
        (page := Refresher(folder, shift.path)).draw()
        _announce(summary, page.path)
        shift.outdated = True

    quiet_opencv()
    with (
        Refresher(out) as shift,
        Follower(root, out, recipe, pool, watcher, pattern, name_if_not_inspected, closed) as follower,
    ):
        while True:
            before = follower.open_coils
            follower.step()
            # A page that lists the closed coils must not leave out an open one.
            shift.outdated |= follower.open_coils != before and shift.path.exists()
            shift.now_and_then()
            time.sleep(POLL)
