"""The file that says that a coil's folder is complete."""

from pathlib import Path

from flawmap.sources.files import is_image_name
from flawmap.sources.frames import Stamp

_END_NAMES = ("END", "END.txt", "END.TXT", "End", "End.txt", "end", "end.txt")
QUIET = 5.0  # Seconds without a frame before the next coil may close one that has no END, or a gap is given up on.
PAUSES = 3  # The same, as a multiple of the longest that the coil has gone without a frame.
NO_END = "it has no END file, and the folder that followed it does not look like the next coil"
VANISHED = "its folder vanished before it was closed"
BEGUN_AGAIN = "it had no END file when its id was used again"
STRANGERS = "its folder holds frames that went to another pass or coil"


def is_wanted(name: str) -> bool:
    return is_image_name(name) or name in _END_NAMES


def end_marker(folder: Path) -> int | None:
    """When the folder's END file was written."""
    stamps = (Stamp.of(folder / name) for name in _END_NAMES)
    return next((stamp.modified for stamp in stamps if stamp), None)
