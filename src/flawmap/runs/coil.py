"""Feed a coil's frames to the strip inspector, and store what it finds. A stopped coil goes on where it was."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path
from typing import Self

import numpy as np

from flawmap._arrays import Array
from flawmap._files import Log, write_whole
from flawmap.decoding.images import stated_size
from flawmap.errors import FlawmapError, ImageError, SettingError
from flawmap.records.recipe import Recipe
from flawmap.runs.executors import Workers
from flawmap.runs.frames import frame_record
from flawmap.sources.frames import Frame, Job, read_frame
from flawmap.store.crops import store_crop
from flawmap.store.journal import Journal, Placed, Start
from flawmap.store.records import CoilDefect, CoilSummary, Record, coil_table, read_lines
from flawmap.store.run_folder import RunInfo
from flawmap.store.summary import so_far, stored_summary, summarise
from flawmap.strip.bands import Band, columns_left_out
from flawmap.strip.inspector import Inspected, Inspector
from flawmap.strip.stream import LAST_CONTEXT
from flawmap.strip.tally import Tally


class Coil:
    """One pass of a coil, in a folder that holds its `RunInfo`. Whatever stops it, it is left unable to pass.

    Args:
        recipe: The run's own. The stored copy does not know where the model's file is.
        recorded: Told of each new record.

    Attributes:
        frames: How many frames it has taken.
        resumed: The drafts for the frames that an earlier run took, but left without a record.
        caveat: For its summary.
    """

    def __init__(self, folder: Path, recipe: Recipe, workers: Workers, recorded: Callable[[Record], None]) -> None:
        assert workers.executor
        self.folder, self.info, self._recorded = folder, RunInfo.of(folder), recorded
        self._recipe = recipe
        self._waiting: deque[Placed] = deque()
        self._bands: deque[Band] = deque()
        self._unsized: list[tuple[Job, Frame, int]] = []
        self.frames = self._placed = self._width = self._height = self._inspected = 0
        self.resumed: list[Record] = []
        self.caveat: str | None = None
        if earlier := stored_summary(folder):
            self.caveat = earlier.caveat
            reopened = earlier.model_copy(update={"complete": False, "unfinished": None})
            write_whole(folder / "coil.json", so_far(folder, reopened).line())
        with ExitStack() as files:
            self._journal = Journal(folder)
            files.callback(self._journal.close)
            start = self._journal.start
            self._results = files.enter_context(Log(folder / "results.jsonl"))
            self._defects = files.enter_context(Log(folder / "defects.jsonl", start.defects))
            self._tally = Tally(self._recipe, start.rows, start.gaps, start.edges)
            self._inspector = Inspector(self._tally, workers.executor, workers.count + 1)
            # The last band from which a replay could start: the rows and defects before it, and its place in the file.
            self._fresh = start.rows, start.defects, self._journal.size
            (folder / "masks").mkdir(exist_ok=True)
            self._resume()
            self._files = files.pop_all()

    def add(self, job: Job, frame: Frame, missing: int) -> list[Record]:
        """Take the next frame, after `missing` that never came. Gives the drafts of the records that this begins."""
        self._unsized.append((job, frame, missing))
        if frame.pixels is not None and not self._width:
            self._height, self._width = frame.pixels.shape[:2]
            if self._height <= (overlap := self._recipe.frame_overlap):
                raise SettingError(f"frame_overlap is {overlap}, but {job.name} has only {self._height} rows")
        # A frame that cannot be read is as high as the one before it, or at the head as the first that can.
        return self._place_unsized() if self._width else []

    def set_aside(self, job: Job, why: str, voids: tuple[int, int] | None = None) -> Record:
        """Record a frame that has no place in the coil. It adds no length, and the coil cannot pass."""
        record = self._draft(job, read_frame(job), why)
        self._note(Placed(record=record, start=self._placed, stop=self._placed, voids=voids or (self._placed,) * 2))
        self._write_records()
        return record

    def poll(self) -> None:
        self._take(self._inspector.poll())

    def finish(self, unfinished: str | None = None, end_marker: int | None = None) -> CoilSummary:
        """End the coil. It cannot pass if there is a reason why it is `unfinished`."""
        if self._unsized:
            self._height = (stated_size(self._unsized[0][0].path) or (0, 0))[1]
            self._place_unsized()
        self._take(self._inspector.finish())
        ending = {"complete": not unfinished, "unfinished": unfinished, "end_marker": end_marker}
        summary = summarise(self._facts().model_copy(update=ending), self._tally)
        self._write(summary)
        rows, defects, offset = self._fresh
        edges = tuple(point for point in self._tally.edges if point[0] < rows)
        self._journal.shorten(Start(rows=rows, defects=defects, gaps=tuple(self._tally.gaps), edges=edges), offset)
        self._files.close()
        return summary

    def stop(self) -> None:
        """Leave it open, to be resumed."""
        self._inspector.stream.abandon()
        self._files.close()
        # The run's own error is the one to report.
        with suppress(OSError, FlawmapError):
            self._write(so_far(self.folder, summarise(self._facts(), self._tally)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind:
            self.stop()

    def _facts(self) -> CoilSummary:
        share = round(self._inspected / max(self._width * self._tally.rows, 1), 4)
        sizes: dict[str, object] = {"frames": self._results.lines, "width": self._width, "inspected_share": share}
        sizes["outside_roi"] = columns_left_out(self._recipe, self._width)
        return CoilSummary(coil_id=self.info.coil_id or "", side=self.info.side, caveat=self.caveat).model_copy(
            update=sizes
        )

    def _write(self, summary: CoilSummary) -> None:
        # A spreadsheet that has the table open locks it. The verdict must not wait for that.
        with suppress(PermissionError):
            write_whole(self.folder / "defects.csv", coil_table(summary, read_lines(self._defects.path, CoilDefect)))
        write_whole(self.folder / "coil.json", summary.line())

    def _draft(self, job: Job, frame: Frame, problem: str | None) -> Record:
        changes = {"status": problem, "reason": problem} if problem else {}
        return Record.unread(job._replace(number=self.frames + 1), frame).model_copy(update=changes)

    def _place_unsized(self) -> list[Record]:
        frames, self._unsized = self._unsized, []
        return [self._place(*frame) for frame in frames]

    def _place(self, job: Job, frame: Frame, missing: int) -> Record:
        pixels, problem = frame.pixels, frame.problem
        overlap = self._recipe.frame_overlap if self._placed else 0
        height, width = (self._height, self._width) if pixels is None else pixels.shape[:2]
        if width != self._width:
            problem = f"these rows are {width} pixels wide, but the strip is {self._width}"
        elif height <= overlap:
            problem = problem or "no rows beyond the overlap"
        start = self._placed + missing * max(1, self._height - overlap)
        stop = start + max(1, height - overlap)
        sizes = {} if problem else {"width": width, "height": height}
        record = self._draft(job, frame, problem).model_copy(update={"rows": (start, stop), **sizes})
        self._note(placed := Placed(record=record, start=start, stop=stop, missing=missing))
        self._feed(placed, None if problem else pixels, record.reason)
        return record

    def _note(self, placed: Placed) -> None:
        self._journal.add(placed)
        self._count(placed.record)
        self._waiting.append(placed)

    def _count(self, record: Record) -> None:
        self.frames += 1
        self._placed = record.rows[1] if record.rows else self._placed
        self._width, self._height = record.width or self._width, record.height or self._height

    def _feed(self, placed: Placed, pixels: Array | None, problem: str) -> None:
        """Bring the inspector to the frame's last row, from wherever it is."""
        stream, name = self._inspector.stream, Path(placed.record.source).name
        if stream.rows < placed.start:
            why = f"missing: {placed.missing} frame(s) before {name}"
            self._take(self._inspector.skip(placed.start - stream.rows, why))
        if pixels is not None and stream.rows < placed.stop:
            try:
                self._take(self._inspector.push(pixels[stream.rows - placed.stop :]))
            except ImageError as error:
                problem = error.cause
        if stream.rows < placed.stop:
            self._take(self._inspector.skip(placed.stop - stream.rows, f"unreadable: {name}: {problem}"))

    def _take(self, events: Iterable[Inspected], replayed_from: int | None = None) -> None:
        """Crops first, then the journal, then the lines that name them: a kill at any point loses nothing."""
        for band, defects, fresh in events:
            lines = [store_crop(self.folder, defect).line() for defect in defects]
            if band and fresh:
                self._fresh = band.start, self._defects.lines, replayed_from or self._journal.size
            if band and not replayed_from:
                self._journal.add(band)
            self._defects.append(b"".join(lines))
            self._bands += [band] if band else []
            self._write_records()

    def _write_records(self) -> None:
        while self._waiting and self._waiting[0].stop <= self._tally.rows:
            placed = self._waiting.popleft()
            self._void(placed)
            record = frame_record(placed, self._bands, self._recipe, self.folder)
            self._results.append(record.line())
            self._add_share(record)
            self._recorded(record)
        while self._bands and self._bands[0].stop <= (self._waiting[0].start if self._waiting else self._tally.rows):
            self._bands.popleft()

    def _void(self, placed: Placed) -> None:
        if placed.voids:
            self._tally.add_gap(*placed.voids, f"{Path(placed.record.source).name}: {placed.record.reason}")

    def _add_share(self, record: Record) -> None:
        start, stop = record.rows or (0, 0)
        self._inspected += round(record.inspected_share * (record.width or 0) * (stop - start))

    def _resume(self) -> None:
        """Replay the journal, and then inspect what was taken but not reached."""
        for stored in islice(read_lines(self._defects.path, CoilDefect), self._defects.lines):
            self._tally.add_defect(stored.defect)
        taken: deque[Record] = deque(maxlen=LAST_CONTEXT)
        for record in read_lines(self._results.path, Record):
            self._count(record)
            self._add_share(record)
            taken.append(record)
        for offset, entry in self._journal.entries():
            if isinstance(entry, Band):
                self._take([self._inspector.replay(entry)], offset)
            elif (entry.record.number or 0) > self.frames:
                self._count(entry.record)
                self._waiting.append(entry)
                self.resumed.append(entry.record)
            else:
                self._void(entry)
        self._inspector.stream.begin_at(self._tally.rows, _rows_before(self._tally.rows, [*taken, *self.resumed]))
        for placed in list(self._waiting):
            why = "it was deleted or replaced before it was inspected" if placed.record.width else placed.record.reason
            self._feed(placed, _read_again(placed.record), why)
        self._write_records()


def _read_again(record: Record) -> Array | None:
    if not (record.file and record.width):
        return None
    frame = read_frame(Job(0, Path(record.file.path), record.page))
    return frame.pixels if frame.identity == record.identity else None


def _rows_before(row: int, records: Sequence[Record]) -> Array | None:
    """The pixels that lead up to a row, as far back as they help and their files are still there."""
    blocks: list[Array] = []
    first = row
    for record in reversed(records):
        start, stop = record.rows or (first, first)
        if start >= first:
            continue
        if stop < first or row - first >= LAST_CONTEXT or (pixels := _read_again(record)) is None:
            break
        if blocks and (pixels.shape[1:], pixels.dtype) != (blocks[0].shape[1:], blocks[0].dtype):
            break
        blocks.insert(0, pixels[start - stop :][: first - start])
        first = start
    return np.concatenate(blocks) if blocks else None
