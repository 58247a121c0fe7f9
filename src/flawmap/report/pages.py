"""Write `report.html`. What the first screen needs is in the page; the rest is in `page/`, loaded on demand."""

import base64
import hashlib
import json
import os
import time
from array import array
from collections import Counter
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
from jinja2.utils import htmlsafe_json_dumps

from flawmap import detectors
from flawmap._arrays import Array
from flawmap._files import write_whole
from flawmap.decoding.images import encode_image
from flawmap.errors import FlawmapError, SettingError
from flawmap.inspection.grading import WORST_FIRST
from flawmap.records.defect import Defect
from flawmap.records.recipe import Recipe
from flawmap.report.regrade import StoredRun
from flawmap.runs.scan import SMALL_SIDE
from flawmap.store.records import Record
from flawmap.store.run_folder import coil_runs
from flawmap.store.summary import is_open, stored_summary
from flawmap.strip.tally import length_text

_IMAGES_A_SHARD, _DEFECTS_A_SHARD = 100, 2000
_HARMLESS = -1  # The level, on a coil's map, under the three of severity.
_OURS = b'<meta name="generator" content="flawmap'


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(loader=jinja2.PackageLoader("flawmap.report"), autoescape=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


def render(path: Path, template: str, **values: Any) -> Path:
    write_whole(
        path, (text.encode(errors="replace") for text in _templates().get_template(template).generate(**values))
    )
    return path


def inline(view: Array) -> str:
    """An 8-bit picture, for a page that holds its own."""
    return base64.b64encode(encode_image(view, ".jpg")).decode()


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
    recipe = run.recipe.model_copy(
        update=dict.fromkeys(("normal", "model", "calibration", "teaching")) | {"column_pattern": ()}
    )
    values = {
        "run": run,
        "recipe": recipe.to_toml().decode(),
        "fingerprint": hashlib.sha256(run.recipe.to_toml()).hexdigest()[:12],
    }
    if run.info.kind == "scan":
        return render(folder / "report.html", "scan.html", name=folder.resolve().name, **_scan_values(run), **values)
    return render(folder / "report.html", "coil.html", **_coil_values(run), **values)


def write_overview(folders: Iterable[Path], path: Path, changes: Recipe | None = None) -> Path:
    require_ours(path)
    rows: list[dict[str, Any]] = []
    for folder in folders:
        run = StoredRun.open(folder, changes)
        if run.info.kind != "coil":
            raise SettingError(f"{folder} is not one coil's results, so it cannot be part of a shift overview")
        # The page of a coil that was killed, or is still open, has not been drawn, or is out of date.
        if not changes and is_open(stored_summary(folder)):
            write_report(folder)
        coil = run.coil().model_copy(update={"edges": ()})
        lost = coil.rows_not_inspected
        lengths = {"length": length_text(coil.rows, run.recipe), "lost": lost and length_text(lost, run.recipe)}
        link = _link(folder / "report.html", path.parent)
        rows.append(
            {"coil": coil, "started": run.info.started, "number": run.info.pass_number, "link": link, **lengths}
        )
    rows.sort(key=lambda row: (WORST_FIRST.index(row["coil"].verdict), -row["coil"].score))
    return render(path, "overview.html", rows=rows, verdicts=WORST_FIRST)


def _link(target: Path, origin: Path) -> str:
    try:
        return "./" + quote(os.fsencode(Path(os.path.relpath(target, origin)).as_posix()))
    except ValueError:  # They are on two drives.
        return target.absolute().as_uri()


def _measures(defect: Defect) -> list[Any]:
    p = defect.physical
    sizes = [p.length_mm, p.width_mm, p.area_mm2] if p else [defect.length, defect.width, defect.area]
    return [round(defect.score, 3), *(round(size, 2) for size in sizes), defect.angle, defect.contrast, defect.box]


def _name(defect: Defect, harmless: set[str]) -> dict[str, Any] | None:
    name = {"kind": defect.kind, "confidence": defect.confidence, "harmless": defect.kind in harmless}
    return None if defect.confidence is None else name


def _write_shard(folder: Path, number: int, items: list[Any]) -> None:
    # Scripts, because a page opened from disk may not fetch a file.
    text = f"shardLoaded({number},{json.dumps(items, separators=(',', ':'))})"
    write_whole(folder / f"page/{number}.js", text.encode())


def _scan_rows(run: StoredRun) -> Iterator[str]:
    """Each image's row for the page, as it is needed: a watch's page has more than memory should hold."""
    records, harmless = run.records(), run.recipe.harmless
    for number, shard in enumerate(iter(lambda: list(islice(records, _IMAGES_A_SHARD)), [])):
        outlines = [
            [[*_measures(d), list(chain.from_iterable(d.outline)), _name(d, harmless)] for d in r.defects]
            for r in shard
        ]
        _write_shard(run.folder, number, outlines)
        yield "," * bool(number) + str(htmlsafe_json_dumps(list(map(_scan_row, shard)), separators=(",", ":")))[1:-1]


def _scan_row(r: Record) -> list[Any]:
    small = "small" if r.defects and max(r.width or 0, r.height or 0) > SMALL_SIDE else "view"
    # A picture's name goes into a URL, so only the names that flawmap gives are let through.
    stem = r.pictures and f"pictures/{quote(Path(r.pictures).name)}"
    score = None if r.score is None else round(r.score, 3)
    kinds = sorted({d.kind for d in r.defects if d.kind})
    return [r.name, r.verdict, r.reason, score, r.threshold, r.width, r.height, stem, small, r.inspected_share, kinds]


def _scan_values(run: StoredRun) -> dict[str, Any]:
    unit, heat = "mm" if run.recipe.pixel_size else "px", detectors.for_recipe(run.recipe).heat_scale
    return {"data": {"shard": _IMAGES_A_SHARD, "unit": unit, "heat": heat}, "images": _scan_rows(run)}


def _coil_values(run: StoredRun) -> dict[str, Any]:
    coil, rules, scale = run.coil(), run.recipe.rules, run.recipe.pixel_size
    marks, kinds = array("d"), Counter[str | None]()
    singles, harmless = [rule for rule in rules if rule.count == 1], run.recipe.harmless

    def details() -> Iterator[Any]:
        for stored in run.coil_defects():
            kinds[(d := stored.defect).kind] += 1
            fired = {rule.verdict for rule in singles if rule.applies_to(d, harmless=d.kind in harmless)}
            severity = 2 if "reject" in fired else 1 if "hold" in fired else 0
            # Without rules, severity follows the score.
            level = severity if rules else min(2, int(np.log2(max(d.score / (run.recipe.threshold or 1), 1))))
            level = _HARMLESS if d.kind in harmless and not severity else level
            marks.extend((*d.centroid, d.box[1], d.box[3], d.score, level, d.across))
            from_edge = round(d.centroid[0] + 0.5 - d.edges[0], 1)
            suffix = "png" if stored.crop.endswith("png") else "jpg"
            yield [*_measures(d), stored.number, from_edge, _name(d, harmless), suffix]

    rows = details()
    for number, shard in enumerate(iter(lambda: list(islice(rows, _DEFECTS_A_SHARD)), [])):
        _write_shard(run.folder, number, shard)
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
        "kinds": kinds.most_common() if run.recipe.teaching else [],
        "length": lambda rows: length_text(rows, run.recipe),
    }


@dataclass
class Refresher:
    """Draws a run's page when the run ends, however it ends, and now and then while it is `outdated`."""

    folder: Path
    outdated: bool = False
    _due: float = 0.0

    @property
    def path(self) -> Path:
        return self.folder / "report.html"

    def draw(self) -> None:
        # A page that another program has locked can be drawn again later.
        with suppress(PermissionError):
            write_report(self.folder)
            self.outdated = False

    def now_and_then(self) -> None:
        if self.outdated and (start := time.monotonic()) >= self._due:
            self.draw()
            # The page grows with the run, and must never take more than a twentieth of the time.
            self._due = start + 20 * (time.monotonic() - start)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        # If the run failed, its own error is the one to report.
        with suppress(*((OSError, FlawmapError) if kind else ())):
            self.draw()
