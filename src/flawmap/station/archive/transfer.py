"""Bring run folders into an archive, and copy an archive out."""

import hashlib
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from sqlalchemy import select

from flawmap.errors import SettingError
from flawmap.report.regrade import StoredRun
from flawmap.sources.files import RUN_FILE, RUN_OUTPUT
from flawmap.sources.frames import Stamp
from flawmap.station.archive import coils, parts, schema
from flawmap.station.archive.database import DATABASE, FOLDERS, Archive
from flawmap.store.run_folder import coil_runs
from flawmap.store.summary import is_open

_BACKUP = "flawmap-backup"  # A file that marks a folder as one.
_PAGES = ("report.html", "page/", "regraded/", "flawmap.lock")  # What is drawn again, or is only the run's own.


def import_runs(archive: Archive, folder: Path, product: str) -> Iterator[str]:
    """A coil, a folder of coils, or a scan, whose images become parts. Says what became of each. They are copied."""
    for path in coil_runs(folder) or [folder]:
        run = StoredRun.open(path)
        if run.info.kind == "coils":
            continue
        names = (RUN_FILE, "coil.json" if run.info.kind == "coil" else "results.jsonl")
        key = hashlib.sha256(
            b"".join((path / name).read_bytes() for name in names if (path / name).exists())
        ).hexdigest()
        if archive.value(select(schema.coils.c.id).where(schema.coils.c.imported == key)) or archive.value(
            select(schema.parts.c.id).where(schema.parts.c.folder == key)
        ):
            yield f"{path}: imported before"
        else:
            yield f"{path}: {(_import_coil if run.info.kind == 'coil' else _import_scan)(archive, run, product, key)}"


def _copy_run(source: Path, target: Path) -> None:
    for path in source.rglob("*"):
        name = path.relative_to(source).as_posix()
        if RUN_OUTPUT.fullmatch(name) and not name.startswith(_PAGES) and path.is_file():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target / name)


def _import_coil(archive: Archive, run: StoredRun, product: str, key: str) -> str:
    summary, waiting = run.recorded_coil, archive.folder / f"coils/{key}.part"
    if is_open(summary):
        summary = summary.model_copy(update={"unfinished": "unfinished: it was imported while it was open"})
    # All the slow work comes first, so that a station that is running does not wait for the database.
    _copy_run(run.folder, waiting)
    coils.write_summary(waiting, summary)
    found = list(coils.placed_defects(waiting))
    with archive.writing() as connection:
        coil, _ = coils.add(connection, run.info.model_copy(update={"coil_id": summary.coil_id}), product, None, key)
        coils.index(connection, coil, found, run.recipe.harmless)
        coils.close(connection, coil, summary)
        waiting.rename(coils.vacant_folder(archive, coil))
    return f"coil {summary.coil_id}, {summary.verdict.replace('_', ' ')}"


def _import_scan(archive: Archive, run: StoredRun, product: str, key: str) -> str:
    _copy_run(run.folder, archive.folder / "parts" / key)
    records = [record.model_copy(update={"candidates": None}) for record in run.records()]
    with archive.writing() as connection:
        for record in records:
            parts.add(connection, record, key, product, None)
    return f"{len(records):,} parts"


def back_up(archive: Archive, target: Path) -> None:
    """Make or refresh a copy that is itself a data folder. The station may be running. Nothing is deleted there."""
    if target.resolve().is_relative_to(archive.folder.resolve()):
        raise SettingError(f"{target} is inside the data folder: choose another")
    if target.exists() and any(target.iterdir()) and not (target / _BACKUP).exists():
        raise SettingError(f"{target} is in use: give an empty folder, or an earlier backup")
    if (target / _BACKUP).exists() and (target / _BACKUP).read_text() != archive.identity:
        raise SettingError(f"{target} is the backup of another station")
    target.mkdir(parents=True, exist_ok=True)
    (target / _BACKUP).write_text(archive.identity)
    # The database comes first, so that every file that it names is there to be copied.
    (copy := target / f"{DATABASE}.part").unlink(missing_ok=True)
    with closing(sqlite3.connect(archive.folder / DATABASE)) as live, closing(sqlite3.connect(copy)) as saved:
        live.backup(saved)
    for name in FOLDERS:
        shutil.copytree(archive.folder / name, target / name, copy_function=_copy_if_changed, dirs_exist_ok=True)
    copy.replace(target / DATABASE)


def _copy_if_changed(source: str, target: str) -> None:
    # A file that is being written under a temporary name may be gone by now.
    with suppress(FileNotFoundError):
        if not ((stamp := Stamp.of(source)) and stamp.still_fits(target)) and not source.endswith(".part"):
            shutil.copy2(source, target)
