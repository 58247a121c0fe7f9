"""A drawn line: two cameras above the strip and one below, with a fortnight of coils behind it."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing
from datetime import datetime, timedelta
from functools import lru_cache
from pathlib import Path

import numpy as np

from flawmap._arrays import Array
from flawmap.errors import SettingError
from flawmap.records.recipe import Recipe
from flawmap.records.station import Camera, Description, OpcUa, Storage
from flawmap.sources.cameras.messages import Begin, End, Lost, Message, Player, Rows
from flawmap.station.archive import history, products
from flawmap.station.archive.database import Archive
from flawmap.station.service import Station, running
from flawmap.synthetic import Surface

_HEIGHT, _WIDTH, _MARGIN = 256, 1024, 40  # Of one side's frame, and of the dark on either side of the strip.
_FRAMES, _OLD_FRAMES, _FRAME_TIME = 64, 8, 0.125
_OLD_COILS = 14
_PITCH = 754  # Rows: a roll of 600 mm.
_COLUMNS = {"top-left": slice(0, 560), "top-right": slice(464, _WIDTH), "bottom": slice(0, _WIDTH)}
# What each coil has besides a few pits and drops, in turn.
_FAULTS = ("roll mark", "nothing", "crack", "lost frames", "cluster")

DESCRIPTION = Description(
    name="Demo line",
    cameras=(Camera(name="top-left"), Camera(name="top-right", offset=464), Camera(name="bottom", side="bottom")),
    opcua=OpcUa(port=0),
    storage=Storage(alarm_gb=1, keep_frames=1),
)
_SETTINGS = {
    "pixel_size": {"across": 1, "along": 2.5},
    "rolls": [{"name": "F3 work roll", "diameter_mm": 600}],
    "other_defects": "pass",
    "rules": [
        {"name": "crack", "verdict": "reject", "min_length_mm": 200},
        {"name": "cluster", "verdict": "hold", "count": 6, "per_metres": 1.5},
        {"name": "large mark", "verdict": "hold", "min_area_mm2": 1200},
    ],
}
RECIPES = {
    "DC01 sheet": Recipe.model_validate(_SETTINGS),
    "DX51 sheet": Recipe.model_validate(_SETTINGS | {"min_area": 8}),
}


@lru_cache(maxsize=16)
def _frame(coil: int, frames: int, side: str, number: int) -> Array:
    seed = [coil, number, side == "top"]
    random, fault = np.random.default_rng(seed), _FAULTS[coil % len(_FAULTS)]
    surface = Surface(_HEIGHT, _WIDTH, seed=int(random.integers(2**32)), vignette=0)

    def somewhere() -> tuple[int, int]:
        return int(random.integers(2 * _MARGIN, _WIDTH - 2 * _MARGIN)), int(random.integers(24, _HEIGHT - 24))

    if random.random() < 0.12:
        surface.pit(somewhere(), 5, -45)
    if random.random() < 0.08:
        surface.drop(somewhere(), random.uniform(7, 13 if fault == "cluster" else 11), -50)
    if random.random() < 0.04:
        surface.scratch(somewhere(), 40, random.uniform(70, 110), 40)
    if fault == "roll mark" and side == "bottom" and (row := -number * _HEIGHT % _PITCH) < _HEIGHT - 6:
        surface.pit((300, row), 6, -55)
    if number == frames // 2 and side == "top":
        if fault == "crack":
            surface.scratch((512, 128), 420, 8, -50, 3)
        for _ in range(8 * (fault == "cluster")):
            surface.pit(somewhere(), 5, -50)
    surface.values[:, :_MARGIN] /= 25
    surface.values[:, -_MARGIN:] /= 25
    return surface.pixels()


class DrawnCamera(Player):
    """`first` numbers the first coil. From 0, the first few are old ones, which come as fast as they can."""

    def __init__(self, camera: Camera, first: int) -> None:
        super().__init__()
        self._camera, self._number = camera, first

    def unasked(self) -> Iterator[Message]:
        days = max(_OLD_COILS - self._number, 0)
        started = (datetime.now().astimezone() - timedelta(days=days)).isoformat(timespec="seconds")
        yield Begin(name := f"C-{40400 + self._number}", list(RECIPES)[self._number % 3 == 2], started)
        yield from self.play(name)
        yield End(name)
        self._number += 1

    def play(self, coil: str | None) -> Iterator[Message]:
        old, start = self._number < _OLD_COILS, time.monotonic()
        frames, lossy = _OLD_FRAMES if old else _FRAMES, _FAULTS[self._number % len(_FAULTS)] == "lost frames"
        for number in range(frames):
            if lossy and self._camera.side == "bottom" and 0 <= number - frames // 2 < 2:
                yield Lost(1, "incomplete: part of a frame never came", coil)
            else:
                pixels = _frame(self._number, frames, self._camera.side, number)
                yield Rows(pixels[:, _COLUMNS[self._camera.name]], coil)
            time.sleep(max(0.0, start + (number + 1) * _FRAME_TIME * (not old) - time.monotonic()))


def running_demo(folder: Path) -> AbstractContextManager[Station]:
    with closing(Archive(folder)) as archive:
        if products.listed(archive) and not archive.fact("demo"):
            raise SettingError(f"{folder} holds a real station's data: give the demo another folder")
        archive.note_fact("demo", True)
        first = history.search(archive, history.Search(limit=1)).total
    return running(
        DESCRIPTION, folder, {camera.name: DrawnCamera(camera, first) for camera in DESCRIPTION.cameras}, RECIPES
    )
