"""Tell when a coil's folder is complete: by its END file, or by the next coil. A watch and a station share this."""

import re
from dataclasses import dataclass
from pathlib import Path

from flawmap.sources.fields import FramePattern
from flawmap.sources.files import is_image_name, natural_key
from flawmap.sources.frames import Stamp

_END_NAMES = ("END", "END.txt", "END.TXT", "End", "End.txt", "end", "end.txt")
_QUIET = 5.0  # Seconds without a frame before the next coil may close one that has no END, or a gap is given up on.
_PAUSES = 3  # The same, as a multiple of the longest that the coil has gone without a frame.
NO_END = "it has no END file, and the folder that followed it does not look like the next coil"
VANISHED = "its folder vanished before it was closed"
BEGUN_AGAIN = "it had no END file when its id was used again"
STRANGERS = "its folder holds frames that went to another pass or coil"


def is_wanted(name: str) -> bool:
    return is_image_name(name) or name in _END_NAMES


def is_frame(path: Path, pattern: FramePattern | None) -> bool:
    return is_image_name(path.name) and not (pattern and not pattern.match(path))


def end_marker(folder: Path) -> int | None:
    """When the folder's END file was written."""
    stamps = (Stamp.of(folder / name) for name in _END_NAMES)
    return next((stamp.modified for stamp in stamps if stamp), None)


def kind_of(coil: str, first_frame: Path, width: int | None) -> object:
    """What the coils of one camera share, and a folder of thumbnails does not."""
    return width, re.sub(r"[0-9]+", "", first_frame.name.replace(coil, ""))


@dataclass
class Pace:
    """How one coil's frames have been coming, by the caller's clock."""

    last_frame: float = 0.0
    longest_pause: float = 0.0
    gap: tuple[Path, float] | None = None

    def note_frame(self, now: float) -> None:
        self.longest_pause, self.last_frame = max(self.longest_pause, now - self.last_frame), now

    def usual_pause(self, at_most: float) -> float:
        return max(_QUIET, min(_PAUSES * self.longest_pause, at_most))

    def hopes_for_those_before(self, path: Path, now: float, patience: float) -> bool:
        """Whether to wait a little for the frames missing before this one: writers may overtake each other."""
        if not self.gap or self.gap[0] != path:
            self.gap = path, now
        return now - self.gap[1] < min(_QUIET, patience)


class Beginnings:
    """When the latest coil began, by its first file's time: for each kind of coil, and under None for all."""

    def __init__(self) -> None:
        self._latest: dict[object, tuple[int, object]] = {}

    def note(self, coil: str, kind: object, first_written: int) -> None:
        began = first_written, natural_key(coil)
        for among in (kind, None):
            self._latest[among] = max(self._latest.get(among, began), began)

    def any_after(self, coil: str, kind: object, last_written: int) -> bool:
        """Whether another coil began after this one's last frame. A second camera's folder did not."""
        last = last_written, natural_key(coil)
        return self._latest.get(kind, last) > last
