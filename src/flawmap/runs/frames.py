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
    pieces = [p for band in bands for p in band.pieces if frame.start - len(p.mask) < p.corner[1] < frame.stop]
    if not pieces:
        return mask, ()
    corners = np.array([piece.corner for piece in pieces])
    ends = corners + [piece.mask.shape[::-1] for piece in pieces]
    left, top = int(corners[:, 0].min()), max(int(corners[:, 1].min()), frame.start)
    right, bottom = int(ends[:, 0].max()), min(int(ends[:, 1].max()), frame.stop)
    scores, contrasts = np.zeros((2, bottom - top, right - left), np.float32)
    owners = np.zeros(scores.shape, np.int32)
    for at, (piece, (x, y)) in enumerate(zip(pieces, corners - (left, top), strict=True)):
        inside = piece.mask[max(0, -y) : len(scores) - y]
        window = np.s_[max(0, y) : max(0, y) + len(inside), x : x + inside.shape[1]]
        scores[window][inside], contrasts[window][inside], owners[window][inside] = piece.score, piece.contrast, at
    regions = Regions(scores > 0)
    edges = np.zeros((bottom - top, 2), int)
    for band in bands:
        own = band.edges[max(0, top - band.start) : max(0, bottom - band.start)]
        edges[max(0, band.start - top) :][: len(own)] = own
    row = top - frame.stop + shape[0]
    found = Scored(regions, regions.means(contrasts), regions.maxima(scores), (left, row))
    regions.runs_of(chosen := found.wanted(recipe)).mark(mask, left, row)
    defects = list(found.defects(chosen, np.pad(edges, ((row, 0), (0, 0))), recipe).values())
    for at, defect in enumerate(defects) if recipe.teaching else ():
        points = np.subtract(defect.outline, (left, row))
        parts = sorted((pieces[own] for own in np.unique(owners[points[:, 1], points[:, 0]])), key=lambda p: -p.area)
        name = shared_name((part.name for part in parts), recipe)
        defects[at] = replace(defect, **name._asdict()) if name else defect
    return mask, worst_first(defects)
