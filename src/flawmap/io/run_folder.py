"""The folder that holds one run's results, and only that run's."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from flawmap._files import write_whole
from flawmap._version import __version__
from flawmap.errors import SettingError
from flawmap.io.files import RUN_FILE, RUN_OUTPUTS
from flawmap.io.records import DEFECT_COLUMNS, Record, Stored, csv_bytes, defect_rows
from flawmap.recipe import Recipe

_LOCK = "flawmap.lock"


class RunInfo(Stored):
    """What was run, with which settings."""

    flawmap_version: str = __version__
    started: str
    recipe: Recipe


class RunWriter:
    """Appends records as they come, so that a stopped run keeps what it has done."""

    def __init__(self, results: BinaryIO, table: BinaryIO) -> None:
        self._results, self._table = results, table
        table.write(csv_bytes([DEFECT_COLUMNS], first=True))

    def add(self, record: Record) -> None:
        self._results.write(record.line())
        self._table.write(csv_bytes(defect_rows(record)))
        self._results.flush()
        self._table.flush()


@contextmanager
def new_run(folder: Path, recipe: Recipe, inputs: Iterable[Path], *, overwrite: bool) -> Iterator[RunWriter]:
    """Claim a folder for a run. An earlier run there is refused, or with `overwrite` removed whole."""
    _refuse_foreign_files(folder, inputs)
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        if (folder / RUN_FILE).exists():
            if not overwrite:
                raise SettingError(f"{folder} holds an earlier run: choose another folder, or add --overwrite")
            _clear(folder)
        started = datetime.now().astimezone().isoformat(timespec="seconds")
        write_whole(folder / RUN_FILE, RunInfo(started=started, recipe=recipe).line())
        for name in ("masks", "overlays"):
            (folder / name).mkdir()
        with (folder / "results.jsonl").open("wb") as results, (folder / "defects.csv").open("wb") as table:
            yield RunWriter(results, table)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold the folder against other runs. The system lets go when the process ends, however it ends."""
    try:
        lock = FileLock(folder / _LOCK).acquire(blocking=False)
    except Timeout:
        raise SettingError(f"another run is writing to {folder}") from None
    with lock:
        yield


def _refuse_foreign_files(folder: Path, inputs: Iterable[Path]) -> None:
    if folder.exists() and not folder.is_dir():
        raise SettingError(f"{folder} is a file; the output must be a folder")
    taken = sorted(name for name in RUN_OUTPUTS - {_LOCK} if (folder / name).exists())
    if taken and RUN_FILE not in taken:
        raise SettingError(f"{folder} already has '{taken[0]}', which flawmap did not write: choose another folder")
    owned = {folder.resolve() / name for name in taken}
    for path in inputs if owned else ():
        real = Path(os.path.realpath(path))
        if owned.intersection([real, *real.parents]):
            raise SettingError(f"{path} is an input, and this run would replace it: choose another folder")


def _clear(folder: Path) -> None:
    for path in (folder / name for name in RUN_OUTPUTS - {_LOCK, RUN_FILE}):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
