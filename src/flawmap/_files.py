"""Write output without harming what is there."""

import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from flawmap.errors import SettingError

# Seconds between tries. On Windows, a virus scanner or a viewer that has a file open blocks its replacement.
_PAUSES = (0.01, 0.05, 0.2)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """The system's errors in writing, such as a full disk, name no file, or a temporary one."""
    try:
        yield
    except OSError as error:
        if error.strerror:
            error.filename, error.filename2 = str(path), None
        raise


def insist(action: Callable[[], object]) -> None:
    """Do something to a file that a reader may have open for a moment."""
    for pause in _PAUSES:
        with suppress(PermissionError):
            action()
            return
        time.sleep(pause)
    action()


def write_whole(path: Path, data: bytes | Iterable[bytes]) -> None:
    """Write so that the file is never seen half done, even if two workers write it at once."""
    partial = path.with_name(f".{uuid.uuid4().hex}.part")
    with naming(path):
        try:
            with partial.open("wb") as file:
                file.writelines([data] if isinstance(data, bytes) else data)
            try:
                insist(lambda: partial.replace(path))
            except PermissionError:
                # Most readers that block a replacement still allow writing.
                path.write_bytes(partial.read_bytes())
        finally:
            partial.unlink(missing_ok=True)


class Log:
    """A file of lines to append to. It goes on from its first `keep` whole lines, or from all of them."""

    def __init__(self, path: Path, keep: int | None = None) -> None:
        self.path, self.lines, self.size = path, 0, 0
        path.touch()
        with path.open("rb") as file:
            for line in file:
                if self.lines == keep or not line.endswith(b"\n"):
                    break
                self.lines, self.size = self.lines + 1, self.size + len(line)
        self._file = path.open("r+b", buffering=0)
        self._file.truncate(self._file.seek(self.size))

    def append(self, data: bytes) -> None:
        """All of it or none of it, even on a full disk."""
        rest = data
        with naming(self.path):
            try:
                while rest:
                    rest = rest[self._file.write(rest) :]
            except BaseException:
                self._file.truncate(self._file.seek(self.size))
                raise
        self.lines, self.size = self.lines + data.count(b"\n"), self.size + len(data)

    def close(self) -> None:
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def require_unused(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise SettingError(f"{folder} is in use: give an empty or new folder")
