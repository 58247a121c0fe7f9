"""The folder that holds one run's results. The user's own files may lie in it too."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self

from filelock import FileLock, Timeout

from flawmap._files import insist, naming, write_whole
from flawmap._version import __version__
from flawmap.errors import FlawmapError, SettingError
from flawmap.records.recipe import Recipe
from flawmap.sources.files import RUN_FILE, RUN_OUTPUT, outputs_in
from flawmap.store.records import CoilDefect, Record, Sides, Stored, read_lines, read_one

Mode = Literal["new", "overwrite", "resume"]
Kind = Literal["scan", "coil", "coils"]
JOURNAL = "flawmap-resume.jsonl"
FEATURES = "flawmap-features.sqlite"
CAMERAS = "cameras"
SHIFTS = "page/shifts.json"
_LOCK = "flawmap.lock"
_SHARED = ("results.jsonl", "defects.csv", "report.html", "regraded/recipe.toml", FEATURES)
# What each kind of run writes under fixed names, and the folders that it makes.
_FILES: dict[Kind, tuple[str, ...]] = {
    "scan": (*_SHARED, "events.jsonl", "regraded/results.jsonl"),
    "coil": (*_SHARED, JOURNAL, "defects.jsonl", "coil.json", "regraded/coil.json"),
    "coils": ("report.html", "events.jsonl"),
}
_FOLDERS = ("masks", "overlays", "pictures", "crops", "page", "regraded", "coils", CAMERAS)


class RunInfo(Stored):
    """What was run, with which settings.

    Attributes:
        roi_sha256: Identifies the recipe's mask file, if it names one.
        finished: False for a scan that is running, was stopped, or watches a folder.
        inputs: How many records a scan will have when it is finished, if that is known.
        pass_number: Counts the times that a watch has met this coil id.
        spent_marker: The time of an END file that closed an earlier pass of this coil, and so not this one.
        cameras: Where each lies, if a station file describes them.
    """

    flawmap_version: str = __version__
    kind: Kind
    started: str
    recipe: Recipe
    roi_sha256: str | None = None
    finished: bool = True
    inputs: int | None = None
    coil_id: str | None = None
    side: Sides = "top"
    pass_number: int = 1
    spent_marker: int | None = None
    cameras: tuple[dict[str, Any], ...] = ()

    @classmethod
    def new(cls, kind: Kind, recipe: Recipe, **facts: object) -> Self:
        digest = hashlib.sha256(Path(recipe.roi).read_bytes()).hexdigest() if isinstance(recipe.roi, str) else None
        facts |= {"kind": kind, "started": _now(), "recipe": recipe, "roi_sha256": digest, "finished": kind != "scan"}
        return cls.model_validate(facts)

    @classmethod
    def of(cls, folder: Path) -> Self:
        return read_one(folder / RUN_FILE, cls)

    def save(self, folder: Path, **changes: object) -> None:
        write_whole(folder / RUN_FILE, self.model_copy(update=changes).line())


class Event(Stored):
    time: str
    message: str


def _now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


def log_event(folder: Path, message: str) -> None:
    with naming(path := folder / "events.jsonl"), suppress(PermissionError), path.open("ab") as file:
        file.write(Event(time=_now(), message=message).line())


@contextmanager
def claim(folder: Path, info: RunInfo, inputs: Iterable[Path], mode: Mode) -> Iterator[RunInfo]:
    """Hold a folder for a run. An earlier run there is refused, removed, or checked for resuming."""
    _refuse_foreign_files(folder, info.kind)
    _refuse_outputs_as_inputs(folder, inputs)
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        earlier = (folder / RUN_FILE).exists()
        if earlier and mode == "new":
            raise SettingError(f"{folder} holds an earlier run: choose another folder, or add --resume or --overwrite")
        if earlier and mode == "resume":
            _require_same(stored := RunInfo.of(folder), info, folder)
            info = stored
        else:
            if earlier:
                _remove_results(folder)
            info.save(folder)
        yield info


def _require_same(earlier: RunInfo, now: RunInfo, folder: Path) -> None:
    changed = [name for name, value in now.recipe if value != getattr(earlier.recipe, name)]
    facts = ("kind", "flawmap_version", "roi_sha256", "coil_id", "side", "cameras")
    changed += [name for name in facts if getattr(now, name) != getattr(earlier, name)]
    if changed:
        raise SettingError(f"cannot resume {folder}: its recipe or run differs in {', '.join(changed)}")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold the folder against other runs. The system lets go when the process ends, however it ends."""
    try:
        lock = FileLock(folder / _LOCK).acquire(blocking=False)
    except Timeout:
        raise SettingError(f"another run is writing to {folder}") from None
    with lock:
        yield


def _refuse_foreign_files(folder: Path, kind: Kind) -> None:
    if folder.exists() and not folder.is_dir():
        raise SettingError(f"{folder} is a file; the output must be a folder")
    own = {*_FOLDERS, *_FILES[RunInfo.of(folder).kind]} if (folder / RUN_FILE).exists() else set()
    for name in (*_FILES[kind], *_FOLDERS):
        if name not in own and (folder / name).exists():
            raise SettingError(f"{folder} already has '{name}', which flawmap did not write: choose another folder")


def _refuse_outputs_as_inputs(folder: Path, inputs: Iterable[Path]) -> None:
    real = folder.resolve()
    for path in inputs if (folder / RUN_FILE).exists() else ():
        if (own := Path(os.path.realpath(path))).is_relative_to(real) and outputs_in(own.parent)(own.name):
            raise SettingError(f"{path} is an input, and this run would replace it: choose another folder")


def coil_runs(folder: Path) -> list[Path]:
    """The coils in a folder, or in its `coils` folder, finished or not."""
    runs = (path.parent for pattern in ("*", "coils/*") for path in folder.glob(f"{pattern}/{RUN_FILE}"))
    return sorted(run for run in runs if RunInfo.of(run).kind == "coil")


def _remove_results(folder: Path) -> None:
    """Delete the files that the run's records name, and then any of its folders that this leaves empty."""
    kind = RunInfo.of(folder).kind
    for coil in coil_runs(folder / ("coils" if kind == "coils" else CAMERAS)):
        (coil / SHIFTS).unlink(missing_ok=True)
        _remove_results(coil)
        for name in (RUN_FILE, _LOCK):
            (coil / name).unlink(missing_ok=True)
        with suppress(OSError):
            coil.rmdir()
    for written in _written(folder, kind):
        if written and RUN_OUTPUT.fullmatch(written):
            insist(partial((folder / written).unlink, missing_ok=True))
    for empty in (*folder.glob("crops/[0-9]*"), *(folder / name for name in _FOLDERS)):
        with suppress(OSError):
            empty.rmdir()


def _written(folder: Path, kind: Kind) -> Iterator[str | None]:
    # Damaged records must not stop a new run. The pictures that they named are left.
    with suppress(FlawmapError):
        for record in read_lines(folder / "results.jsonl", Record):
            yield from (record.mask, record.overlay, record.crops, record.left_out)
            yield from (f"{record.pictures}.{part}.jpg" for part in ("view", "heat", "small") if record.pictures)
        for stored in read_lines(folder / "defects.jsonl", CoilDefect):
            yield from (stored.crop, stored.pixels)
    shards = (path for path in folder.glob("page/*.js") if path.is_file())
    yield from [f"page/{path.name}" for path in shards if path.read_bytes().startswith(b"shardLoaded(")]
    yield from _FILES[kind]
