"""Routes for improving the inspection: labels, frames, calibrating, teaching and recipe versions."""

import tomllib
from functools import partial
from typing import Annotated, Any, Literal

import tomlkit
from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field, ValidationError

from flawmap.decoding.images import encode_image
from flawmap.errors import FlawmapError
from flawmap.imaging.drawing import thumbnail, viewable
from flawmap.inspection.area import load
from flawmap.limits import LINE_SPEED
from flawmap.records.recipe import Recipe
from flawmap.records.settings import explain
from flawmap.report.wording import rules_in_words, scope_in_words
from flawmap.station import tasks
from flawmap.station.archive import frames, products, review
from flawmap.station.archive.database import NotFoundError
from flawmap.station.archive.history import Id, Name, Request
from flawmap.station.jobs import Job
from flawmap.station.web.common import IMAGE_BODY, MANAGING, Number, Own, Upload, file_or_404, giving, uploaded_frame

routes = APIRouter(tags=["recipes"])
# None of these names a file.
_EDITABLE = ("threshold", "min_area", "polarity", "pixel_size", "edge_allowance", "other_defects", "rules", "rolls")


class Defects(BaseModel):
    items: list[review.Found]


class Frames(BaseModel):
    items: list[frames.Frame]


class Products(BaseModel):
    items: list[products.Product]


class Jobs(BaseModel):
    items: list[Job]


class Labels(BaseModel):
    """How many defects have each label."""

    counts: dict[str, int]


class Described(products.Version):
    """`settings` is the TOML that can be edited."""

    rules: list[str]
    kinds: list[str]
    harmless: list[str]
    settings: str
    has_proof: bool


class Signed(Request):
    name: Name


class Calibrating(Signed):
    product: Name = Field(description="It may be a new one, which takes the default product's other settings.")
    frames: list[Id] = Field(min_length=1, max_length=2000)
    false_alarm_rate: float = Field(0.05, gt=0, lt=1)
    features: Literal["pretrained", "builtin"] = "pretrained"
    line_speed: float = Field(LINE_SPEED, gt=0)


class Teaching(Signed):
    product: Name
    harmless: list[Name] = Field([], max_length=100)
    anew: bool = False


class Editing(Signed):
    settings: str = Field(max_length=50_000, description=f"TOML with any of: {', '.join(_EDITABLE)}.")


class Trying(Request):
    coils: int = Field(100, ge=1, le=1000)


@routes.get("/api/defects")
def list_defects(station: Own, wanted: Annotated[review.Looking, Query()]) -> Defects:
    return Defects(items=review.look(station.archive, wanted))


@routes.get("/api/labels/counts")
def list_labels(station: Own, product: Annotated[str, Query(max_length=80)]) -> Labels:
    return Labels(counts=review.label_counts(station.archive, product))


@routes.post("/api/labels", status_code=204)
def label(station: Own, asked: review.Labelling) -> None:
    review.label(station.archive, asked)


@routes.get("/api/frames")
def list_frames(station: Own, wanted: Annotated[frames.Choosing, Query()]) -> Frames:
    return Frames(items=frames.listed(station.archive, wanted))


@routes.post("/api/uploads", openapi_extra=IMAGE_BODY)
def add_frame(station: Own, upload: Upload, product: Annotated[Name, Query()]) -> frames.Frame:
    """Keep an image, to calibrate from or to mark a missed defect in."""
    if (frame := uploaded_frame(upload)).pixels is None:
        raise FlawmapError(f"the image cannot be used: {frame.problem}")
    return frames.frame(station.archive, frames.add(station.archive, frame.pixels, product))


@routes.get("/api/frames/{frame}/{size}", **giving("image/jpeg"))
def frame_picture(station: Own, frame: Number, size: Literal["small", "whole"]) -> Response:
    if size == "small":
        return file_or_404(frames.file_of(station.archive, frame, ".jpg"))
    pixels = load(frames.file_of(station.archive, frame, frames.frame(station.archive, frame).suffix))
    return Response(encode_image(thumbnail(viewable(pixels), 8192), ".jpg"), media_type="image/jpeg")


@routes.post("/api/misses")
def mark_miss(station: Own, asked: frames.Missing) -> frames.Miss:
    """Mark a defect that was missed. Calibrating and teaching learn from it."""
    return frames.mark(station.archive, asked)


@routes.delete("/api/misses/{miss}", status_code=204)
def unmark_miss(station: Own, miss: Number) -> None:
    frames.unmark(station.archive, miss)


@routes.get("/api/products")
def list_products(station: Own) -> Products:
    return Products(items=products.listed(station.archive))


@routes.post("/api/calibrations", dependencies=MANAGING, status_code=202)
def calibrate(station: Own, asked: Calibrating) -> Job:
    """Make a version from good frames. It is not used until it is activated."""
    try:
        base = products.active(station.archive, asked.product)
    except NotFoundError:
        base = products.active(station.archive, station.line.default_product)
    good = [frames.frame(station.archive, number).id for number in dict.fromkeys(asked.frames)]
    options: dict[str, Any] = asked.model_dump(exclude={"frames"}) | {
        "model": station.described.model,
        "cameras": len(station.line.feeds),
    }
    return station.jobs.start(
        f"Calibrating {asked.product}", partial(tasks.calibrate_product, base=base, good=good, **options)
    )


@routes.post("/api/teachings", dependencies=MANAGING, status_code=202)
def teach(station: Own, asked: Teaching) -> Job:
    """Make a version from the active one and the product's labels. It is not used until it is activated."""
    options: dict[str, Any] = asked.model_dump() | {
        "base": products.active(station.archive, asked.product),
        "model": station.described.model,
    }
    return station.jobs.start(f"Teaching {asked.product}", partial(tasks.teach_product, **options))


@routes.get("/api/versions/{version}")
def one_version(station: Own, version: Number) -> Described:
    known, recipe = products.version(station.archive, version), products.recipe_of(station.archive, version)
    page = products.page_of(station.archive, known)
    return Described(
        **known.model_dump(),
        rules=[f"{name}: {words}" for name, words in rules_in_words(recipe)] + scope_in_words(recipe),
        kinds=[kind.name for kind in recipe.teaching.kinds] if recipe.teaching else [],
        harmless=sorted(recipe.harmless),
        settings=tomlkit.dumps(recipe.model_dump(include=set(_EDITABLE), exclude_defaults=True)),
        has_proof=bool(page and page.exists()),
    )


@routes.post("/api/versions/{version}/edits", dependencies=MANAGING)
def edit(station: Own, version: Number, asked: Editing) -> products.Version:
    """Make a version with other settings. One that is left out has its default."""
    base, recipe = products.version(station.archive, version), products.recipe_of(station.archive, version)
    try:
        given = tomllib.loads(asked.settings)
        for name in given.keys() - set(_EDITABLE):
            raise FlawmapError(f"'{name}' cannot be set here; these can: {', '.join(_EDITABLE)}")
        made = Recipe.model_validate({name: value for name, value in recipe if name not in _EDITABLE} | given)
    except tomllib.TOMLDecodeError as error:
        raise FlawmapError(f"not valid TOML: {error}") from None
    except ValidationError as error:
        raise FlawmapError(explain(error)) from None
    made.require_kinds_taught()
    return products.add(station.archive, base.product, made, "edited", asked.name, [f"from version {version}"])


@routes.post("/api/versions/{version}/trials", dependencies=MANAGING, status_code=202)
def try_version(station: Own, version: Number, asked: Trying) -> Job:
    """Find which of the product's latest verdicts it would change. None is changed."""
    task = partial(tasks.try_version, version=products.version(station.archive, version).id, coils=asked.coils)
    return station.jobs.start(f"Trying version {version}", task)


@routes.post("/api/versions/{version}/activations", dependencies=MANAGING, status_code=204)
def activate(station: Own, version: Number, asked: Signed) -> None:
    """Use it from the next coil on. To go back, activate an earlier one."""
    station.line.recipe(version)
    products.activate(station.archive, products.version(station.archive, version), asked.name)


@routes.get("/versions/{version}/proof", include_in_schema=False)
def proof(station: Own, version: Number) -> Response:
    if not (page := products.page_of(station.archive, products.version(station.archive, version))):
        raise NotFoundError(f"version {version} was neither calibrated nor taught here")
    return file_or_404(page)


@routes.get("/api/jobs")
def list_jobs(station: Own) -> Jobs:
    return Jobs(items=station.jobs.all())


@routes.get("/api/jobs/{job}")
def one_job(station: Own, job: Number) -> Job:
    return station.jobs.one(job)
