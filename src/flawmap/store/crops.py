"""A stored run's defects with their pixels, and the features that have been computed of them."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from flawmap._arrays import Array
from flawmap._files import naming
from flawmap.decoding.images import encode_image, exact_suffix, read_image
from flawmap.errors import SettingError
from flawmap.imaging.drawing import viewable
from flawmap.imaging.network import Network
from flawmap.imaging.picture import as_pixels, identity
from flawmap.naming.crops import window
from flawmap.naming.likeness import describe
from flawmap.records.defect import Defect
from flawmap.sources.files import RUN_OUTPUT
from flawmap.store.records import CoilDefect, Record, read_lines
from flawmap.store.run_folder import FEATURES, RunInfo

_TABLE = "format_1"


class Cut(NamedTuple):
    """A defect with its `crop`. In a scan, `place` is its record's line, from 1; in a coil it is 0.

    `source` and `page` are the image's, or `source` is the coil's id.
    """

    place: int
    source: str
    page: int | None
    defect: Defect


def store_crop(folder: Path, defect: Defect) -> CoilDefect:
    """Of a coil's defect, whose line this gives."""
    stem = f"crops/{defect.id // 1000}/{defect.id}"
    exact = stem + exact_suffix(defect.crop)
    view = exact if defect.crop.dtype == np.uint8 else f"{stem}.jpg"
    if defect.id == 1 or defect.id % 1000 == 0:
        (folder / stem).parent.mkdir(parents=True, exist_ok=True)
    # One that is replayed from the journal has no pixels, and its files are there.
    for name in {exact, view} if defect.crop.size else ():
        with naming(path := folder / name):
            path.write_bytes(encode_image(defect.crop if name == exact else viewable(defect.crop), path.suffix))
    return CoilDefect(number=defect.id, crop=view, pixels=exact, defect=defect)


def stored_crops(folder: Path) -> Iterator[Cut]:
    if (info := RunInfo.of(folder)).kind == "coil":
        for stored in read_lines(folder / "defects.jsonl", CoilDefect):
            yield Cut(0, info.coil_id or "", None, replace(stored.numbered, crop=_read(folder, stored.pixels)))
        return
    for place, record in enumerate(read_lines(folder / "results.jsonl", Record), 1):
        pixels = _read(folder, record.crops) if record.defects else np.zeros(0)
        for defect in record.defects:
            assert defect.crop_box
            crop = as_pixels(pixels[window(defect.crop_box)].copy())
            yield Cut(place, record.source, record.page, replace(defect, crop=crop))


def _read(folder: Path, name: str | None) -> Array:
    if not (name and RUN_OUTPUT.fullmatch(name)):
        raise SettingError(
            f"{folder} was stored without its defects' own pixels, as by 0.1.0: inspect its images again"
        )
    return as_pixels(read_image(folder / name))


class Features:
    """Describes a run's crops, each only once however often the run is taught again. Any thread may call it."""

    def __init__(self, folder: Path, network: Network) -> None:
        self._path, self._network, self._lock = folder / FEATURES, network, threading.Lock()
        self._database: sqlite3.Connection | None = None

    def __call__(self, crop: Array) -> Array:
        for (known,) in self._ask(f"SELECT row FROM {_TABLE} WHERE crop = ?", key := identity(crop)):
            return np.frombuffer(known, "<f2")
        row = describe(crop, self._network)
        self._ask(f"REPLACE INTO {_TABLE} VALUES (?, ?)", key, row.astype("<f2").tobytes())
        return row

    def _ask(self, query: str, *values: bytes) -> list[tuple[bytes]]:
        # It only saves time, so a folder that is read-only or a file that is damaged is no fault.
        with self._lock, suppress(sqlite3.Error):
            if not self._database:
                self._database = sqlite3.connect(self._path, isolation_level=None, check_same_thread=False)
                self._database.executescript(
                    f"PRAGMA synchronous = OFF; CREATE TABLE IF NOT EXISTS {_TABLE} (crop PRIMARY KEY, row)"
                )
            return self._database.execute(query, values).fetchall()
        return []

    def close(self) -> None:
        if self._database:
            self._database.close()
