"""Inspect one coil from several cameras' files. Each camera is a run of its own, and the coil is made of them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from flawmap._files import Log, write_whole
from flawmap.errors import SettingError
from flawmap.records.defect import Defect
from flawmap.records.recipe import Recipe
from flawmap.records.station import Camera
from flawmap.runs.executors import Workers
from flawmap.runs.feeding import inspect_files
from flawmap.sources.fields import FramePattern
from flawmap.sources.files import RUN_FILE, find_images
from flawmap.sources.sequence import Order, arrange
from flawmap.store.crops import store_crop, stored_crops
from flawmap.store.records import CoilDefect, CoilSummary, Record, coil_table, read_lines
from flawmap.store.run_folder import CAMERAS, RunInfo
from flawmap.store.summary import assembled
from flawmap.strip.assembly import Assembly
from flawmap.strip.bands import Gap

_STEP = 200  # Defects.
Shots = dict[str, tuple[Order, FramePattern | None]]


def find_frames(coil: Path, cameras: Sequence[Camera]) -> Shots:
    """Each camera's files: in the coil's folder under its name, or in its own folder under the coil's."""
    shots: Shots = {}
    for camera in cameras:
        places = [coil / camera.name, *([camera.folder / coil.name] if camera.folder else [])]
        pattern = FramePattern.parse(camera.frame_pattern) if camera.frame_pattern else None
        files = next((find_images([place]).images for place in places if place.is_dir()), [])
        if not (frames := [file for file in files if not pattern or pattern.match(file)]):
            raise SettingError(f"camera {camera.name} has no frames in {' or '.join(map(str, places))}")
        shots[camera.name] = arrange(frames, pattern), pattern
    return shots


def inspect_cameras(
    folder: Path,
    recipe: Recipe,
    cameras: Sequence[Camera],
    shots: Shots,
    workers: Workers,
    recorded: Callable[[Record], None],
    progress: Callable[[list[Path]], Iterable[Path]],
) -> CoilSummary:
    """`folder` is claimed. Until all is done it has no summary, so that it cannot pass."""
    info, assembly, caveat = RunInfo.of(folder), Assembly(recipe, cameras), None
    (folder / "coil.json").unlink(missing_ok=True)
    with Log(folder / "results.jsonl", 0) as results, Log(folder / "defects.jsonl", 0) as defects:

        def store(found: list[Defect]) -> None:
            defects.append(b"".join(store_crop(folder, defect).line() for defect in found))

        steps = {}
        for camera in cameras:
            (own := folder / CAMERAS / camera.name).mkdir(parents=True, exist_ok=True)
            if not (own / RUN_FILE).exists():
                info.save(own, side=camera.side)
            summary, view = (
                inspect_files(own, recipe, *shots[camera.name], workers, recorded, progress),
                assembly.views[camera.name],
            )
            view.width, view.tally.edges, steps[view] = summary.width, list(summary.edges), _steps(own, summary)
            caveat = caveat or summary.caveat
            for record in read_lines(own / "results.jsonl", Record):
                mask = record.mask and f"{CAMERAS}/{camera.name}/{record.mask}"
                results.append(record.model_copy(update={"mask": mask}).line())
        # The camera that is furthest behind goes next, so that few defects wait for their partners.
        while views := [view for view in steps if not view.ended]:
            step = next(steps[view := min(views, key=lambda view: view.reached)], None)
            store(assembly.add(view, *step) if step else assembly.end(view))
        assembly.close()
    facts = CoilSummary(coil_id=info.coil_id or "", side=info.side, complete=True, frames=results.lines, caveat=caveat)
    summary = assembled(facts, assembly)
    write_whole(folder / "defects.csv", coil_table(summary, read_lines(defects.path, CoilDefect)))
    write_whole(folder / "coil.json", summary.line())
    return summary


def _steps(folder: Path, summary: CoilSummary) -> Iterator[tuple[int, list[Gap], list[Defect]]]:
    """A stored coil's findings, a few at a time, each with the row above which no later defect begins."""
    tops = [stored.defect.box[1] for stored in read_lines(folder / "defects.jsonl", CoilDefect)]
    clear, cuts = np.minimum.accumulate([summary.rows, *tops[::-1]])[::-1], stored_crops(folder)
    for done in range(_STEP, len(tops), _STEP):
        yield int(clear[done]), [], [cut.defect for cut in islice(cuts, _STEP)]
    yield summary.rows, [(gap.start, gap.stop, gap.why) for gap in summary.not_inspected], [cut.defect for cut in cuts]
