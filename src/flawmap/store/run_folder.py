"""The folder that holds one run's results, and only that run's."""

import hashlib
import os
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path
from typing import BinaryIO, Literal

from filelock import FileLock, Timeout

from flawmap._files import write_whole
from flawmap._version import __version__
from flawmap.errors import SettingError
from flawmap.records.recipe import Recipe
from flawmap.sources.files import RUN_FILE, RUN_OUTPUTS
from flawmap.store.records import DEFECT_COLUMNS, Record, Stored, csv_bytes, defect_rows, read_lines, read_one

Mode = Literal["new", "overwrite", "resume"]
_LOCK = "flawmap.lock"


class RunInfo(Stored):
    """What was run, with which settings. `roi_sha256` identifies the recipe's mask file, if it names one."""

    flawmap_version: str = __version__
    kind: Literal["scan", "coil", "coils"]
    started: str
    recipe: Recipe
    roi_sha256: str | None = None


class Event(Stored):
    time: str
    message: str


def _now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


def log_event(folder: Path, message: str) -> None:
    with (folder / "events.jsonl").open("ab") as file:
        file.write(Event(time=_now(), message=message).line())


class RunWriter:
    """Appends records as they come, so that a stopped run keeps what it has done.

    Attributes:
        done: The files and pages that have a record.
        verdicts: How many records have each verdict.
    """

    def __init__(self, folder: Path, results: BinaryIO, table: BinaryIO | None) -> None:
        self.folder, self._results, self._table = folder, results, table
        self.done: set[tuple[str, int | None]] = set()
        self.verdicts: Counter[str] = Counter()
        self._append(table, csv_bytes([DEFECT_COLUMNS], first=True))
        for record in read_lines(folder / "results.jsonl", Record):
            self.done.add((os.path.realpath(record.source), record.page))
            self._count(record)

    def add(self, record: Record) -> None:
        self._append(self._results, record.line())
        self._count(record)

    def _count(self, record: Record) -> None:
        self.verdicts[record.verdict] += 1
        self._append(self._table, csv_bytes(defect_rows(record)))

    @staticmethod
    def _append(file: BinaryIO | None, data: bytes) -> None:
        """All of it or none of it, even on a full disk."""
        if file is None:
            return
        end = file.tell()
        try:
            while data:
                data = data[file.write(data) :]
        except BaseException:
            file.truncate(end)
            raise


@contextmanager
def claim(
    folder: Path, kind: Literal["scan", "coil", "coils"], recipe: Recipe, inputs: Iterable[Path], mode: Mode
) -> Iterator[None]:
    """Hold a folder for a run. An earlier run there is refused, removed whole, or checked for resuming."""
    _refuse_foreign_files(folder, inputs)
    folder.mkdir(parents=True, exist_ok=True)
    digest = hashlib.sha256(Path(recipe.roi).read_bytes()).hexdigest() if isinstance(recipe.roi, str) else None
    info = RunInfo(kind=kind, started=_now(), recipe=recipe, roi_sha256=digest)
    with locked(folder):
        earlier = (folder / RUN_FILE).exists()
        if earlier and mode == "new":
            raise SettingError(f"{folder} holds an earlier run: choose another folder, or add --resume or --overwrite")
        if earlier and mode == "resume":
            _require_same(read_one(folder / RUN_FILE, RunInfo), info, folder)
        else:
            clear(folder)
            write_whole(folder / RUN_FILE, info.line())
        yield


def _require_same(earlier: RunInfo, now: RunInfo, folder: Path) -> None:
    changed = [name for name, value in now.recipe if value != getattr(earlier.recipe, name)]
    changed += [
        name for name in ("kind", "flawmap_version", "roi_sha256") if getattr(now, name) != getattr(earlier, name)
    ]
    if changed:
        raise SettingError(f"cannot resume {folder}: its recipe or run differs in {', '.join(changed)}")


@contextmanager
def open_records(folder: Path, *, table: bool = True) -> Iterator[RunWriter]:
    """Go on from the whole lines that a claimed folder has. `table` keeps `defects.csv` in step with them."""
    (folder / "masks").mkdir(exist_ok=True)
    with ExitStack() as files:
        path = folder / "results.jsonl"
        path.touch()
        with path.open("rb") as lines:
            whole = sum(len(line) for line in lines if line.endswith(b"\n"))
        results = files.enter_context(path.open("r+b", buffering=0))
        results.truncate(results.seek(whole))
        rows = files.enter_context((folder / "defects.csv").open("wb", buffering=0)) if table else None
        yield RunWriter(folder, results, rows)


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


def clear(folder: Path) -> None:
    for path in (folder / name for name in RUN_OUTPUTS - {_LOCK, RUN_FILE}):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
