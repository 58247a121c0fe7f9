"""Inspect files one by one, and store the pictures of each."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Self

import cv2

from flawmap import detectors
from flawmap._files import Log
from flawmap.errors import ImageError
from flawmap.inspection import judging
from flawmap.records.recipe import Recipe
from flawmap.records.result import OK
from flawmap.runs.executors import Workers
from flawmap.sources.frames import Frame, Job, Stamp, plan, read_frame, without_pixels
from flawmap.sources.watch import Watcher, ends_in_zeros
from flawmap.store.ledger import Ledger
from flawmap.store.pictures import make_picture_folders, store_pictures
from flawmap.store.records import DEFECT_COLUMNS, Record, csv_bytes, defect_rows, read_lines

_BATCH = 512  # Files. A backlog is taken in parts, so that results start to appear at once.
_FROZEN = "frozen: it repeats the last frame exactly. Has the camera stopped?"


def inspect(job: Job, recipe: Recipe, folder: Path) -> Record:
    """Inspect one image and write its pictures. A bad input gives a record, never an error."""
    return inspect_frame(job, read_frame(job), recipe, folder)


def inspect_frame(job: Job, frame: Frame, recipe: Recipe, folder: Path) -> Record:
    draft = Record.unread(job, frame)
    if frame.pixels is None:
        return draft
    try:
        return _record(draft, job.slug, judging.summarise(frame.pixels, recipe), recipe, folder)
    except ImageError as error:
        return _not_inspected(draft, error.cause)
    except MemoryError:
        return _not_inspected(draft, "out of memory")
    except cv2.error as error:
        return _not_inspected(draft, f"cannot be processed: {error.err}")


def _not_inspected(record: Record, why: str) -> Record:
    return record.model_copy(update={"status": why, "verdict": "not_inspected", "reason": why, "candidates": None})


def _fatal(job: Job) -> Record:
    return Record.unread(job, without_pixels(Stamp.of(job.path), "it ended its worker, perhaps for lack of memory"))


def _record(draft: Record, slug: str, found: judging.Summary, recipe: Recipe, folder: Path) -> Record:
    outcome, (height, width) = found.outcome, found.image.shape[:2]
    return draft.model_copy(
        update=outcome._asdict()
        | {"defects": tuple(replace(defect, crop=None) for defect in outcome.defects)}
        | {"score": outcome.score if outcome.status == OK else None, "candidates": found.candidates}
        | {"width": width, "height": height}
        | store_pictures(found, detectors.for_recipe(recipe).heat_scale, folder, slug)
    )


class Scan:
    """Appends records to a claimed folder as they come, so that a stopped run keeps what it has done.

    Attributes:
        verdicts: How many records have each verdict.
    """

    def __init__(self, folder: Path, recipe: Recipe, workers: Workers) -> None:
        self._inspect = partial(inspect, recipe=recipe, folder=folder.absolute())
        self._workers, self._ledger = workers, Ledger()
        self.verdicts: Counter[str] = Counter()
        self._last: Record | None = None
        make_picture_folders(folder)
        with ExitStack() as files:
            self._results, self._table = files.enter_context(Log(folder / "results.jsonl")), None
            # A spreadsheet that has the table open locks it. It is made again by the next --resume.
            with suppress(PermissionError):
                self._table = files.enter_context(Log(folder / "defects.csv", 0))
                self._table.append(csv_bytes([DEFECT_COLUMNS], first=True))
            for record in read_lines(self._results.path, Record):
                self._count(record)
            self._files = files.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._files.close()

    def new_frames(self, paths: Iterable[Path], last_seen: Stamp | None = None) -> list[Job]:
        """The images in these files whose content has no record."""
        return [job for job in plan(paths) if not (self._last and self._ledger.earlier(job, last_seen))]

    def take(self, jobs: list[Job]) -> Iterator[Record]:
        """Their records, stored as they are taken from the iterator."""
        return map(self._store, self._inspected(jobs))

    def take_arrivals(self, watcher: Watcher) -> Iterator[Record]:
        """The records of some of the files that are ready. One that is not whole is left to wait."""
        files, jobs = {file.path: file for file in watcher.ready(_BATCH)}, []
        for path, file in files.items():
            if not (own := self.new_frames([path], file.stamp)):
                watcher.done(path)
            elif not file.overdue and ends_in_zeros(path):
                watcher.defer(path)
            else:
                jobs += own
        for source, records in groupby(self._inspected(jobs), lambda record: record.source):
            file, whole = files[Path(source)], True
            for record in records:
                if not (record.width or file.overdue):
                    whole = False
                elif record.verdict == "pass" and self._last and record.identity == self._last.identity:
                    yield self._store(_not_inspected(record, _FROZEN))
                else:
                    yield self._store(record)
            (watcher.done if whole else watcher.defer)(file.path)

    def _inspected(self, jobs: list[Job]) -> Iterator[Record]:
        first = ((self._last and self._last.number) or 0) + 1
        # Workers on other machines have other working folders.
        sent = [job._replace(number=first + n, path=job.path.absolute()) for n, job in enumerate(jobs)]
        for job, record in zip(jobs, self._workers.map(self._inspect, sent, _fatal), strict=True):
            yield record.model_copy(update={"source": str(job.path)})

    def _store(self, record: Record) -> Record:
        self._results.append(record.line())
        self._count(record)
        return record

    def _count(self, record: Record) -> None:
        self._ledger.add(record)
        self._last = record
        self.verdicts[record.verdict] += 1
        if self._table and record.defects:
            self._table.append(csv_bytes(defect_rows(record)))
