"""The record of one frame of a coil, from the bands that cover it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from flawmap._arrays import Array
from flawmap._files import write_whole
from flawmap.decoding.images import encode_image
from flawmap.detectors.detection import threshold
from flawmap.imaging.regions import Regions
from flawmap.imaging.run_lengths import RunLengths
from flawmap.inspection.grading import grade, worst_score
from flawmap.inspection.measuring import Scored, worst_first
from flawmap.naming.namer import shared_name
from flawmap.records.defect import Defect
from flawmap.records.recipe import Recipe
from flawmap.records.result import OK
from flawmap.sources.frames import Job
from flawmap.store.journal import Placed
from flawmap.store.records import Record
from flawmap.strip.bands import Band
from flawmap.strip.pieces import Pieces


def frame_record(frame: Placed, bands: Sequence[Band], recipe: Recipe, folder: Path) -> Record:
    """A record as `scan` writes it, with the parts of defects that lie in this frame, in its own coordinates."""
    draft = frame.record
    if not (draft.width and draft.height):
        return draft
    bands = [band for band in bands if band.start < frame.stop and band.stop > frame.start]
    mask, defects = _defects(frame, (draft.height, draft.width), bands, recipe)
    # Clean frames share one empty mask, so that a clean coil does not fill the disk.
    slug = Job(draft.number or 0, Path(draft.source), draft.page).slug
    name = f"masks/{slug}.png" if defects else f"masks/empty-{draft.width}x{draft.height}.png"
    if defects or not (folder / name).exists():
        write_whole(folder / name, encode_image(mask, ".png"))
    gaps = [why for band in bands for start, stop, why in band.gaps if start < frame.stop and stop > frame.start]
    verdict, reason = ("not_inspected", gaps[0]) if gaps else grade(defects, recipe)
    seen = sum(int(band.inspected[max(0, frame.start - band.start) : frame.stop - band.start].sum()) for band in bands)
    findings = {
        "status": reason if gaps else OK,
        "verdict": verdict,
        "reason": reason,
        # The evidence is known by band, so a clean frame has that of the calmest band it touches.
        "score": worst_score(defects, recipe, min(threshold(recipe), *(band.top for band in bands))),
        "threshold": threshold(recipe),
        "inspected_share": round(seen / (draft.width * (frame.stop - frame.start)), 4),
        "defects": defects,
        "mask": name,
    }
    return draft.model_copy(update=findings)


def _defects(
    frame: Placed, shape: tuple[int, int], bands: Sequence[Band], recipe: Recipe
) -> tuple[Array, tuple[Defect, ...]]:
    mask = np.zeros(shape, bool)
    pieces = sum((band.pieces for band in bands), Pieces.none())
    inside = (pieces.spans[:, 0] >= frame.start) & (pieces.spans[:, 0] < frame.stop)
    if not inside.any():
        return mask, ()
    spans, measures = pieces.spans[inside], pieces.measures
    (top, left, _), (bottom, _, right) = spans.min(axis=0).tolist(), np.add(spans.max(axis=0), (1, 0, 0)).tolist()
    numbered = RunLengths(
        (bottom - top, right - left), spans - (top, left, left), (pieces.owners[inside] + 1).astype(np.float32)
    )
    owners = numbered.plane().astype(np.int32) - 1
    regions = Regions(owners >= 0)
    contrasts, scores = (column.astype(np.float32)[owners] for column in (measures.contrasts, measures.scores))
    edges = np.zeros((bottom - top, 2), int)
    for band in bands:
        own = band.edges[max(0, top - band.start) : max(0, bottom - band.start)]
        edges[max(0, band.start - top) :][: len(own)] = own
    row = top - frame.stop + shape[0]
    found = Scored(regions, regions.means(contrasts), regions.maxima(scores), (left, row))
    regions.runs_of(chosen := found.wanted(recipe)).mark(mask, left, row)
    defects = found.measures(chosen, np.pad(edges, ((row, 0), (0, 0)))).defects(recipe.pixel_size)
    for at, defect in enumerate(defects) if recipe.teaching else ():
        points = np.subtract(defect.outline, (left, row))
        parts = sorted(np.unique(owners[points[:, 1], points[:, 0]]), key=lambda k: -measures.areas[k])
        name = shared_name((pieces.names[k] for k in parts), recipe)
        defects[at] = replace(defect, **name._asdict()) if name else defect
    return mask, worst_first(defects)
