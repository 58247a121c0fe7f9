"""A coil's page and certificate. The map and the worst defects are in the page; the others load on demand."""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from flawmap._arrays import Array
from flawmap.decoding.images import read_image
from flawmap.errors import ImageError
from flawmap.imaging.drawing import viewable
from flawmap.imaging.picture import as_pixels
from flawmap.records.recipe import Recipe
from flawmap.report.regrade import StoredRun
from flawmap.report.rendering import in_shards, inline, read_shard, recipe_values, render, write_shard
from flawmap.report.views import LANES, Marks, StripView, defect_view, strip_view
from flawmap.report.wording import rules_in_words, scope_in_words
from flawmap.sources.files import RUN_OUTPUT
from flawmap.store.records import CoilSummary
from flawmap.strip.cuts import SHORTEST_PIECE, Faults, sound_pieces
from flawmap.strip.holds import HoldFinder, Holds, Level
from flawmap.strip.tally import length_text, width_text

_DEFECTS_A_SHARD, _WORST = 1000, 8


def write_coil_page(run: StoredRun, shift: str | None) -> Path:
    """`shift` is the address of a page that lists this coil."""
    coil, recipe = run.coil, run.recipe
    marks, finder, kinds = Marks(), HoldFinder(recipe), Counter[str | None]()
    for number, shard in in_shards(_details(run, marks, finder, kinds), _DEFECTS_A_SHARD):
        write_shard(run.folder, number, shard)
    holds = finder.holds(coil.repeats)
    keep = _pieces(coil, holds)
    strip = strip_view(coil, marks, holds, keep or [], recipe)
    worst_first = np.lexsort((-np.array(marks.scores), -holds.levels))
    shard_of = cache(partial(read_shard, run.folder))
    worst = {
        at: _with_its_crop(run.folder, shard_of(at // _DEFECTS_A_SHARD)[at % _DEFECTS_A_SHARD])
        for at in _worst(worst_first, holds)
    }
    data = {
        "shard": _DEFECTS_A_SHARD,
        "strip": strip,
        "lanes": LANES,
        "worst": [{"place": at, "defect": defect} for at, defect in worst.items()],
        "causes": [breach.name for breach in holds.breaches] + ["a repeating mark"],
        "cause": np.where((holds.breach < 0) & (holds.repeat >= 0), len(holds.breaches), holds.breach).tolist(),
    }
    values = {
        "run": run,
        "coil": coil,
        "shift": shift,
        "data": data,
        "kinds": kinds.most_common() if recipe.teaching else [],
        "breaches": [(one, _first(worst_first, one.defects)) for one in holds.breaches],
        "unruled": worst_first[holds.levels[worst_first] == Level.UNRULED],
        "keep": keep,
        "shortest": SHORTEST_PIECE,
        "repeats": sorted(zip(coil.repeats, strip["repeats"], strict=True), key=lambda pair: -len(pair[0].defects)),
        "repeat_of": lambda at: coil.repeats[holds.repeat[at]] if holds.repeat[at] >= 0 else None,
        "gaps": sorted(coil.not_inspected, key=lambda gap: gap.start - gap.stop),
        "outside_roi": _steel_outside_roi(strip),
        "levels": _levels_in_use(strip, recipe),
        "rules": rules_in_words(recipe),
        "scope": scope_in_words(recipe),
        "length": partial(length_text, recipe=recipe),
        "width": partial(width_text, recipe=recipe),
        "between": partial(_between, recipe=recipe),
    }
    return render(run.folder / "report.html", "coil.html", **values, **recipe_values(recipe))


def _details(run: StoredRun, marks: Marks, finder: HoldFinder, kinds: Counter[str | None]) -> Iterator[dict[str, Any]]:
    """Each defect for the viewer. It is noted in the other arguments on the way, so that one reading serves all."""
    harmless = run.recipe.harmless
    for stored in run.coil_defects():
        marks.add(defect := stored.numbered)
        finder.add(defect)
        kinds[defect.kind] += 1
        # A path goes into a URL, so only the names that flawmap gives are let through.
        crop = stored.crop if RUN_OUTPUT.fullmatch(stored.crop) else None
        yield {**defect_view(defect, harmless), "crop": crop, "crop_box": defect.crop_box}


def _pieces(coil: CoilSummary, holds: Holds) -> list[tuple[int, int]] | None:
    """None if there is nothing to cut out, or no knowing where: more may come, or a frame had no place."""
    gaps = Faults.whole([gap.start for gap in coil.not_inspected], [gap.stop for gap in coil.not_inspected])
    if coil.verdict == "pass" or not coil.complete or (gaps.start == gaps.stop).any():
        return None
    return sound_pieces([*holds.faults, gaps], coil.rows)


def _first(order: Array, among: Array) -> int:
    return int(order[np.isin(order, among).argmax()])


def _worst(worst_first: Array, holds: Holds) -> list[int]:
    """Each rule that fired has its worst defect among them, and a repeat has only one."""
    firsts = np.zeros(len(worst_first), bool)
    firsts[np.unique(repeat := holds.repeat[worst_first], return_index=True)[1]] = True
    distinct = worst_first[firsts | (repeat < 0)]
    wanted = [_first(worst_first, breach.defects) for breach in holds.breaches] + distinct[:_WORST].tolist()
    return worst_first[np.isin(worst_first, list(islice(dict.fromkeys(wanted), _WORST)))].tolist()


def _with_its_crop(folder: Path, defect: dict[str, Any]) -> dict[str, Any]:
    """So that a page which is sent on without its folder still shows the worst."""
    if defect["crop"]:
        with suppress(ImageError):
            defect["crop"] = "data:image/jpeg;base64," + inline(
                viewable(as_pixels(read_image(folder / defect["crop"])))
            )
    return defect


def _levels_in_use(strip: StripView, recipe: Recipe) -> dict[int, str]:
    unused = {Level.HARMLESS: not recipe.harmless, Level.UNRULED: recipe.other_defects == "pass"}
    return {
        int(level): name for level, name in zip(Level, strip["levels"], strict=True) if name and not unused.get(level)
    }


def _steel_outside_roi(strip: StripView) -> int:
    """The most pixels of the strip's width that the region of interest leaves out."""
    return max(
        sum(max(0, min(stop, edges["right"]) - max(start, edges["left"])) for start, stop in strip["outside_roi"])
        for edges in strip["edges"]
    )


def _between(start: int, stop: int, recipe: Recipe, *, inward: bool = False) -> str:
    """From the head. It is rounded outwards, or for a piece to keep `inward`, so that a cut by it is safe."""
    if not recipe.pixel_size:
        return f"rows {start:,} to {stop:,}"
    roundings = (math.ceil, math.floor) if inward else (math.floor, math.ceil)
    along = recipe.pixel_size.along
    first, last = (whole(round(row * along, 6)) / 1000 for whole, row in zip(roundings, (start, stop), strict=True))
    return f"{first:,.3f} to {last:,.3f} m"
