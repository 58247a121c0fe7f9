"""Follow a folder that a camera writes into. It polls, since change events do not cross network shares."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from flawmap.decoding.images import count_pages, read_image
from flawmap.errors import ImageError, SettingError
from flawmap.sources.files import RUN_FILE, find_images, natural_key

_POLL = 0.2  # Seconds.
_SETTLED = 0.6  # Seconds without a change before a file is tried.


@dataclass
class Watcher:
    """Hands out each image file once, when it is whole.

    Attributes:
        patience: Seconds for which a file that does not decode may still be being written.
        silence: Seconds with no new file after which `alert` is told, once for each silence.
    """

    patience: float
    silence: float
    alert: Callable[[str], None]
    done: set[Path] = field(default_factory=set)
    _changes: dict[Path, tuple[tuple[int, int], float]] = field(default_factory=dict)
    _begun: dict[Path, int] = field(default_factory=dict)
    _last_news: float = field(default_factory=time.monotonic)
    _silent: bool = False

    def poll(self, paths: list[Path], *, in_order: bool = False) -> tuple[list[Path], bool]:
        """The new files that are ready, and whether others are still being written."""
        try:
            fresh = [path for path in find_images(paths).images if path not in self.done]
        except SettingError:
            # A share that is gone for a while is a silence like any other.
            fresh = []
        ages = [self._unchanged_for(path) for path in fresh]
        ready = []
        for path, age in zip(fresh, ages, strict=True):
            if age >= _SETTLED and (age >= self.patience or _decodes(path)):
                ready.append(path)
                self.done.add(path)
                self._changes.pop(path, None)
            elif in_order:
                break
            # A backlog is handed out in parts, so that results start to appear at once.
            if len(ready) == 512:
                break
        return ready, len(ready) < len(fresh)

    def rest(self) -> None:
        quiet = time.monotonic() - self._last_news
        if quiet > self.silence and not self._silent:
            self._silent = True
            self.alert(f"no new frame for {quiet:.0f} seconds: has the camera stopped?")
        time.sleep(_POLL)

    def batches(self, paths: list[Path]) -> Iterator[list[Path]]:
        while True:
            if ready := self.poll(paths)[0]:
                yield ready
            else:
                self.rest()

    def coil_frames(self, folder: Path) -> Iterator[Path]:
        """A coil's frames, until it has an end marker or a later folder has begun."""
        while True:
            # Looked at first, so that no frame can slip in between the last look and the end.
            closed = _has_end_marker(folder) or self.coil_folders(folder.parent)[-1:] != [folder]
            ready, waiting = self.poll([folder], in_order=True)
            yield from ready
            if closed and not waiting:
                self.done -= {path for path in self.done if folder in path.parents}
                return
            if not ready:
                self.rest()

    def coil_folders(self, root: Path) -> list[Path]:
        """The subfolders that hold files, in the order in which they began: coil ids need not sort."""
        folders = [path for path in root.iterdir() if path.is_dir()] if root.is_dir() else []
        # Each is looked into only until it has begun, so that a night's finished coils cost nothing.
        for folder in folders:
            if folder not in self._begun and not (folder / RUN_FILE).exists():
                with suppress(OSError, ValueError):
                    self._begun[folder] = min(path.stat().st_mtime_ns for path in folder.iterdir())
        return sorted(self._begun.keys() & folders, key=lambda folder: (self._begun[folder], natural_key(folder.name)))

    def _unchanged_for(self, path: Path) -> float:
        try:
            status = path.stat()
        except OSError:
            return self.patience
        now, state = time.monotonic(), (status.st_size, status.st_mtime_ns)
        if self._changes.get(path, (None,))[0] != state:
            self._changes[path], self._last_news = (state, now), now
            if self._silent:
                self._silent = False
                self.alert("frames are arriving again")
        return now - self._changes[path][1]


def _decodes(path: Path) -> bool:
    try:
        read_image(path, count_pages(path))
    except ImageError:
        return False
    return True


def _has_end_marker(folder: Path) -> bool:
    return any((folder / name).exists() for name in ("END", "END.txt", "end", "end.txt"))
