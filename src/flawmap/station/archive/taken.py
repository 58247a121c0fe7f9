"""What a camera has taken of its files, so that a restart neither loses nor repeats one."""

import os
from pathlib import Path

from sqlalchemy import delete, insert, select

from flawmap.station.archive.database import Archive
from flawmap.station.archive.schema import taken

_SWEEP = 2000  # Notes checked at a time.


class Taken:
    def __init__(self, archive: Archive, camera: str) -> None:
        self._archive, self._camera, self._swept = archive, camera, b""
        self._own = taken.c.camera == camera

    def get(self, path: Path) -> str | None:
        return self._archive.value(select(taken.c.note).where(self._own, taken.c.path == os.fsencode(path)))

    def put(self, path: Path, note: str) -> None:
        with self._archive.writing() as connection:
            row = {"camera": self._camera, "path": os.fsencode(path), "note": note}
            connection.execute(insert(taken).prefix_with("OR REPLACE"), row)

    def forget_some_that_are_gone(self, root: Path) -> None:
        # An empty folder may be a share that is not mounted.
        if not root.is_dir() or not any(root.iterdir()):
            return
        query = select(taken.c.path).where(self._own, taken.c.path > self._swept).order_by(taken.c.path)
        paths = [row["path"] for row in self._archive.rows(query.limit(_SWEEP))]
        self._swept = paths[-1] if len(paths) == _SWEEP else b""
        if gone := [path for path in paths if not os.path.lexists(path)]:
            with self._archive.writing() as connection:
                connection.execute(delete(taken).where(self._own, taken.c.path.in_(gone)))
