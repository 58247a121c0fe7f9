"""`flawmap coil`."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NoReturn

from typer import Argument, Option

from flawmap.cli import options
from flawmap.cli.console import say, tracked
from flawmap.cli.scan import list_inputs, make_watcher, name_if_not_inspected
from flawmap.errors import SettingError

if TYPE_CHECKING:
    from flawmap.records.recipe import Recipe
    from flawmap.runs.executors import Workers
    from flawmap.runs.scan import Job
    from flawmap.sources.watch import Watcher
    from flawmap.store.records import CoilSummary, Side


def coil(
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Frames, or folders of them.")],
    out: options.Out,
    recipe: options.RecipeFile = None,
    coil_id: Annotated[str | None, Option(help="Default: the name of the frames' folder.")] = None,
    side: Annotated[Literal["top", "bottom"], Option(help="The side that the camera sees.")] = "top",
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
    from flawmap.runs.frames import counter_stride
    from flawmap.runs.scan import plan
    from flawmap.sources.files import natural_key
    from flawmap.store.run_folder import claim
    from flawmap.strip.scanner import strip_recipe

    chosen = strip_recipe(
        recipe, threshold=threshold, min_area=min_area, polarity=polarity, roi=options.box_or_path(roi)
    ).replace(thorough=thorough or None)
    mode = options.mode(overwrite, resume)
    if watch:
        if len(paths) > 1 or not paths[0].is_dir() or coil_id or paths[0].resolve() == out.resolve():
            raise SettingError("--watch takes one folder other than --out, and the coil ids from its subfolders' names")
        with _band_workers(scheduler, workers) as pool, claim(out, "coils", chosen, paths, mode):
            _follow(paths[0], out, chosen, pool, side, make_watcher(out, patience, silence))
    frames = sorted(list_inputs(paths), key=lambda path: [natural_key(part) for part in path.absolute().parts])
    name = coil_id or frames[0].resolve().parent.name
    with _band_workers(scheduler, workers) as pool, claim(out, "coil", chosen, frames, mode):
        jobs = plan(frames)
        _prepare_to_redo(out, frames)
        summary = _run(tracked(jobs, "Inspecting", len(jobs)), out, chosen, pool, name, side, counter_stride(frames))
    return 1 if summary.not_inspected else options.exit_status(Counter([summary.verdict]), fail_on_defect)


@contextmanager
def _band_workers(scheduler: str | None, threads: int | None) -> Iterator["Workers"]:
    from concurrent.futures import ThreadPoolExecutor

    from flawmap.runs.executors import Workers, start_workers
    from flawmap.strip.scanner import thread_count

    with (
        ThreadPoolExecutor(count := thread_count(threads)) as local,
        start_workers(scheduler or Workers(local, count)) as pool,
    ):
        yield pool


def _prepare_to_redo(out: Path, frames: list[Path]) -> None:
    """A coil is resumed from its head, so that defects join and marks repeat just as in an unbroken run."""
    from flawmap.store.records import Record, read_lines
    from flawmap.store.run_folder import clear

    if (out / "results.jsonl").exists():
        present = {frame.resolve() for frame in frames}
        for record in read_lines(out / "results.jsonl", Record):
            if Path(record.source).resolve() not in present:
                raise SettingError(f"cannot resume {out}: {record.source} is no longer among the frames")
        clear(out)


def _run(
    jobs: Iterable["Job"], out: Path, recipe: "Recipe", pool: "Workers", name: str, side: "Side", stride: int
) -> "CoilSummary":
    from flawmap.report import Refresher
    from flawmap.runs.coil import inspect_coil
    from flawmap.store.run_folder import open_records

    with open_records(out, table=False) as run, Refresher(out) as page:
        summary = inspect_coil(
            jobs, run, recipe, pool, coil_id=name, side=side, stride=stride, seen=name_if_not_inspected
        )
    say(f"Coil {name}, {side}: {summary.verdict.replace('_', ' ')}: {summary.reason}")
    say(f"Report: {page.path}")
    return summary


def _follow(root: Path, out: Path, recipe: "Recipe", pool: "Workers", side: "Side", watcher: "Watcher") -> NoReturn:
    from flawmap.report import write_report
    from flawmap.runs.executors import quiet_opencv
    from flawmap.sources.files import find_images
    from flawmap.store.records import CoilSummary, read_one
    from flawmap.store.run_folder import claim

    quiet_opencv()
    changed_at: dict[Path, int] = {}
    while True:
        for folder in watcher.coil_folders(root):
            if changed_at.get(folder) == (stamp := folder.stat().st_mtime_ns):
                continue
            changed_at[folder] = stamp
            target, frames = out / "coils" / folder.name, find_images([folder]).images
            stored = read_one(target / "coil.json", CoilSummary) if (target / "coil.json").exists() else None
            # A finished coil is done again only if frames came after it was closed.
            if stored and stored.complete and stored.frames >= len(frames):
                continue
            with claim(target, "coil", recipe, [], "resume"):
                try:
                    _prepare_to_redo(target, frames)
                except SettingError as error:
                    watcher.alert(str(error))
                    continue
                _run(_arriving(watcher, folder), target, recipe, pool, folder.name, side, stride=1)
            write_report(out)
        watcher.rest()


def _arriving(watcher: "Watcher", folder: Path) -> Iterator["Job"]:
    from flawmap.runs.scan import plan
    from flawmap.sources.files import natural_key

    number, newest = 1, natural_key("")
    for path in watcher.coil_frames(folder):
        late = natural_key(path.name) < newest
        newest = max(newest, natural_key(path.name))
        for job in plan([path], number):
            number += 1
            yield job._replace(problem="it arrived after later frames") if late else job
