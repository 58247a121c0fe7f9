"""A scan's page. Each image's row is in the page; its pictures and outlines are loaded when it is opened."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jinja2.utils import htmlsafe_json_dumps

from flawmap import detectors
from flawmap.detectors.detection import threshold
from flawmap.inspection.grading import verdicts_by_threshold
from flawmap.report.regrade import StoredRun, is_gradable, lowest_threshold
from flawmap.report.rendering import in_shards, recipe_values, render, write_shard
from flawmap.report.views import defect_view
from flawmap.store.pictures import page_pictures
from flawmap.store.records import Record

_IMAGES_A_SHARD = 50


def write_scan_page(run: StoredRun, recipe_file: Path | None) -> Path:
    detector = detectors.for_recipe(run.recipe)
    data = {
        "shard": _IMAGES_A_SHARD,
        "heat": detector.heat_scale,
        # A method that chooses a threshold for each image has none to try.
        "threshold": threshold(run.recipe) if detector.absolute else None,
        "recipe_file": recipe_file and str(recipe_file.absolute()),
    }
    values = {"run": run, "name": run.folder.resolve().name, "data": data, "images": _rows(run)}
    return render(run.folder / "report.html", "scan.html", **values, **recipe_values(run.recipe))


def _rows(run: StoredRun) -> Iterator[str]:
    """The rows as they are needed: a watch's page has more than memory should hold."""
    images = (_image(run, *numbered) for numbered in run.stored_records())
    for number, shard in in_shards(images, _IMAGES_A_SHARD):
        write_shard(run.folder, number, [details for _, details in shard])
        yield "," * bool(number) + str(htmlsafe_json_dumps([row for row, _ in shard], separators=(",", ":")))[1:-1]


def _image(run: StoredRun, place: int, stored: Record) -> tuple[dict[str, Any], dict[str, Any]]:
    record, pictures, candidates = run.graded(place, stored), page_pictures(stored), run.candidates(place, stored)
    row: dict[str, Any] = {
        "name": record.name,
        "recorded": stored.verdict,
        "verdict": record.verdict,
        "reason": record.reason,
        "score": record.score and round(record.score, 3),
        "defects": len(record.defects),
        "kinds": sorted({d.kind for d in record.defects if d.kind}),
        "small": pictures.pop("small", None),
    }
    if is_gradable(stored):
        steps = verdicts_by_threshold(candidates, lowest_threshold(stored), run.recipe)
        doubted = {"pass": "not_inspected"} if stored.doubt else {}
        row["steps"] = [{"from": low, "verdict": doubted.get(verdict, verdict)} for low, verdict in steps]
    harmless = run.recipe.harmless
    regions = [
        {**defect_view(one.defect, harmless), "outline": one.outline(), "low": one.low, "high": one.high}
        for one in sorted(candidates, key=lambda one: (-one.defect.score, one.defect.box))
    ]
    sizes = {name: getattr(record, name) for name in ("width", "height", "inspected_share", "threshold")}
    return row, {**sizes, "recorded_threshold": stored.threshold, "pictures": pictures, "regions": regions}
