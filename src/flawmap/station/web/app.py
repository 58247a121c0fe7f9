"""Put the routes together, and serve them."""

import socket
from collections.abc import Callable

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel
from sqlalchemy.exc import OperationalError

from flawmap._version import __version__
from flawmap.errors import FlawmapError, SettingError
from flawmap.records.station import Http
from flawmap.station.access import own_certificate
from flawmap.station.archive.database import NotFoundError, storable
from flawmap.station.links.metrics import registry
from flawmap.station.service import Station
from flawmap.station.web import coils, line, recipes
from flawmap.station.web.common import STATIC
from flawmap.station.web.guard import Guard

_SCREENS = ("/", "/coils", "/review", "/missed", "/products", "/trends")
_MOST_CONNECTIONS = 500
_ABOUT = "With users, send HTTP Basic credentials. 404 means no such thing, and 409 that it cannot be done as asked."


class Problem(BaseModel):
    detail: str


def _refusal(request: Request, error: Exception) -> Response:
    match error:
        case RequestValidationError():
            status = 422
            text = "; ".join(f"{'.'.join(map(str, one['loc']))}: {one['msg']}" for one in error.errors()[:5])
        case FlawmapError():
            status, text = 404 if isinstance(error, NotFoundError) else 409, str(error)
        case _:
            status, text = (
                503,
                f"the archive cannot be used: {getattr(error, 'orig', None) or getattr(error, 'strerror', '')}",
            )
    return JSONResponse({"detail": storable(text)}, status)


def make_app(station: Station, is_stopping: Callable[[], bool] = lambda: False) -> FastAPI:
    # FastAPI's own pages of documentation would load their scripts from elsewhere.
    refusals: dict[int | str, dict[str, object]] = {"4XX": {"model": Problem}, 503: {"model": Problem}}
    app = FastAPI(
        title="flawmap station",
        version=__version__,
        description=_ABOUT,
        docs_url=None,
        redoc_url=None,
        responses=refusals,
    )
    app.state.station, app.state.metrics = station, registry(station.archive, station.line)
    app.state.is_stopping, app.state.uploads, app.state.streams = is_stopping, 0, 0
    app.add_middleware(Guard, described=station.described)
    for kind in (RequestValidationError, FlawmapError, OSError, OperationalError):
        app.add_exception_handler(kind, _refusal)
    for module in (line, coils, recipes):
        app.include_router(module.routes)
    for path in _SCREENS:
        app.add_api_route(path, lambda: FileResponse(STATIC / "index.html"), include_in_schema=False)
    app.mount("/static", StaticFiles(directory=STATIC))
    app.mount("/widgets", StaticFiles(packages=[("flawmap.report", "widgets")]))
    return app


def listen(http: Http) -> tuple[socket.socket, str]:
    """A bound socket and its address. It is taken first, so that a port in use stops the station before it starts."""
    try:
        family = socket.AF_INET6 if ":" in http.host else socket.AF_INET
        bound = socket.create_server((http.host, http.port), family=family)
    except OSError as error:
        raise SettingError(f"cannot listen on {http.host}, port {http.port}: {error.strerror}") from None
    # Without it, an answer that is sent in two parts waits 40 ms for the second.
    bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return bound, f"http{'s' * http.encrypted}://{http.url_host}:{bound.getsockname()[1]}/"


def server_for(station: Station) -> uvicorn.Server:
    """Its `run` takes the socket, and goes on until Ctrl-C, SIGTERM or `should_exit`."""
    http, certificate, key = station.described.http, None, None
    if http.encrypted:
        certificate, key = (
            (http.certificate, http.key)
            if http.certificate
            else own_certificate(station.archive.folder / "keys", http.host)
        )
    config = uvicorn.Config(
        make_app(station, lambda: server.should_exit),
        ssl_certfile=certificate,
        ssl_keyfile=key,
        log_config=None,
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        ws="none",
        limit_concurrency=_MOST_CONNECTIONS,
        timeout_graceful_shutdown=2,
    )
    try:
        config.load()
    except OSError as error:
        raise SettingError(f"{certificate} and its key cannot be used: {error.strerror}") from None
    server: uvicorn.Server = uvicorn.Server(config)
    return server
