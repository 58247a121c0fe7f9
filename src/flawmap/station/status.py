"""How the line stands now, for the health check, the metrics, OPC UA and the live screen."""

import time
from typing import Literal

from pydantic import BaseModel

from flawmap._version import __version__
from flawmap.records.defect import Side
from flawmap.records.result import Verdict
from flawmap.report.views import Marks, StripView, strip_view
from flawmap.station.archive.database import storable
from flawmap.station.archive.review import Found, found
from flawmap.station.line.coil import OpenCoil
from flawmap.station.line.feed import Feed
from flawmap.station.line.supervisor import Line
from flawmap.store.summary import is_open
from flawmap.strip.holds import HoldFinder

_LATEST = 8  # Crops.
_GAPS, _EDGES = 200, 400  # The latest of each, which is more than the screen shows.


class CameraState(BaseModel):
    """`seconds_behind` is the age of the oldest frame that waits in memory."""

    name: str
    side: Side
    trouble: str | None
    frames: int
    lost_frames: int
    skipped_rows: int
    pixels: int
    frames_a_second: float
    seconds_behind: float
    files_waiting: int


class Health(BaseModel):
    status: Literal["ok", "alarm"]
    version: str = __version__
    alarms: dict[str, str]
    load: float
    cameras: list[CameraState]


class CoilState(BaseModel):
    """While it is `open`, the verdict is `not_inspected` unless something already holds or rejects it."""

    id: int
    coil_id: str
    product: str
    open: bool
    verdict: Verdict
    reason: str
    defects: int
    rows: int
    length_m: float | None
    not_inspected_m: float | None
    rows_not_inspected: int
    repeats: int
    sound_so_far: bool


class Live(BaseModel):
    """`coil` is the newest that is open, or else the last. `strip` has all its defects from the row `since`."""

    health: Health
    coil: CoilState | None
    last: CoilState | None
    strip: StripView | None
    since: int
    latest: list[Found]


def _camera(feed: Feed) -> CameraState:
    running = feed.last and feed.interval and time.monotonic() - feed.last.time < max(2, 3 * feed.interval)
    return CameraState(
        name=feed.camera.name,
        side=feed.camera.side,
        trouble=feed.trouble and storable(feed.trouble),
        frames=feed.frames,
        lost_frames=feed.lost_frames,
        skipped_rows=feed.backlog.skipped_rows,
        pixels=feed.backlog.pixels,
        frames_a_second=round(1 / feed.interval, 1) if running else 0,
        seconds_behind=round(feed.backlog.seconds_behind, 2),
        files_waiting=feed.source.files_waiting,
    )


def health(line: Line) -> Health:
    alarms = line.alarms.active
    return Health(
        status="alarm" if alarms else "ok",
        alarms=alarms,
        load=round(line.load, 2),
        cameras=list(map(_camera, line.feeds)),
    )


def current(line: Line) -> OpenCoil | None:
    return next(reversed(line.open.copy().values()), line.last_closed)


def coil_state(coil: OpenCoil | None) -> CoilState | None:
    if not coil:
        return None
    summary = coil.summary
    facts = summary.model_dump(include=set(CoilState.model_fields) - {"repeats"}) | {"reason": storable(summary.reason)}
    own = {"id": coil.id, "product": coil.product, "open": is_open(summary), "repeats": len(summary.repeats)}
    return CoilState.model_validate(
        facts | own | {"rows_not_inspected": summary.rows_not_inspected, "sound_so_far": own["open"] and coil.sound}
    )


def live(line: Line) -> Live:
    coil, strip, latest, since = current(line), None, [], 0
    if coil:
        summary, recent, marks, finder = coil.summary, list(coil.recent.copy()), Marks(), HoldFinder(coil.recipe)
        for stored in recent:
            marks.add(stored.defect)
            finder.add(stored.defect)
        shown = summary.model_copy(
            update={"not_inspected": summary.not_inspected[-_GAPS:], "edges": summary.edges[-_EDGES:]}
        )
        strip = strip_view(shown, marks, finder.holds([]), [], coil.recipe)
        since = recent[0].defect.box[3] if len(recent) == coil.recent.maxlen else 0
        latest = [found(coil.id, one, one.defect.kind in coil.recipe.harmless) for one in recent[: -_LATEST - 1 : -1]]
    return Live(
        health=health(line),
        coil=coil_state(coil),
        last=coil_state(line.last_closed),
        strip=strip,
        since=since,
        latest=latest,
    )
