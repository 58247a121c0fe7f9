"""Routes for the line as it runs: health, commands, parts and events."""

import asyncio
import json
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Header, HTTPException, Query, Request, Response
from fastapi.responses import StreamingResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel

from flawmap.decoding.images import encode_image
from flawmap.imaging.drawing import thumbnail, viewable
from flawmap.records.station import Right
from flawmap.sources.files import RUN_OUTPUT
from flawmap.station import status
from flawmap.station.archive import events, frames, history, parts, products
from flawmap.station.archive.database import NotFoundError
from flawmap.station.archive.history import Id
from flawmap.station.commands import Ending, Starting
from flawmap.station.line.feed import Shot
from flawmap.station.service import Station
from flawmap.station.web.common import IMAGE_BODY, Number, Own, Upload, file_or_404, giving, uploaded_frame
from flawmap.store.records import Record

routes = APIRouter(tags=["line"])
MOST_STREAMS = 32
_CLOSING = 30.0  # Seconds that the end of a coil is waited for.
_LOOK, _KEEPALIVE = 0.1, 50  # Seconds between looks for events, and looks between signs of life.
# A large image takes a gigabyte, and the allocator keeps some of that for each thread that has inspected one.
_inspecting = ThreadPoolExecutor(2, "parts")


class About(BaseModel):
    """`login` and `right` are the caller's."""

    name: str
    product: str
    cameras: list[str]
    opcua: str | None
    login: str | None
    right: Right


class Events(BaseModel):
    """Give `last` as the next request's `after`."""

    items: list[dict[str, Any]]
    last: int


class Parts(BaseModel):
    items: list[parts.Part]


@routes.get("/api/station")
async def about(station: Own, request: Request) -> About:
    user, cameras = request.state.user, [camera.name for camera in station.described.cameras]
    own = {"name": station.described.name, "product": station.line.default_product, "opcua": station.opcua}
    return About.model_validate(
        own | {"cameras": cameras, "login": user and user.name, "right": user.right if user else "manage"}
    )


@routes.get("/api/health")
async def health(station: Own) -> status.Health:
    """It answers 200 whenever the station runs. `status` is `alarm` while any alarm is raised."""
    return status.health(station.line)


@routes.get("/api/live")
def live(station: Own) -> status.Live:
    return status.live(station.line)


@routes.get("/metrics", **giving("text/plain"))
def metrics(request: Request) -> Response:
    return Response(generate_latest(request.app.state.metrics), media_type=CONTENT_TYPE_LATEST)


@routes.post("/api/line/start")
def start(station: Own, command: Starting) -> history.Coil:
    """Start a coil, which ends the one before."""
    return history.coil(station.archive, command.obey(station.line).id)


@routes.post("/api/line/end")
def end(station: Own, command: Ending | None = None) -> history.Coil:
    """End the coil, and wait for its verdict. If that takes over 30 seconds, the coil is given as it is: `open`."""
    (coil := (command or Ending()).obey(station.line)).closed.wait(_CLOSING)
    return history.coil(station.archive, coil.id)


def _last_shot(station: Station, camera: str) -> Shot:
    for feed in station.line.feeds:
        if feed.camera.name == camera and feed.last:
            return feed.last
    raise NotFoundError(f"there is no frame from a camera '{camera}'")


@routes.get("/api/cameras/{camera}/frame", **giving("image/jpeg"))
def latest_frame(station: Own, camera: str) -> Response:
    view = thumbnail(viewable(_last_shot(station, camera).pixels), 1600)
    return Response(encode_image(view, ".jpg"), media_type="image/jpeg")


@routes.post("/api/cameras/{camera}/keep")
def keep_frame(station: Own, camera: str) -> frames.Frame:
    """Keep the camera's latest frame, to calibrate from or to mark a missed defect in."""
    pixels, coil = _last_shot(station, camera).pixels, status.current(station.line)
    owner = (
        (coil.product, coil.id if coil.id in station.line.open else None)
        if coil
        else (station.line.default_product, None)
    )
    return frames.frame(station.archive, frames.add(station.archive, pixels, *owner, camera))


@routes.post("/api/inspect", openapi_extra=IMAGE_BODY, response_model=Record)
def inspect(
    station: Own,
    upload: Upload,
    product: Annotated[str | None, Query(max_length=80)] = None,
    name: Annotated[str, Query(max_length=200, description="The record's `source`.")] = "upload",
) -> Response:
    """Inspect a discrete part. The body is an image file; one that cannot be read gets a `not_inspected` record."""
    version = products.active(station.archive, product := product or station.line.default_product)
    recipe = station.line.recipe(version)
    record = _inspecting.submit(
        lambda: parts.inspect(station.archive, uploaded_frame(upload), name, product, version, recipe)
    ).result()
    return Response(record.line(), media_type="application/json")


@routes.get("/api/parts")
def list_parts(station: Own, limit: Annotated[int, Query(ge=1, le=1000)] = 100, before: Id | None = None) -> Parts:
    return Parts(items=parts.listed(station.archive, limit, before))


@routes.get("/api/parts/{part}", response_model=Record)
def part(station: Own, part: Number) -> Response:
    return Response(parts.stored(station.archive, part)[0].line(), media_type="application/json")


@routes.get("/api/parts/{part}/{picture}", **giving("image/png", "image/jpeg"))
def part_picture(station: Own, part: Number, picture: Literal["mask", "overlay"]) -> Response:
    record, folder = parts.stored(station.archive, part)
    if not RUN_OUTPUT.fullmatch(name := getattr(record, picture) or ""):
        raise NotFoundError(f"part {part} has no {picture}")
    return file_or_404(folder / name)


@routes.get("/api/events")
def list_events(
    station: Own, after: Id | None = None, limit: Annotated[int, Query(ge=1, le=1000)] = 100, defects: bool = True
) -> Events:
    """Those after the one with that id, or else the latest."""
    newest, found = events.latest(station.archive), events.news(station.archive, after, limit, defects=defects)
    last = max(found[-1].id if found else 0, newest * (len(found) < limit))
    return Events(items=[json.loads(event.json) for event in found], last=last)


@routes.get("/api/events/stream", **giving("text/event-stream"))
async def stream_events(
    station: Own, request: Request, after: Id | None = None, last_event_id: Annotated[Id | None, Header()] = None
) -> Response:
    """Server-sent events, without end: from now, or after the one with that id."""
    state, archive = request.app.state, station.archive
    if state.streams >= MOST_STREAMS:
        raise HTTPException(429, f"{MOST_STREAMS} streams are open already", {"Retry-After": "5"})

    async def lines(last: int) -> AsyncIterator[str]:
        state.streams += 1
        try:
            for looks in count():
                if state.is_stopping():
                    return
                while found := await asyncio.to_thread(events.after, archive, last, 500):
                    last = found[-1].id
                    yield "".join(f"id: {one.id}\nevent: {one.type}\ndata: {one.json}\n\n" for one in found)
                if looks % _KEEPALIVE == 0:
                    yield ":\n\n"
                await asyncio.sleep(_LOOK)
        finally:
            state.streams -= 1

    first = next(one for one in (last_event_id, after, events.latest(archive)) if one is not None)
    return StreamingResponse(lines(first), media_type="text/event-stream")
