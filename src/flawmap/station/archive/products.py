"""Each product's recipes. A version is never changed, and the latest activation says which is in use."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pydantic import BaseModel
from sqlalchemy import func, insert, select

from flawmap._files import write_whole
from flawmap.records.recipe import Recipe
from flawmap.station.archive import events
from flawmap.station.archive.database import Archive, NotFoundError, now
from flawmap.station.archive.schema import activations, versions

Origin = Literal["file", "calibrated", "taught", "edited"]
_PAGES = {"calibrated": ".html", "taught": ".kinds.html"}


class Version(BaseModel):
    id: int
    product: str
    time: str
    origin: Origin
    name: str
    notes: list[str]


class Activation(BaseModel):
    version: int
    time: str
    name: str


class Product(BaseModel):
    """Both lists have the newest first."""

    name: str
    active: int | None
    versions: list[Version]
    activations: list[Activation]


def file_of(archive: Archive, version: int) -> Path:
    return archive.folder / f"recipes/{version}.toml"


def page_of(archive: Archive, version: Version) -> Path | None:
    """What calibrating or teaching proved."""
    return file_of(archive, version.id).with_suffix(_PAGES[version.origin]) if version.origin in _PAGES else None


def version(archive: Archive, number: int) -> Version:
    return Version.model_validate(archive.one(select(versions).where(versions.c.id == number), f"version {number}"))


def recipe_of(archive: Archive, number: int) -> Recipe:
    return Recipe.load(file_of(archive, version(archive, number).id))


def active(archive: Archive, product: str) -> int:
    query = select(activations.c.version).where(activations.c.product == product).order_by(activations.c.id.desc())
    if (number := archive.value(query.limit(1))) is None:
        raise NotFoundError(f"there is no product '{product}' with an active recipe")
    return int(number)


def listed(archive: Archive) -> list[Product]:
    products: dict[str, Product] = {}
    for row in archive.rows(select(versions).order_by(versions.c.id.desc())):
        empty = Product(name=row["product"], active=None, versions=[], activations=[])
        products.setdefault(empty.name, empty).versions.append(Version.model_validate(row))
    for row in archive.rows(select(activations).order_by(activations.c.id.desc())):
        (product := products[row["product"]]).activations.append(Activation.model_validate(row))
        product.active = product.active or row["version"]
    return sorted(products.values(), key=lambda product: product.name)


def add(
    archive: Archive, product: str, recipe: Recipe, origin: Origin, name: str, notes: Sequence[str] = ()
) -> Version:
    """A version with its own copy of every file that it needs. It is not yet in use."""
    folder, fingerprint = archive.folder / "recipes", _fingerprint(recipe)
    if isinstance(recipe.roi, str):
        mask = Path(recipe.roi).read_bytes()
        write_whole(copy := folder / f"{hashlib.sha256(mask).hexdigest()[:16]}{Path(recipe.roi).suffix}", mask)
        recipe = recipe.model_copy(update={"roi": copy.name})
    for linked in recipe.files:
        if not (folder / linked.file).exists():
            linked.store_in(folder)
    row = {"product": product, "time": now(), "origin": origin, "name": name, "notes": list(notes)}
    with archive.writing() as connection:
        number = connection.scalars(insert(versions).returning(versions.c.id), row | {"fingerprint": fingerprint}).one()
        write_whole(file_of(archive, number), recipe.to_toml())
    return Version.model_validate(row | {"id": number})


def activate(archive: Archive, chosen: Version, name: str) -> None:
    row = {"product": chosen.product, "version": chosen.id, "name": name}
    with archive.writing() as connection:
        connection.execute(insert(activations), row | {"time": now()})
        events.add(connection, "recipe", [row])


def take_file(archive: Archive, product: str, recipe: Recipe, source: str) -> Version | None:
    """A recipe from the station file, if it has changed. Gives it if it is left unused, so as not to undo teaching."""
    own = select(func.max(versions.c.id)).where(versions.c.product == product, versions.c.origin == "file")
    if archive.value(select(versions.c.fingerprint).where(versions.c.id == own.scalar_subquery())) == _fingerprint(
        recipe
    ):
        made = None
    else:
        made = add(archive, product, recipe, "file", source)
    try:
        in_use = version(archive, active(archive, product))
    except NotFoundError:
        in_use, made = None, version(archive, archive.value(own))
    if made and (in_use is None or in_use.origin == "file"):
        activate(archive, made, source)
        return None
    return made


def _fingerprint(recipe: Recipe) -> str:
    mask = Path(recipe.roi).read_bytes() if isinstance(recipe.roi, str) else b""
    return hashlib.sha256(recipe.to_toml() + mask).hexdigest()
