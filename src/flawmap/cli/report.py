"""`flawmap report`."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from flawmap.cli import options
from flawmap.cli.console import say
from flawmap.errors import SettingError


def report(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="A run's results, or several coils'.")],
    recipe: Annotated[Path | None, Option("--recipe", "-r", metavar="FILE", help="Grade again by this recipe.")] = None,
    threshold: Annotated[float | None, Option(help="Grade again at this threshold.")] = None,
    coco: Annotated[Path | None, Option(metavar="FILE", help="Also export the defects as COCO JSON.")] = None,
    crops: Annotated[Path | None, Option(metavar="DIR", help="Also export each defect's crop, to teach from.")] = None,
    model: options.Model = None,
    out: Annotated[Path | None, Option("--out", "-o", metavar="FILE", help="Where a shift overview goes.")] = None,
) -> None:
    """Redraw the page from stored results, grade them again, or sum up several coils."""
    from flawmap._files import require_unused, write_whole
    from flawmap.inspection.grading import counted
    from flawmap.records.recipe import Recipe
    from flawmap.report import write_overview, write_report
    from flawmap.report.coco import coco_json
    from flawmap.report.regrade import StoredRun
    from flawmap.sources.files import RUN_FILE
    from flawmap.store.run_folder import coil_runs

    changes = Recipe.load(recipe) if recipe else None
    if threshold is not None:
        changes = (changes or Recipe()).model_copy(update={"threshold": threshold})
    found = [
        run for folder in folders for run in (not (folder / "results.jsonl").exists() and coil_runs(folder)) or [folder]
    ]
    runs = [StoredRun.open(folder, changes) for folder in found]
    if coco and coco.exists():
        raise SettingError(f"{coco} exists: choose another file, since it may hold corrections")
    if crops:
        require_unused(crops)
    changed: list[str] = []

    def graded() -> Iterator[StoredRun]:
        # Copies, so that what a run has read is freed before the next.
        for run in map(replace, runs):
            changed.extend(run.store_regraded() if changes else ())
            yield run

    if found != folders or len(found) > 1 or out:
        parent = folders[0] if len(folders) == 1 else _common_folder(found)
        name = "report.html" if (parent / RUN_FILE).exists() else "shift.html"
        page = write_overview(graded(), out / name if out and out.is_dir() else out or parent / name)
    else:
        page = write_report(next(graded()), recipe)
    if changes:
        for line in [*changed, f"{counted(len(changed), 'verdict')} changed; the original records are kept"]:
            say(line)
    if coco:
        write_whole(coco, coco_json((run.folder, record) for run in runs for record in run.records()))
        say(f"COCO: {coco}")
    if crops:
        from flawmap.report.crops import export_crops

        count, groups = export_crops(found, crops, changes, model, lambda note: say(note, error=True))
        say(f"{counted(count, 'crop')} in {counted(groups, 'group')}: {crops}")
        say("Move them into a folder for each name, or rename whole groups, and give it to `flawmap teach`.")
    for run in runs:
        if not run.info.finished:
            say(f"{run.folder} is unfinished: {run.progress()}")
    say(f"Report: {page}")


def _common_folder(folders: list[Path]) -> Path:
    try:
        return Path(os.path.commonpath([folder.absolute() for folder in folders]))
    except ValueError:  # They are on two drives.
        return folders[0].absolute().parent
