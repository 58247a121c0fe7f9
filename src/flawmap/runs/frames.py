"""A coil's frame files: which are missing, and each one's own record."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from flawmap._arrays import Array
from flawmap._files import write_whole
from flawmap.decoding.images import encode_image
from flawmap.detectors.detection import threshold
from flawmap.imaging.regions import Regions
from flawmap.inspection.grading import grade
from flawmap.inspection.measuring import describe
from flawmap.records.defect import Defect
from flawmap.records.recipe import Recipe
from flawmap.records.result import OK, Verdict
from flawmap.runs.scan import Job, unread
from flawmap.store.records import Record
from flawmap.strip.bands import Band

# A number of more digits than this is a time, not a counter.
_COUNTER = re.compile(r"(.*?)(?<![0-9])([0-9]{1,9})([^0-9]*)")


def _step(one: Path, other: Path) -> int:
    """How far the last number in the name moves on, or 0 if the names differ in anything else."""
    first, second = _COUNTER.fullmatch(one.stem), _COUNTER.fullmatch(other.stem)
    if not (first and second) or first.group(1, 3) != second.group(1, 3) or one.parent != other.parent:
        return 0
    return max(0, int(second[2]) - int(first[2]))


def counter_stride(paths: Sequence[Path]) -> int:
    """By how much the frames' numbers rise from one to the next, or 0 if they are not a steady count."""
    steps = [step for one, other in pairwise(paths) if (step := _step(one, other))]
    least = min(steps, default=0)
    steady = least and all(step % least == 0 for step in steps) and (least == 1 or 2 * steps.count(least) >= len(steps))
    return least if steady else 0


def missing_between(one: Path, other: Path, stride: int) -> int:
    return max(0, _step(one, other) // stride - 1) if stride else 0


@dataclass(frozen=True)
class PlacedFrame:
    """A frame whose new rows are the coil's `start` to `stop`. `problem` says why it has no pixels."""

    job: Job
    start: int
    stop: int
    shape: tuple[int, ...]
    problem: str | None = None


def frame_record(frame: PlacedFrame, bands: Sequence[Band], recipe: Recipe, folder: Path) -> Record:
    """A record as `scan` writes it, with the parts of defects that lie in this frame, in its own coordinates."""
    if frame.problem:
        return unread(frame.job, frame.problem).model_copy(update={"rows": (frame.start, frame.stop)})
    bands = [band for band in bands if band.start < frame.stop and band.stop > frame.start]
    mask, defects = _defects(frame, bands, recipe)
    # Clean frames share one empty mask, so that a clean coil does not fill the disk.
    name = f"masks/{frame.job.slug}.png" if defects else f"masks/empty-{frame.shape[1]}x{frame.shape[0]}.png"
    if defects or not (folder / name).exists():
        write_whole(folder / name, encode_image(mask, ".png"))
    gaps = [(min(stop, frame.stop) - max(start, frame.start), why) for band in bands for start, stop, why in band.gaps]
    gaps = [(rows, why) for rows, why in gaps if rows > 0]
    verdict: Verdict
    verdict, reason = ("not_inspected", gaps[0][1]) if gaps else grade(defects, recipe)
    return Record(
        source=str(frame.job.path),
        page=frame.job.page,
        status=reason if gaps else OK,
        verdict=verdict,
        reason=reason,
        # The evidence is known by band, so a clean frame has that of the calmest band it touches.
        score=defects[0].score if defects else min(threshold(recipe), *(band.top for band in bands)),
        threshold=threshold(recipe),
        width=frame.shape[1],
        height=frame.shape[0],
        rows=(frame.start, frame.stop),
        inspected_share=round(1 - sum(rows for rows, _ in gaps) / (frame.stop - frame.start), 4),
        defects=defects,
        mask=name,
    )


def _defects(frame: PlacedFrame, bands: Sequence[Band], recipe: Recipe) -> tuple[Array, tuple[Defect, ...]]:
    mask = np.zeros(frame.shape[:2], bool)
    pieces = [p for band in bands for p in band.pieces if frame.start - len(p.mask) < p.corner[1] < frame.stop]
    if not pieces:
        return mask, ()
    corners = np.array([piece.corner for piece in pieces])
    ends = corners + [piece.mask.shape[::-1] for piece in pieces]
    left, top = int(corners[:, 0].min()), max(int(corners[:, 1].min()), frame.start)
    right, bottom = int(ends[:, 0].max()), min(int(ends[:, 1].max()), frame.stop)
    scores, contrasts = np.zeros((2, bottom - top, right - left), np.float32)
    for piece, (x, y) in zip(pieces, corners - (left, top), strict=True):
        inside = piece.mask[max(0, -y) : len(scores) - y]
        window = np.s_[max(0, y) : max(0, y) + len(inside), x : x + inside.shape[1]]
        scores[window][inside], contrasts[window][inside] = piece.score, piece.contrast
    regions = Regions(scores > 0)
    edges = np.vstack([band.edges for band in bands])[top - bands[0].start :]
    row = top - frame.stop + frame.shape[0]
    found, defects = describe(regions, regions.means(contrasts), regions.maxima(scores), (left, row), edges, recipe)
    mask[row : row + len(found), left:right] = found
    return mask, defects
