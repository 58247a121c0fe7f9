"""Routes for stored coils: lists, decisions, pages and trends."""

import json
import threading
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from fastapi.responses import HTMLResponse, StreamingResponse

from flawmap.report import write_report
from flawmap.report.rendering import in_shards
from flawmap.station.archive import history, trends
from flawmap.station.archive.coils import folder_of
from flawmap.station.archive.database import NotFoundError
from flawmap.station.web.common import STATIC, Login, Number, Own, file_or_404, giving
from flawmap.station.web.guard import PAGE_POLICY
from flawmap.store.records import CoilDefect, CoilSummary, coil_table, read_lines
from flawmap.store.summary import stored_summary

routes = APIRouter(tags=["coils"])
_drawing = threading.Lock()
_ADDED = b'<link rel="stylesheet" href="/static/station.css"><script type="module" src="/static/decide.js"></script>'


class Whole(history.Coil):
    """`summary` is its `coil.json`, without the trace of its edges."""

    decisions: list[history.Decision]
    summary: CoilSummary | None


@routes.get("/api/coils")
def list_coils(station: Own, wanted: Annotated[history.Search, Query()]) -> history.Coils:
    return history.search(station.archive, wanted)


@routes.get("/api/coils/{coil}", response_model=Whole)
def one_coil(station: Own, coil: Number) -> Response:
    known, summary = history.coil(station.archive, coil), stored_summary(folder_of(station.archive, coil))
    whole = Whole(
        **known.model_dump(),
        decisions=history.decisions_on(station.archive, coil),
        summary=summary and summary.model_copy(update={"edges": ()}),
    )
    # The standard library's writer, since a reason may quote a file's name that is not valid Unicode.
    return Response(json.dumps(whole.model_dump()), media_type="application/json")


@routes.post("/api/coils/{coil}/decisions")
def decide(station: Own, coil: Number, asked: history.Deciding, login: Login) -> history.Decision:
    """Add to the coil's history. The machine's verdict stays as it is."""
    return history.decide(station.archive, coil, asked, login)


@routes.get("/api/coils/{coil}/defects.csv", **giving("text/csv"))
def defects_csv(station: Own, coil: Number) -> Response:
    folder = folder_of(station.archive, history.coil(station.archive, coil).id)
    if not (summary := stored_summary(folder)):
        raise NotFoundError("the coil has only just begun")
    rows = coil_table(summary, read_lines(folder / "defects.jsonl", CoilDefect))
    return StreamingResponse((b"".join(shard) for _, shard in in_shards(rows, 1000)), media_type="text/csv")


@routes.get("/api/trends")
def trend(station: Own, asked: Annotated[trends.Question, Query()]) -> trends.Trend:
    return trends.trend(station.archive, asked)


@routes.get("/api/trends.csv", **giving("text/csv"))
def trend_csv(station: Own, asked: Annotated[trends.Question, Query()]) -> Response:
    return Response(trends.trend(station.archive, asked).csv(), media_type="text/csv")


@routes.get("/coils/{coil}/", include_in_schema=False)
def page(station: Own, coil: Number) -> Response:
    """The run's own page, with the station's links and decisions added."""
    if (known := history.coil(station.archive, coil)).expired:
        return file_or_404(STATIC / "expired.html")
    path = (folder := folder_of(station.archive, coil)) / "report.html"
    with _drawing:
        html = path.read_bytes() if path.exists() else b""
        # It may have been drawn while the coil was open, or `flawmap report` may have left a trial there.
        if f'<main data-final="{known.verdict}">'.encode() not in html:
            html = write_report(folder).read_bytes()
    return HTMLResponse(html.replace(b"</body>", _ADDED + b"</body>"), headers=PAGE_POLICY)


@routes.get("/coils/{coil}/page/{shard}.js", include_in_schema=False)
def shard(station: Own, coil: Number, shard: Number) -> Response:
    return file_or_404(folder_of(station.archive, coil) / f"page/{shard}.js")


@routes.get("/coils/{coil}/crops/{thousand}/{number}.{suffix}", include_in_schema=False)
def crop(station: Own, coil: Number, thousand: Number, number: Number, suffix: Literal["png", "jpg"]) -> Response:
    return file_or_404(folder_of(station.archive, coil) / f"crops/{thousand}/{number}.{suffix}")
