"""Write `report.html`. What the first screen needs is in the page; the rest is in `page/`, loaded on demand."""

import base64
import hashlib
import json
import os
import time
from array import array
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import jinja2
import numpy as np

from flawmap import detectors
from flawmap._files import write_whole
from flawmap.errors import FlawmapError, SettingError
from flawmap.inspection.grading import WORST_FIRST, meets
from flawmap.records.defect import Defect
from flawmap.records.recipe import Recipe
from flawmap.report.regrade import StoredRun
from flawmap.runs.scan import SMALL_SIDE
from flawmap.store.summary import length_text

_IMAGES_A_SHARD, _DEFECTS_A_SHARD = 100, 2000
_OURS = b'<meta name="generator" content="flawmap'


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(loader=jinja2.PackageLoader("flawmap.report"), autoescape=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


def render(path: Path, template: str, **values: Any) -> Path:
    write_whole(path, _templates().get_template(template).render(**values).encode(errors="replace"))
    return path


def require_ours(path: Path) -> None:
    """Refuse to replace a page that flawmap did not write."""
    if path.exists() and _OURS not in path.read_bytes()[:400]:
        raise SettingError(f"{path} exists, and flawmap did not write it: choose another file with --out")


def write_report(folder: Path, changes: Recipe | None = None) -> Path:
    """Draw a run's page from its stored results, graded with `changes` laid over its recipe."""
    run = StoredRun.open(folder, changes)
    if run.info.kind == "coils":
        return write_overview(coil_runs(folder), folder / "report.html", changes)
    (folder / "page").mkdir(exist_ok=True)
    recipe = run.recipe.model_copy(update=dict.fromkeys(("normal", "model", "calibration")) | {"column_pattern": ()})
    values = {
        "run": run,
        "recipe": recipe.to_toml().decode(),
        "fingerprint": hashlib.sha256(run.recipe.to_toml()).hexdigest()[:12],
    }
    if run.info.kind == "scan":
        return render(folder / "report.html", "scan.html", name=folder.resolve().name, data=_scan_data(run), **values)
    return render(folder / "report.html", "coil.html", **_coil_values(run), **values)


def coil_runs(folder: Path) -> list[Path]:
    """The finished coils in a folder, or in its `coils` folder."""
    return sorted(path.parent for pattern in ("*/coil.json", "coils/*/coil.json") for path in folder.glob(pattern))


def write_overview(folders: Iterable[Path], path: Path, changes: Recipe | None = None) -> Path:
    require_ours(path)
    rows: list[dict[str, Any]] = []
    for folder in folders:
        run = StoredRun.open(folder, changes)
        if run.info.kind != "coil":
            raise SettingError(f"{folder} is not one coil's results, so it cannot be part of a shift overview")
        coil, link = run.coil(), Path(os.path.relpath(folder / "report.html", path.parent)).as_posix()
        lost = coil.rows_not_inspected
        lengths = {"length": length_text(coil.rows, run.recipe), "lost": lost and length_text(lost, run.recipe)}
        rows.append({"coil": coil, "started": run.info.started, "link": quote(os.fsencode(link)), **lengths})
    rows.sort(key=lambda row: (WORST_FIRST.index(row["coil"].verdict), -row["coil"].score))
    return render(path, "overview.html", rows=rows, verdicts=WORST_FIRST)


def _measures(defect: Defect) -> list[Any]:
    p = defect.physical
    sizes = [p.length_mm, p.width_mm, p.area_mm2] if p else [defect.length, defect.width, defect.area]
    return [round(defect.score, 3), *(round(size, 2) for size in sizes), defect.angle, defect.contrast, defect.box]


def _write_shards(folder: Path, items: Iterator[Any], size: int) -> None:
    # Scripts, because a page opened from disk may not fetch a file.
    number = 0
    while shard := list(islice(items, size)):
        write_whole(
            folder / f"page/{number}.js", f"shardLoaded({number},{json.dumps(shard, separators=(',', ':'))})".encode()
        )
        number += 1


def _scan_data(run: StoredRun) -> dict[str, Any]:
    images = []

    def details() -> Iterator[Any]:
        for r in run.records():
            small = "small" if r.defects and max(r.width or 0, r.height or 0) > SMALL_SIDE else "view"
            # A picture's name goes into a URL, so only the names that flawmap gives are let through.
            stem = r.pictures and f"pictures/{quote(Path(r.pictures).name)}"
            score = None if r.score is None else round(r.score, 3)
            images.append(
                [r.name, r.verdict, r.reason, score, r.threshold, r.width, r.height, stem, small, r.inspected_share]
            )
            yield [[*_measures(d), list(chain.from_iterable(d.outline))] for d in r.defects]

    _write_shards(run.folder, details(), _IMAGES_A_SHARD)
    unit = "mm" if run.recipe.pixel_size else "px"
    return {
        "images": images,
        "shard": _IMAGES_A_SHARD,
        "unit": unit,
        "heat": detectors.for_recipe(run.recipe).heat_scale,
    }


def _coil_values(run: StoredRun) -> dict[str, Any]:
    coil, rules, scale = run.coil(), run.recipe.rules, run.recipe.pixel_size
    marks = array("d")
    singles = [rule for rule in rules if rule.count == 1]

    def details() -> Iterator[Any]:
        for stored in run.coil_defects():
            d = stored.defect
            fired = {rule.verdict for rule in singles if meets(d, rule)}
            severity = 2 if "reject" in fired else 1 if fired else 0
            # Without rules, severity follows the score.
            level = severity if rules else min(2, int(np.log2(max(d.score / (run.recipe.threshold or 1), 1))))
            marks.extend((*d.centroid, d.box[1], d.box[3], d.score, level, d.across))
            yield [*_measures(d), stored.number, round(d.centroid[0] + 0.5 - d.edges[0], 1)]

    _write_shards(run.folder, details(), _DEFECTS_A_SHARD)
    data = {
        "coil": coil.model_dump(include={"rows", "width", "edges", "not_inspected", "repeats"}),
        "marks": base64.b64encode(np.array(marks, "<f4").tobytes()).decode(),
        "shard": _DEFECTS_A_SHARD,
        "scale": scale and [scale.across, scale.along],
        "unit": "mm" if scale else "px",
    }
    levels = ("within the rules", "hold", "reject") if rules else ("slight", "clear", "severe")
    lost = coil.rows_not_inspected
    return {
        "coil": coil,
        "data": data,
        "levels": levels,
        "lost": lost,
        "length": lambda rows: length_text(rows, run.recipe),
    }


@dataclass
class Refresher:
    """Draws a run's page when the run ends, however it ends, and now and then while it lasts."""

    folder: Path
    _due: float = 0.0

    @property
    def path(self) -> Path:
        return self.folder / "report.html"

    def now_and_then(self) -> None:
        if (start := time.monotonic()) >= self._due:
            write_report(self.folder)
            # The page grows with the run, and must never take more than a twentieth of the time.
            self._due = start + 20 * (time.monotonic() - start)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        # If the run failed, its own error is the one to report.
        with suppress(*((OSError, FlawmapError) if kind else ())):
            write_report(self.folder)
