"""What the routes share."""

import math
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path as FilePath
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Path, Request
from fastapi.responses import FileResponse, Response

from flawmap.decoding.images import count_pages, stated_size
from flawmap.sources.frames import Frame, Job, read_frame, without_pixels
from flawmap.station.access import allows
from flawmap.station.archive.database import NotFoundError
from flawmap.station.service import Station

STATIC = FilePath(__file__).with_name("static")
MOST_UPLOADS = 8  # At once, in work or waiting.
MOST_PIXELS = 2**26


async def _station(request: Request) -> Station:
    return request.app.state.station


async def _login(request: Request) -> str | None:
    return request.state.user and request.state.user.name


async def _manager(request: Request) -> None:
    if (user := request.state.user) and not allows(user.right, "manage"):
        raise HTTPException(403, f"{user.name} may not manage recipes")


async def _upload(request: Request) -> AsyncIterator[FilePath]:
    """The body as a file, which is gone after the request."""
    state = request.app.state
    if state.uploads >= MOST_UPLOADS:
        raise HTTPException(429, f"{MOST_UPLOADS} images are in work already", {"Retry-After": "1"})
    state.uploads += 1
    try:
        with tempfile.TemporaryDirectory(prefix="flawmap-") as folder:
            with (path := FilePath(folder, "upload")).open("wb") as file:
                async for chunk in request.stream():
                    file.write(chunk)
            yield path
    finally:
        state.uploads -= 1


Own = Annotated[Station, Depends(_station)]
Login = Annotated[str | None, Depends(_login)]
Upload = Annotated[FilePath, Depends(_upload)]
Number = Annotated[int, Path(ge=0, le=2**53 - 1)]
MANAGING = [Depends(_manager)]
_BYTES = {"schema": {"type": "string", "format": "binary"}}
IMAGE_BODY = {"requestBody": {"content": {"application/octet-stream": _BYTES}}}


def giving(*media_types: str) -> dict[str, Any]:
    """For a route whose answer is not JSON."""
    return {"response_class": Response, "responses": {200: {"content": {kind: {} for kind in media_types}}}}


def uploaded_frame(path: FilePath) -> Frame:
    if (pixels := math.prod(stated_size(path) or (0,))) > MOST_PIXELS:
        raise HTTPException(413, f"the image has {pixels:,} pixels, and the limit is {MOST_PIXELS:,}")
    if (pages := count_pages(path)) > 1:
        return without_pixels(None, f"it has {pages} pages: send each by itself")
    return read_frame(Job(0, path, None))


def file_or_404(path: FilePath, **options: Any) -> FileResponse:
    if not path.is_file():
        raise NotFoundError("there is no such file; it may be past its retention")
    return FileResponse(path, **options)
