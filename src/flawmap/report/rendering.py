"""Write a page from a template, and the files in `page/` that it loads on demand."""

import base64
import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import count, islice
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

import jinja2
import numpy as np

from flawmap._arrays import Array
from flawmap._files import write_whole
from flawmap.decoding.images import encode_image
from flawmap.errors import SettingError
from flawmap.records.recipe import Recipe

Item = TypeVar("Item")
_OURS = b'<meta name="generator" content="flawmap'


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.ChoiceLoader([jinja2.PackageLoader("flawmap.report", name) for name in ("templates", "widgets")])
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters["grouped"] = "{:,}".format
    return environment


def render(path: Path, template: str, **values: Any) -> Path:
    texts = _templates().get_template(template).generate(**values)
    write_whole(path, (text.encode(errors="replace") for text in texts))
    return path


def inline(view: Array) -> str:
    """An 8-bit picture, for a page that holds its own."""
    return base64.b64encode(encode_image(view, ".jpg")).decode()


def require_ours(path: Path) -> None:
    """Refuse to replace a page that flawmap did not write."""
    if path.exists() and _OURS not in path.read_bytes()[:400]:
        raise SettingError(f"{path} exists, and flawmap did not write it: choose another file with --out")


def relative(target: Path, origin: Path) -> Path:
    try:
        return Path(os.path.relpath(target, origin))
    except ValueError:  # They are on two drives.
        return target.absolute()


def link(target: Path, origin: Path) -> str:
    """A file's address, for a page in the folder `origin`."""
    path = relative(target, origin)
    return path.as_uri() if path.is_absolute() else "./" + quote(os.fsencode(path.as_posix()))


def recipe_values(recipe: Recipe) -> dict[str, str]:
    """For `recipe.html`: the settings without what was learnt, and a fingerprint of the whole."""
    learnt = dict.fromkeys(("normal", "model", "calibration", "teaching"))
    settings = recipe.model_copy(update=learnt | {"column_pattern": ()})
    return {"recipe": settings.to_toml().decode(), "fingerprint": hashlib.sha256(recipe.to_toml()).hexdigest()[:12]}


def in_shards(items: Iterable[Item], size: int) -> Iterator[tuple[int, list[Item]]]:
    rest = iter(items)
    return zip(count(), iter(lambda: list(islice(rest, size)), []))


def write_shard(folder: Path, number: int, items: list[Any]) -> None:
    # Scripts, because a page opened from disk may not fetch a file.
    text = f"shardLoaded({number},{json.dumps(items, separators=(',', ':'), default=np.ndarray.tolist)})"
    write_whole(folder / f"page/{number}.js", text.encode())


def read_shard(folder: Path, number: int) -> list[Any]:
    return json.loads((folder / f"page/{number}.js").read_bytes().partition(b",")[2][:-1])
