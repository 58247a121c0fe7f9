"""Inspect files one by one, and store the pictures of each."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from flawmap._files import write_whole
from flawmap.errors import ImageError
from flawmap.imaging.drawing import overlay
from flawmap.io.images import count_pages, encode_image, read_image
from flawmap.io.records import Record
from flawmap.recipe import Recipe
from flawmap.results import OK
from flawmap.segmentation import segment


class Job(NamedTuple):
    """One image: its place in the run, its file, and its page if the file has several."""

    number: int
    path: Path
    page: int | None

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
        result = segment(read_image(job.path, job.page), recipe=recipe)
    except ImageError as error:
        return unread(job, error.cause)
    except MemoryError:
        return unread(job, "out of memory")
    mask, picture = f"masks/{job.slug}.png", f"overlays/{job.slug}.jpg"
    write_whole(folder / mask, encode_image(result.mask, ".png"))
    write_whole(folder / picture, encode_image(overlay(result.image, result.mask, result.inspected), ".jpg"))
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
    )
