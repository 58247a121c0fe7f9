"""Inspect consecutive frame files as one strip, and store the results."""

from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import BinaryIO

import numpy as np

from flawmap._arrays import Array
from flawmap._files import write_whole
from flawmap.decoding.images import encode_image, read_image, stated_size
from flawmap.errors import ImageError, SettingError
from flawmap.imaging.picture import as_pixels
from flawmap.records.findings import Stretch
from flawmap.records.recipe import Recipe
from flawmap.runs.executors import Workers
from flawmap.runs.frames import PlacedFrame, frame_record, missing_between
from flawmap.runs.scan import Job
from flawmap.store.records import CoilDefect, CoilSummary, Record, Side, read_lines, write_coil_table
from flawmap.store.run_folder import RunWriter
from flawmap.store.summary import judge
from flawmap.strip.bands import Band, Gap
from flawmap.strip.joining import Found, Joiner
from flawmap.strip.scanner import add_gaps
from flawmap.strip.stream import BandStream

_EDGE_POINTS = 1000


def inspect_coil(
    jobs: Iterable[Job],
    run: RunWriter,
    recipe: Recipe,
    workers: Workers,
    *,
    coil_id: str,
    side: Side,
    stride: int,
    seen: Callable[[Record], None],
) -> CoilSummary:
    """Whatever stops the run, what was inspected is summed up, as a coil that cannot pass."""
    with (run.folder / "defects.jsonl").open("wb") as defects:
        coil = _Coil(run, defects, recipe, workers, seen)
        blank = CoilSummary(coil_id=coil_id, side=side)
        try:
            previous = None
            for job in jobs:
                coil.add(job, missing_between(previous, job.path, stride) if previous else 0)
                previous = job.path
            coil.finish()
        except BaseException:
            with suppress(OSError):
                coil.summarise(blank)
            raise
        return coil.summarise(blank.model_copy(update={"complete": True}))


class _Coil:
    def __init__(
        self, run: RunWriter, defects: BinaryIO, recipe: Recipe, workers: Workers, seen: Callable[[Record], None]
    ) -> None:
        assert workers.executor
        self._run, self._defects, self._recipe, self._seen = run, defects, recipe, seen
        self._stream, self._joiner = BandStream(recipe, workers.executor, workers.count + 1), Joiner(recipe)
        self._waiting: deque[PlacedFrame] = deque()
        self._bands: deque[Band] = deque()
        self._gaps: list[Gap] = []
        self._edges: list[tuple[int, int, int]] = []
        self._shape: tuple[int, ...] = ()
        self._frames = self._count = self._done = 0
        self._edge_spacing = 64

    def add(self, job: Job, missing: int) -> None:
        pixels, problem = self._read(job)
        if not self._shape:
            self._shape = pixels.shape if pixels is not None else ()
        # A frame that cannot be read is taken to be as high as the one before it.
        height = len(pixels) if pixels is not None else (self._shape or (stated_size(job.path) or (0, 0))[::-1])[0]
        overlap = self._recipe.frame_overlap if self._frames else 0
        if pixels is not None and self._frames < 2 and height <= self._recipe.frame_overlap:
            raise SettingError(f"frame_overlap is {self._recipe.frame_overlap}, but {job.name} has only {height} rows")
        if missing:
            rows = missing * max(1, (self._shape or (height,))[0] - overlap)
            self._take(self._stream.skip(rows, f"missing: {missing} frame(s) before {job.path.name}"))
        start, new = self._stream.rows, max(1, height - overlap)
        self._frames += 1
        if pixels is not None and height > overlap:
            self._waiting.append(PlacedFrame(job, start, start + new, pixels.shape))
            try:
                self._take(self._stream.push(pixels[overlap:]))
            except ImageError as error:
                if self._stream.rows != start:
                    raise
                problem = error.cause
                self._waiting.pop()
            else:
                self._shape = pixels.shape
                return
        problem = problem or "no rows beyond the overlap"
        self._waiting.append(PlacedFrame(job, start, start + new, (), problem))
        self._take(self._stream.skip(new, f"unreadable: {job.path.name}: {problem}"))

    def _read(self, job: Job) -> tuple[Array | None, str | None]:
        try:
            return (None, job.problem) if job.problem else (as_pixels(read_image(job.path, job.page)), None)
        except ImageError as error:
            return None, error.cause

    def finish(self) -> None:
        self._take(self._stream.flush())

    def _take(self, bands: Iterable[Band]) -> None:
        for band in bands:
            add_gaps(self._gaps, band)
            self._trace_edges(band)
            self._store(self._joiner.add(band))
            self._bands.append(band)
            self._done = band.stop
            while self._waiting and self._waiting[0].stop <= band.stop:
                record = frame_record(self._waiting.popleft(), self._bands, self._recipe, self._run.folder)
                self._run.add(record)
                self._seen(record)
            while self._bands and self._bands[0].stop <= (self._waiting[0].start if self._waiting else band.stop):
                self._bands.popleft()

    def _trace_edges(self, band: Band) -> None:
        if band.gaps[:1] and band.gaps[0][:2] == (band.start, band.stop):
            return
        rows = np.arange(-band.start % self._edge_spacing, band.stop - band.start, self._edge_spacing)
        self._edges += [
            (band.start + row, left, right)
            for row, (left, right) in zip(rows.tolist(), band.edges[rows].tolist(), strict=True)
            if right
        ]
        if len(self._edges) > 2 * _EDGE_POINTS:
            self._edges, self._edge_spacing = self._edges[::2], 2 * self._edge_spacing

    def _store(self, finished: list[Found]) -> None:
        for defect, crop in finished:
            self._count += 1
            name = f"crops/{self._count // 1000}/{self._count}.jpg"
            if self._count == 1 or self._count % 1000 == 0:
                (self._run.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self._run.folder / name).write_bytes(encode_image(crop, ".jpg"))
            self._defects.write(CoilDefect(number=self._count, crop=name, defect=defect).line())
        self._defects.flush()

    def summarise(self, blank: CoilSummary) -> CoilSummary:
        self._store(self._joiner.finish())
        folder, path = self._run.folder, self._run.folder / "defects.jsonl"
        gaps = tuple(Stretch(start=start, stop=stop, why=why) for start, stop, why in self._gaps)
        facts = {"frames": self._frames, "rows": self._done, "width": self._shape[1] if self._shape else 0}
        measured = blank.model_copy(update={**facts, "not_inspected": gaps, "edges": tuple(self._edges)})
        summary = judge(measured, (stored.defect for stored in read_lines(path, CoilDefect)), self._recipe)
        write_coil_table(folder / "defects.csv", summary, read_lines(path, CoilDefect))
        write_whole(folder / "coil.json", summary.line())
        return summary
