"""`flawmap-resume.jsonl`: what an unfinished coil needs to go on without the frames that it has done.

Its first line is where the rest begins. Then each frame is noted before it is inspected, and each band after.
"""

import base64
import json
import zlib
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from flawmap._files import Log, write_whole
from flawmap.errors import FlawmapError
from flawmap.imaging.outlines import Outlines
from flawmap.inspection.measuring import Measures
from flawmap.naming.namer import Name
from flawmap.store.records import Record, Stored, read_one
from flawmap.store.run_folder import JOURNAL
from flawmap.strip.bands import Band, Gap
from flawmap.strip.pieces import Pieces

_LEAST_PACKED = 1024  # Bytes. Compressing less costs more time than it saves.


class Start(Stored):
    """The coil up to row `rows`, with the first `defects` lines of `defects.jsonl`."""

    rows: int = 0
    defects: int = 0
    gaps: tuple[Gap, ...] = ()
    edges: tuple[tuple[int, int, int], ...] = ()


class Placed(Stored):
    """A frame that supplies the coil's rows `start` to `stop`, after `missing` frames that never came.

    Attributes:
        record: As far as it is known.
        voids: For a frame that has no place: the rows that it casts doubt on.
    """

    record: Record
    start: int
    stop: int
    missing: int = 0
    voids: tuple[int, int] | None = None


class Journal:
    def __init__(self, folder: Path) -> None:
        self._path = folder / JOURNAL
        if not self._path.exists():
            write_whole(self._path, Start().line())
        self.start, self._log = read_one(self._path, Start), Log(self._path)

    @property
    def size(self) -> int:
        return self._log.size

    def entries(self) -> Iterator[tuple[int, Placed | Band]]:
        """Each entry, with where it lies in the file."""
        with self._path.open("rb") as file:
            offset = len(file.readline())
            for number, line in enumerate(file, 2):
                try:
                    entry = _entry(json.loads(line, object_hook=_array))
                except (ValueError, TypeError, KeyError, zlib.error):
                    raise FlawmapError(f"{self._path}, line {number}: damaged, so the coil cannot go on") from None
                yield offset, entry
                offset += len(line)

    def add(self, entry: Placed | Band) -> None:
        if isinstance(entry, Placed):
            self._log.append(entry.line())
            return
        # A piece that touches neither end of its band is a whole defect, whose crop is already stored.
        crops = [crop if cut else crop[:0] for crop, cut in zip(entry.pieces.crops, entry.cut().tolist(), strict=True)]
        pieces = vars(entry.pieces) | {"crops": crops}
        self._log.append(json.dumps(vars(entry) | {"pieces": pieces}, default=_plain).encode() + b"\n")

    def shorten(self, start: Start, offset: int) -> None:
        """Close it, keeping only the entries from `offset`."""
        self.close()

        def tail() -> Iterator[bytes]:
            with self._path.open("rb") as file:
                file.seek(offset)
                yield from file

        write_whole(self._path, chain([start.line()], tail()))

    def close(self) -> None:
        self._log.close()


def _plain(value: Any) -> dict[str, Any]:
    if not isinstance(value, np.ndarray):
        return vars(value)
    data = zlib.compress(value.tobytes(), 1) if value.nbytes >= _LEAST_PACKED else value.tobytes()
    return {"array": [value.dtype.str, value.shape, value.nbytes >= _LEAST_PACKED, base64.b64encode(data).decode()]}


def _array(table: dict[str, Any]) -> Any:
    if "array" not in table:
        return table
    dtype, shape, packed, text = table["array"]
    data = base64.b64decode(text)
    return np.frombuffer(zlib.decompress(data) if packed else data, dtype).reshape(shape)


def _entry(table: dict[str, Any]) -> Placed | Band:
    if "record" in table:
        return Placed.model_validate(table)
    table["pieces"], table["gaps"] = _pieces(table["pieces"]), list(map(tuple, table["gaps"]))
    return Band(**table)


def _pieces(table: dict[str, Any]) -> Pieces:
    table["measures"] = Measures(**table["measures"] | {"outlines": Outlines(**table["measures"]["outlines"])})
    table["names"] = [name and Name(*name) for name in table["names"]]
    return Pieces(**table)
