"""Image files as frames, each known by what it shows and not by its name."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import xxhash

from flawmap._arrays import Array
from flawmap.decoding.images import count_pages, read_image
from flawmap.errors import ImageError
from flawmap.imaging.picture import as_pixels, identity

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Job(NamedTuple):
    """One image: its place in the run, its file, and its page if the file has several."""

    number: int
    path: Path
    page: int | None

    @property
    def name(self) -> str:
        return f"{self.path}, page {self.page}" if self.page else str(self.path)

    @property
    def slug(self) -> str:
        """A name for its pictures that is unique in the run and safe on any file system."""
        stem = re.sub(r"[^A-Za-z0-9_-]+", "_", self.path.stem)[:60]
        return f"{self.number:06d}-{stem}" + (f"-p{self.page}" if self.page else "")


def plan(paths: Iterable[Path], first: int = 1) -> list[Job]:
    """A job for every page of every file."""
    jobs: list[Job] = []
    for path in paths:
        pages = count_pages(path)
        for page in range(1, pages + 1):
            jobs.append(Job(first + len(jobs), path, page if pages > 1 else None))
    return jobs


def located(path: Path) -> Path:
    """One name for a file, from whichever working folder and through whichever links its folder is reached."""
    return Path(os.path.realpath(path.parent), path.name)


class Stamp(NamedTuple):
    """A file's size and times, in nanoseconds. A copy may keep `modified`, but any write moves `changed`."""

    size: int
    modified: int
    changed: int

    @classmethod
    def of(cls, path: str | bytes | Path) -> "Stamp | None":
        try:
            status = os.stat(path)  # noqa: PTH116 (a watch takes thousands a second)
        except OSError:
            return None
        return cls(status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    def still_fits(self, path: str | bytes | Path) -> bool:
        """Whether the path still holds the file that was stamped, as far as can be told without reading it."""
        return (now := self.of(path)) is not None and now[:2] == self[:2]


@dataclass(frozen=True, eq=False)
class Frame:
    """One picture from a camera.

    Attributes:
        identity: A hash of its pixels. Without pixels, it is a hash of the file's size and time.
        time: When it was taken, or its file was written.
        pixels: None if there are none, and then `problem` says why.
        stamp: Of its file, from before it was read.
    """

    identity: str
    time: datetime | None
    pixels: Array | None
    problem: str | None = None
    stamp: Stamp | None = None


def read_frame(job: Job) -> Frame:
    """A bad file gives a frame without pixels, never an error."""
    stamp = Stamp.of(job.path)
    try:
        pixels = pixels_of(job)
    except (ImageError, MemoryError) as error:
        return without_pixels(stamp, error.cause if isinstance(error, ImageError) else "out of memory")
    return Frame(identity(pixels).hex(), _time(stamp), pixels, None, stamp)


def pixels_of(source: Job | Array) -> Array:
    """Checked pixels, or an `ImageError`."""
    return as_pixels(read_image(source.path, source.page) if isinstance(source, Job) else source)


def without_pixels(stamp: Stamp | None, problem: str) -> Frame:
    return Frame(xxhash.xxh3_128_hexdigest(repr(stamp and stamp[:2]).encode()), _time(stamp), None, problem, stamp)


def _time(stamp: Stamp | None) -> datetime | None:
    return _EPOCH + timedelta(microseconds=stamp.modified // 1000) if stamp else None
