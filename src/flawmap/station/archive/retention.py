"""Delete the pictures and defects of old coils and parts, if the user has set a retention.

Verdicts, decisions, trends, labelled crops and frames with a missed defect are kept.
"""

import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from sqlalchemy import delete, select, update

from flawmap.sources.files import RUN_FILE, RUN_OUTPUT
from flawmap.station.archive import frames as kept_frames
from flawmap.station.archive.coils import folder_of
from flawmap.station.archive.database import Archive
from flawmap.station.archive.schema import coils, defects, frames, misses

_AT_ONCE = 50  # Coils, so that the line's own writes are not kept waiting.
_DAY = 86_400


def expire(archive: Archive, days: float) -> None:
    oldest = time.time() - days * _DAY
    due = select(coils.c.id).where(coils.c.at < oldest, ~coils.c.open, ~coils.c.expired).limit(_AT_ONCE)
    for coil in (row["id"] for row in archive.rows(due)):
        unmarked = (frames.c.coil == coil) & frames.c.id.not_in(select(misses.c.frame))
        with archive.writing() as connection:
            connection.execute(delete(defects).where(defects.c.coil == coil))
            gone = connection.execute(delete(frames).where(unmarked).returning(frames.c.id, frames.c.suffix)).all()
        for number, suffix in gone:
            for ending in (suffix, ".jpg"):
                kept_frames.file_of(archive, number, ending).unlink(missing_ok=True)
        _empty(folder_of(archive, coil), but=(RUN_FILE, "coil.json"))
        with archive.writing() as connection:
            connection.execute(update(coils).where(coils.c.id == coil).values(expired=True))
    for folder in (archive.folder / "parts").glob("????-??-??"):
        with suppress(ValueError):
            if datetime.fromisoformat(folder.name).timestamp() + _DAY < oldest:
                _empty(folder)


def _empty(folder: Path, but: tuple[str, ...] = ()) -> None:
    """Of what flawmap wrote there."""
    for path in sorted(folder.rglob("*"), reverse=True):
        name = path.relative_to(folder).as_posix()
        if RUN_OUTPUT.fullmatch(name) and name not in but:
            path.unlink(missing_ok=True)
    for path in [*sorted(folder.rglob("*/"), reverse=True), folder]:
        with suppress(OSError):
            path.rmdir()
