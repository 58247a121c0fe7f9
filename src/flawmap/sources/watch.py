"""Follow folders that a camera writes into. It polls, since change events do not cross network shares.

A look costs the same however many files are done. A folder is listed only when it has changed, and files that are
written over in place are found by a sweep of fixed pace. What is known of each file is on disk, not in memory.
"""

import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from flawmap._scratch import Scratch
from flawmap.sources.files import SYSTEM_FOLDERS, is_image_name, outputs_in, require_present
from flawmap.sources.frames import Frame, Job, Stamp, read_frame

POLL = 0.2  # Seconds.
_SETTLED = 0.6  # Seconds without a change before a file is tried.
_LATEST_FILES, _LATEST_FOLDERS = 128, 16  # Checked at every look.
_FILES_A_SECOND, _FOLDERS_A_SECOND = 2000, 200  # The sweep's pace.
_LONGEST_SWEEP = 5  # Seconds of that pace that one look makes up for.
_COARSEST_CLOCK = 2.5  # Seconds. A folder is listed once more this long after a change, as its time may hide another.
_REST = 4  # Times as long as a listing took, before the next.
_DISTRUST, _LEAST_DISTRUST = 500, 10  # The same for a busy folder that seems unchanged, and its least, in seconds.
_CHUNK = 4096
_ZERO_TAIL = 512  # Bytes. A file that ends in this many zeros may have been given its size before its content.

# `mark` is a hash of the entry in its folder's listing. `due` is when to hand a file out, or NULL once it is done.
_SCHEMA = """
CREATE TABLE files (path UNIQUE, place, top, mark, inode, size, modified, changed, since, due);
CREATE INDEX marks ON files (mark);
CREATE INDEX places ON files (place) WHERE due IS NOT NULL;
CREATE INDEX tops ON files (top) WHERE due IS NOT NULL;
CREATE INDEX inodes ON files (inode) WHERE due IS NOT NULL;
CREATE TABLE folders (path UNIQUE, real UNIQUE, top, mark, stamp, free, again, stale);
CREATE INDEX folder_marks ON folders (mark);
CREATE TABLE listings (path PRIMARY KEY, marks);
"""


class Arrival(NamedTuple):
    """A file that is new or has changed. It is `ready` once it has been still, and `overdue` after `patience`."""

    path: Path
    stamp: Stamp
    ready: bool
    overdue: bool

    def whole(self, last: Job) -> Frame | None:
        """Its last page, or None if it may still be being written."""
        frame = read_frame(last)
        return frame if self.overdue or not (frame.problem or ends_in_zeros(self.path)) else None


class Watcher:
    """Offers each version of each file until it is told that the file is `done`.

    Args:
        roots: Folders, or single files.
        patience: Seconds for which a file that is not whole, or is gone, is waited for.
        silence: Seconds with no new file after which `alert` is told, once for each silence.
        wanted: Which names to offer.
    """

    def __init__(
        self,
        roots: Sequence[Path],
        patience: float,
        silence: float,
        alert: Callable[[str], None],
        *,
        wanted: Callable[[str], bool] = is_image_name,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        require_present(roots)
        self.patience, self.silence, self.alert, self.clock = patience, silence, alert, clock
        self._roots, self._wanted = [os.fsencode(root) for root in roots], wanted
        self._ask = Scratch(_SCHEMA)
        self._last_news = self._last_look = clock()
        self._silent = False
        self._swept = {"files": 0, "folders": 0}

    def look(self) -> None:
        """Notice what has changed."""
        elapsed, self._last_look = min(self.clock() - self._last_look, _LONGEST_SWEEP), self.clock()
        for root in self._roots:
            if os.path.isdir(root):  # noqa: PTH112
                self._add_folder(root, None, None)
            elif os.path.isfile(root):  # noqa: PTH113
                self._note(root, None, 0, 0)
        for path in dict.fromkeys(self._roots + self._latest("folders", _LATEST_FOLDERS)):
            self._visit(path, busy=True)
        for path in self._sweep("folders", int(elapsed * _FOLDERS_A_SECOND)):
            self._visit(path)
        for path in dict.fromkeys(
            self._latest("files", _LATEST_FILES) + self._sweep("files", int(elapsed * _FILES_A_SECOND))
        ):
            self._check(path)
        if (quiet := self.clock() - self._last_news) > self.silence and not self._silent:
            self._silent = True
            self.alert(f"no new frame for {quiet:.0f} seconds: has the camera stopped?")

    def look_through(self, folder: Path) -> list[Path]:
        """Notice every change below one folder now, whatever it costs, and give its files."""
        top = os.fsencode(folder)
        for (path,) in [(top,), *self._ask("SELECT path FROM folders WHERE path > ? AND path < ?", *_below(top))]:
            self._visit(path, now=True)
        files = self._ask("SELECT path FROM files WHERE path > ? AND path < ?", *_below(top))
        for (path,) in files:
            self._check(path)
        return [Path(os.fsdecode(path)) for (path,) in files]

    def list_roots(self) -> None:
        """Notice the names that have just appeared in the roots themselves."""
        for root in self._roots:
            self._add_folder(root, None, None)
            self._visit(root, now=True)

    def ready(self, most: int) -> list[Arrival]:
        """The first files that are ready, in natural order."""
        query = "SELECT path FROM files INDEXED BY places WHERE due <= ? ORDER BY place LIMIT ?"
        return [file for (path,) in self._ask(query, self.clock(), most) for file in self._offer(path) if file.ready]

    def busy_folders(self) -> list[Path]:
        """The roots' subfolders in which files wait, oldest first. Files in a root itself wait under its own name."""
        rows = self._ask("SELECT top FROM files WHERE due IS NOT NULL GROUP BY top ORDER BY min(modified), min(place)")
        return [Path(os.fsdecode(top)) for (top,) in rows]

    def waiting_in(self, folder: Path) -> list[Arrival]:
        """All files that are not done below one of those folders."""
        query = "SELECT path FROM files INDEXED BY tops WHERE top = ? AND due IS NOT NULL ORDER BY place"
        return [file for (path,) in self._ask(query, os.fsencode(folder)) for file in self._offer(path)]

    def is_waiting_in(self, folder: Path) -> bool:
        query = "SELECT 1 FROM files INDEXED BY tops WHERE top = ? AND due IS NOT NULL LIMIT 1"
        return bool(self._ask(query, os.fsencode(folder)))

    def defer(self, path: Path) -> None:
        """Offer it again when it changes, or when it is overdue."""
        self._ask("UPDATE files SET due = since + ? WHERE path = ?", self.patience, os.fsencode(path))

    def done(self, path: Path) -> None:
        self._ask("UPDATE files SET due = NULL WHERE path = ?", name := os.fsencode(path))
        self._ask("DELETE FROM files WHERE path = ? AND mark IS NULL", name)

    def _offer(self, path: bytes) -> Iterator[Arrival]:
        self._check(path)
        for since, due, *stamp in self._ask(
            "SELECT since, due, size, modified, changed FROM files WHERE path = ?", path
        ):
            now = self.clock()
            yield Arrival(Path(os.fsdecode(path)), Stamp(*stamp), due <= now, since + self.patience <= now)

    def _latest(self, table: str, count: int) -> list[bytes]:
        return [path for (path,) in self._ask(f"SELECT path FROM {table} ORDER BY rowid DESC LIMIT ?", count)]

    def _sweep(self, table: str, count: int) -> list[bytes]:
        rows = self._ask(f"SELECT rowid, path FROM {table} WHERE rowid > ? LIMIT ?", self._swept[table], count + 1)
        self._swept[table] = rows[-1][0] if len(rows) > count else 0
        return [path for _, path in rows]

    def _check(self, path: bytes) -> None:
        for top, mark, inode in self._ask("SELECT top, mark, inode FROM files WHERE path = ?", path):
            self._note(path, top, mark, inode)

    def _note(self, path: bytes, top: bytes | None, mark: int | None, inode: int) -> None:
        """A file that has changed waits afresh, as the latest."""
        known = self._ask("SELECT size, modified, changed, mark FROM files WHERE path = ?", path)
        stamp, now = Stamp.of(path), self.clock()
        if known and (stamp is None or known[0][:3] == stamp):
            if known[0][3] != mark:
                self._ask("UPDATE files SET mark = ? WHERE path = ?", mark, path)
            return
        # A file that was renamed while it waited is not lost.
        for (other,) in self._ask("SELECT path FROM files WHERE inode = ? AND due IS NOT NULL", inode) if inode else ():
            if not os.path.lexists(other):
                self._ask("DELETE FROM files WHERE path = ?", other)
        values = path, _place(path), top, mark, inode, *(stamp or (0, 0, 0)), now, now + _SETTLED
        self._ask("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", *values)
        self._last_news = now
        if self._silent:
            self._silent = False
            self.alert("frames are arriving again")

    def _add_folder(self, path: bytes, top: bytes | None, mark: int | None) -> None:
        # A second way to the same folder is ignored, which also ends a loop of links.
        self._ask(
            "INSERT OR IGNORE INTO folders VALUES (?, ?, ?, ?, '', 0, 0, 0)", path, os.path.realpath(path), top, mark
        )
        self._ask("UPDATE folders SET mark = ? WHERE path = ?", mark, path)

    def _visit(self, path: bytes, *, busy: bool = False, now: bool = False) -> None:
        rows = self._ask("SELECT real, top, mark, stamp, free, again, stale FROM folders WHERE path = ?", path)
        if not rows or (stamp := Stamp.of(path)) is None:
            return
        (real, top, mark, known, free, again, stale), start = rows[0], self.clock()
        changed = known != repr(stamp)
        if not (now or (start >= free and (changed or 0 < again <= start or (busy and start >= stale)))):
            return
        try:
            cost = self._list(path, top)
        except PermissionError:
            # Handed on as an input, so that it gets a record that says it was not inspected.
            self._note(path, top or path, 0, 0)
            return
        except OSError as error:
            # A share that is gone for a while is a silence like any other. A fault of our own tables has no number.
            if error.errno is None:
                raise
            return
        again = start + _COARSEST_CLOCK if changed else again * (start < again)
        times = self.clock() + _REST * cost, again, start + max(_LEAST_DISTRUST, _DISTRUST * cost)
        if changed:
            self._ask(
                "REPLACE INTO folders VALUES (?, ?, ?, ?, ?, ?, ?, ?)", path, real, top, mark, repr(stamp), *times
            )
        else:
            self._ask("UPDATE folders SET free = ?, again = ?, stale = ? WHERE path = ?", *times, path)

    def _list(self, folder: bytes, top: bytes | None) -> float:
        """Compare a folder's entries with its last listing. Gives the seconds that the comparing alone took."""
        stored = self._ask("SELECT marks FROM listings WHERE path = ?", folder)
        before = np.frombuffer(stored[0][0] if stored else b"", np.int64)
        parts, below, cost = [before[:0]], [], 0.0
        is_output, start = outputs_in(Path(os.fsdecode(folder))), self.clock()
        with os.scandir(folder) as entries:
            while chunk := list(islice(entries, _CHUNK)):
                parts.append(marks := np.array([hash((entry.path, _inode(entry))) for entry in chunk], np.int64))
                fresh = np.flatnonzero(~_among(marks, before)).tolist()
                cost += self.clock() - start
                for entry, mark in ((chunk[at], int(marks[at])) for at in fresh):
                    name = os.fsdecode(entry.name)
                    path = entry.name if folder == b"." else entry.path
                    if _is_folder(entry):
                        below += [(path, mark)] * (name not in SYSTEM_FOLDERS)
                    elif self._wanted(name) and not is_output(name):
                        self._note(path, top or folder, mark, _inode(entry))
                start = self.clock()
        after = np.sort(np.concatenate(parts))
        self._ask("REPLACE INTO listings VALUES (?, ?)", folder, after.tobytes())
        for mark in before[~_among(before, after)].tolist():
            self._forget(mark)
        for path, mark in below:
            self._add_folder(path, top or path, mark)
            self._visit(path, now=True)
        return cost

    def _forget(self, mark: int) -> None:
        """Drop an entry that has left its folder. A file that was not done keeps waiting, so that it is missed."""
        places: list[tuple[str, tuple[object, ...]]] = [("mark = ?", (mark,))]
        for (folder,) in self._ask("SELECT path FROM folders WHERE mark = ?", mark):
            places.append(("path > ? AND path < ?", _below(folder)))
            for table in ("folders", "listings"):
                self._ask(f"DELETE FROM {table} WHERE path = ? OR (path > ? AND path < ?)", folder, *_below(folder))
        for where, values in places:
            self._ask(f"DELETE FROM files WHERE {where} AND due IS NULL", *values)
            self._ask(f"UPDATE files SET mark = NULL WHERE {where}", *values)


def ends_in_zeros(path: Path) -> bool:
    """Copies to a Windows share, and some cameras, set a file's size first and fill it later."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                file.seek(-_ZERO_TAIL, os.SEEK_END)
                return not any(file.read())
    return False


def _is_folder(entry: "os.DirEntry[bytes]") -> bool:
    try:
        return entry.is_dir()
    except OSError:
        return False


def _inode(entry: "os.DirEntry[bytes]") -> int:
    """What a file keeps when it is renamed. Windows lists its time of creation for free, but not its number."""
    return (entry.stat(follow_symlinks=False).st_ctime_ns if os.name == "nt" else entry.inode()) % 2**63


def _among(values: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    return np.searchsorted(ordered, values, "right") > np.searchsorted(ordered, values)


def _below(folder: bytes) -> tuple[bytes, bytes]:
    """The range of the paths within a folder."""
    return folder + os.sep.encode(), folder + bytes([ord(os.sep) + 1])


def _place(path: bytes) -> bytes:
    """Bytes that sort as `natural_key` does: each number follows its length."""
    return re.sub(rb"0*(\d+)", lambda number: b"\1%c%s" % (min(len(number[1]), 255), number[1]), path.lower())
