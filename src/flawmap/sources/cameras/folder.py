"""A camera that writes files. Each subfolder is a coil, and files beside them go to the coil that a command started."""

import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import TypeVar

from flawmap.records.station import Camera
from flawmap.sources.cameras.messages import (
    TICK,
    Begin,
    Boundary,
    CameraError,
    End,
    Lost,
    Memory,
    Message,
    Remark,
    Rows,
    Source,
)
from flawmap.sources.endings import (
    BEGUN_AGAIN,
    NO_END,
    STRANGERS,
    VANISHED,
    Beginnings,
    Pace,
    end_marker,
    is_frame,
    is_wanted,
    kind_of,
)
from flawmap.sources.fields import FramePattern
from flawmap.sources.frames import located, plan, read_frame
from flawmap.sources.sequence import REMEMBERED, following
from flawmap.sources.watch import Arrival, Watcher

Answer = TypeVar("Answer")
_PRODUCT = "product.txt"
_NO_NEXT = 60.0  # Seconds after which a coil that only some other kind of folder follows is given up.
_CARRIED_ON = "part of it came in an earlier pass"


@dataclass
class _Series:
    """The files of one coil."""

    coil: str | None = None
    recent: deque[Path] = field(default_factory=lambda: deque(maxlen=REMEMBERED))
    taken: set[Path] = field(default_factory=set)
    kind: object = None
    written: int = 0
    pace: Pace = field(default_factory=lambda: Pace(time.monotonic()))
    spent_marker: str | None = None
    head: str = ""


class Folder(Source):
    live = False

    def __init__(self, camera: Camera, memory: Memory) -> None:
        assert camera.folder
        self._root, self._patience, self._memory = camera.folder, camera.patience, memory
        self._pattern = FramePattern.parse(camera.frame_pattern) if camera.frame_pattern else None
        self._watcher: Watcher | None = None
        self._lock, self._waiting = threading.Lock(), 0
        self._loose, self._open = _Series(), dict[Path, _Series]()
        # For each mark, the loose files that were there before it.
        self._marks: deque[set[Path]] = deque()
        self._beginnings = Beginnings()

    @property
    def files_waiting(self) -> int:
        return self._waiting

    def mark(self, *, starting: bool) -> None:
        with self._lock:
            files = []
            if self._root.is_dir():
                (watcher := self._watching()).list_roots()
                files = watcher.waiting_in(self._root)
            self._marks.append({file.path for file in files})

    def messages(self) -> Generator[Message]:
        while self._root.is_dir():
            self._ask(Watcher.look)
            yield from self._take_loose()
            for folder in self._ask(Watcher.busy_folders):
                if folder != self._root:
                    yield from self._take_coil(folder)
                    yield from self._close_those_over()
            yield from self._close_those_over()
            self._waiting = 0
            yield None
            time.sleep(TICK)
        # Frames may have been written that cannot be seen, so a coil that ends now must not wait, nor pass.
        while self._marks:
            yield Remark(f"{self._root} could not be read")
            yield from self._boundary()
        raise CameraError(f"{self._root}: no such folder")

    def _watching(self) -> Watcher:
        self._watcher = self._watcher or Watcher([self._root], self._patience, 0, lambda _: None, wanted=is_wanted)
        return self._watcher

    def _ask(self, method: Callable[..., Answer], *arguments: object) -> Answer:
        """`mark` uses the watcher too, from another thread."""
        with self._lock:
            return method(self._watching(), *arguments)

    def _boundary(self) -> Iterator[Message]:
        self._marks.popleft()
        self._loose = _Series()
        yield Boundary()

    def _take_loose(self) -> Iterator[Message]:
        files = self._new_frames(self._root)
        while self._marks and not any(file.path in self._marks[0] for file in self._new_frames(self._root)):
            yield from self._boundary()
        yield from self._take(self._loose, [file for file in files if not self._marks or file.path in self._marks[0]])
        self._loose.taken.clear()

    def _new_frames(self, folder: Path) -> list[Arrival]:
        frames = []
        for file in self._ask(Watcher.waiting_in, folder):
            if is_frame(file.path, self._pattern) and self._memory.get(file.path) != repr(file.stamp[:2]):
                frames.append(file)
            else:
                self._ask(Watcher.done, file.path)
        return frames

    def _done(self, series: _Series, file: Arrival) -> None:
        self._memory.put(file.path, repr(file.stamp[:2]))
        self._ask(Watcher.done, file.path)
        series.taken.add(file.path)
        for before in self._marks.copy():
            before.discard(file.path)

    def _take(self, series: _Series, arrivals: list[Arrival]) -> Iterator[Message]:
        """The files that are ready, in order."""
        # Those that are ready come first, so that a temporary name is never taken for the usual one.
        files = {file.path: file for file in sorted(arrivals, key=lambda file: not file.ready)}
        if not any(file.ready for file in arrivals):
            return
        order, others = following(list(series.recent), list(files), self._pattern)
        for path, why in others.items():
            if files[path].ready:
                yield Remark(f"{path.name}: {why}", series.coil)
                self._done(series, files[path])
        for done, (path, missing) in enumerate(order.missing.items()):
            self._waiting = len(order.missing) - done
            if not (file := files[path]).ready:
                break
            if missing and series.pace.hopes_for_those_before(path, time.monotonic(), self._patience):
                break
            *jobs, last = plan([path])
            if not (frame := file.whole(last)):
                self._ask(Watcher.defer, path)
                break
            self._done(series, file)
            if missing:
                yield Lost(missing * (len(jobs) + 1), f"missing: {missing} frame(s) before {path.name}", series.coil)
            for page in chain(map(read_frame, jobs), [frame]):
                why = f"unreadable: {path.name}: {page.problem}"
                yield Lost(1, why, series.coil) if page.pixels is None else Rows(page.pixels, series.coil)
            self._note(series, file, 0 if frame.pixels is None else frame.pixels.shape[1])
        if order.caveat:
            yield Remark(order.caveat, series.coil, doubt=False)

    def _note(self, series: _Series, file: Arrival, width: int) -> None:
        series.recent.append(located(file.path))
        series.written = max(series.written, file.stamp.modified)
        series.pace.note_frame(time.monotonic())
        if series.coil and width and not series.kind:
            series.kind = kind_of(series.coil, file.path, width)
            self._beginnings.note(series.coil, series.kind, file.stamp.modified)

    def _take_coil(self, folder: Path) -> Iterator[Message]:
        files = self._new_frames(folder)
        if (series := self._open.get(folder)) and self._begins_again(series, folder, files):
            yield from self._end(folder, BEGUN_AGAIN, "")
        if folder not in self._open:
            # A folder's note has its first frame, and the END file that closed it.
            head, _, spent = (note := self._memory.get(folder) or "").partition("\n")
            # An END file with no frames beside it is a coil of which nothing was seen.
            if not (any(file.ready for file in files) or (not files and not note and end_marker(folder))):
                return
            first = _name(files[0], folder) if files else "none"
            carried_on = bool(note) and first != head and spent in ("", repr(end_marker(folder)))
            yield Begin(folder.name, _product_in(folder))
            # An END file that closed an earlier pass says nothing of a new one.
            self._open[folder] = _Series(folder.name, spent_marker="" if carried_on else spent, head=first)
            self._memory.put(folder, f"{first}\n")
            if carried_on:
                yield Remark(_CARRIED_ON, folder.name)
        yield from self._take(self._open[folder], files)

    def _begins_again(self, series: _Series, folder: Path, files: list[Arrival]) -> bool:
        """Its first frame has come again, and its last is gone."""
        return (
            bool(series.recent)
            and not series.recent[-1].exists()
            and any(_name(file, folder) == series.head for file in files)
        )

    def _end(self, folder: Path, doubt: str | None, marker: str) -> Iterator[Message]:
        if doubt:
            yield Remark(doubt, folder.name)
        self._memory.put(folder, f"{self._open[folder].head}\n{marker}")
        del self._open[folder]
        yield End(folder.name)

    def _close_those_over(self) -> Iterator[Message]:
        for folder, series in list(self._open.items()):
            quiet, marker = time.monotonic() - series.pace.last_frame, repr(end_marker(folder))
            ended = marker not in ("None", series.spent_marker)
            followed = series.kind and self._beginnings.any_after(folder.name, series.kind, series.written)
            if ended or (followed and quiet > series.pace.usual_pause(_NO_NEXT)):
                doubt = None
            elif quiet > _NO_NEXT and self._beginnings.any_after(folder.name, None, series.written):
                doubt = NO_END
            elif quiet > self._patience and not folder.is_dir():
                doubt = VANISHED
            else:
                continue
            if self._new_frames(folder):
                continue
            # Looked at after the end was seen, so that no frame can slip in between.
            frames = [
                path
                for path in self._ask(Watcher.look_through, folder)
                if is_frame(path, self._pattern) and path.exists()
            ]
            if self._new_frames(folder):
                continue
            doubt = doubt or (
                VANISHED if not folder.is_dir() else None if series.taken.issuperset(frames) else STRANGERS
            )
            yield from self._end(folder, doubt, marker if ended else "")


def _name(file: Arrival, folder: Path) -> str:
    return repr(file.path.relative_to(folder).as_posix())


def _product_in(folder: Path) -> str | None:
    with suppress(FileNotFoundError, IsADirectoryError):
        return (folder / _PRODUCT).read_text("utf-8-sig", "replace").strip()[:200] or None
    return None
