"""Inspect files one by one, and store the pictures of each."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2

from flawmap import detectors
from flawmap._files import write_whole
from flawmap.decoding.images import count_pages, encode_image, read_image
from flawmap.errors import ImageError
from flawmap.imaging.drawing import heat_picture, thumbnail, viewable
from flawmap.inspection.segmentation import segment
from flawmap.records.recipe import Recipe
from flawmap.records.result import OK, Result
from flawmap.runs.executors import Workers
from flawmap.store.records import Record
from flawmap.store.run_folder import RunWriter

SMALL_SIDE = 320
_LONGEST_JPEG = 65_500


class Job(NamedTuple):
    """One image: its place in the run, its file, and its page if the file has several, and any known fault."""

    number: int
    path: Path
    page: int | None
    problem: str | None = None

    @property
    def name(self) -> str:
        return f"{self.path}, page {self.page}" if self.page else str(self.path)

    @property
    def slug(self) -> str:
        """A name for its pictures that is unique in the run and safe on any file system."""
        stem = re.sub(r"[^A-Za-z0-9_-]+", "_", self.path.stem)[:60]
        return f"{self.number:06d}-{stem}" + (f"-p{self.page}" if self.page else "")


def plan(paths: Iterable[Path], first: int = 1) -> list[Job]:
    """A job for every page of every file."""
    jobs: list[Job] = []
    for path in paths:
        pages = count_pages(path)
        for page in range(1, pages + 1):
            jobs.append(Job(first + len(jobs), path, page if pages > 1 else None))
    return jobs


def unread(job: Job, cause: str) -> Record:
    return Record(source=str(job.path), page=job.page, status=cause, verdict="not_inspected", reason=cause)


def inspect(job: Job, recipe: Recipe, folder: Path) -> Record:
    """Inspect one image and write its pictures. A bad input gives a record, never an error."""
    try:
        return _record(job, segment(read_image(job.path, job.page), recipe=recipe), recipe, folder)
    except ImageError as error:
        return unread(job, error.cause)
    except MemoryError:
        return unread(job, "out of memory")
    except cv2.error as error:
        return unread(job, f"cannot be processed: {error.err}")


def _record(job: Job, result: Result, recipe: Recipe, folder: Path) -> Record:
    mask, picture = f"masks/{job.slug}.png", f"overlays/{job.slug}.jpg"
    _store_page_pictures(result, recipe, folder / "pictures" / job.slug)
    write_whole(folder / mask, encode_image(result.mask, ".png"))
    write_whole(folder / picture, encode_image(thumbnail(result.overlay(), _LONGEST_JPEG), ".jpg"))
    return Record(
        source=str(job.path),
        page=job.page,
        status=result.status,
        verdict=result.verdict,
        reason=result.reason,
        score=result.score if result.status == OK else None,
        threshold=result.threshold,
        width=result.mask.shape[1],
        height=result.mask.shape[0],
        inspected_share=round(float(result.inspected.mean()), 4),
        defects=result.defects,
        mask=mask,
        overlay=picture,
        pictures=f"pictures/{job.slug}",
    )


def _store_page_pictures(result: Result, recipe: Recipe, stem: Path) -> None:
    """A small view and heat map of every image; they are full size only where there is something to see."""
    view, flagged = viewable(result.image), bool(result.defects)
    pictures = {"view": thumbnail(view, 8192 if flagged else SMALL_SIDE)}
    brightest = detectors.for_recipe(recipe).heat_scale
    pictures["heat"] = heat_picture(thumbnail(result.score_map, 2048 if flagged else SMALL_SIDE), brightest)
    if flagged and max(view.shape[:2]) > SMALL_SIDE:
        pictures["small"] = thumbnail(view, SMALL_SIDE)
    for name, picture in pictures.items():
        write_whole(stem.with_name(f"{stem.name}.{name}.jpg"), encode_image(picture, ".jpg"))


def scan_files(paths: Iterable[Path], run: RunWriter, recipe: Recipe, workers: Workers) -> tuple[int, Iterator[Record]]:
    """How many images have no record yet, and their records, stored as they are taken from the iterator."""
    # Workers on other machines have other working folders.
    fresh = [job for job in plan(paths) if (os.path.realpath(job.path), job.page) not in run.done]
    for name in ("overlays", "pictures"):
        (run.folder / name).mkdir(exist_ok=True)
    first = run.verdicts.total() + 1
    jobs = [job._replace(number=first + n, path=job.path.absolute()) for n, job in enumerate(fresh)]

    def stored() -> Iterator[Record]:
        records = workers.map(partial(inspect, recipe=recipe, folder=run.folder.absolute()), jobs)
        for job, record in zip(fresh, records, strict=True):
            record = record.model_copy(update={"source": str(job.path)})
            run.add(record)
            yield record

    return len(jobs), stored()
