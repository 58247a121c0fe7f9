"""Decide where each new file belongs in a coil: next, after a gap, or nowhere."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from flawmap.records.recipe import Recipe
from flawmap.runs.coil import Coil
from flawmap.runs.executors import Workers
from flawmap.sources.fields import FramePattern
from flawmap.sources.frames import Frame, Job, located, plan, read_frame
from flawmap.sources.sequence import REMEMBERED, Order, following
from flawmap.store.ledger import Ledger
from flawmap.store.records import CoilSummary, Record, SourceFile, read_lines


class Series:
    """The files that one pass of a coil has taken. `owner` is its name in the ledger.

    Attributes:
        first: The first file that was given rows.
        recent: The last few.
        times: The earliest and latest time at which any of them was written.
    """

    def __init__(self, ledger: Ledger, owner: bytes, pattern: FramePattern | None) -> None:
        self.owner, self._ledger, self._pattern = owner, ledger, pattern
        self.first: SourceFile | None = None
        self.recent: deque[SourceFile] = deque(maxlen=REMEMBERED)
        self.times: tuple[int, int] | None = None
        self.width = 0
        self._pages = 1
        self._unplaced: list[Path] = []

    def remember(self, records: Iterable[Record], *, in_ledger: bool = False) -> None:
        for record in records:
            if not in_ledger:
                self._ledger.add(record, self.owner)
            if not (record.rows and (file := record.file)):
                continue
            self.first, self.width, self._pages = self.first or file, self.width or record.width or 0, record.page or 1
            if file.modified:
                times = *(self.times or ()), file.modified
                self.times = min(times), max(times)
            if (record.page or 1) == 1:
                self.recent.append(file)

    def order(self, paths: Sequence[Path]) -> tuple[Order, dict[Path, str]]:
        return following([Path(file.path) for file in self.recent] + self._unplaced, paths, self._pattern)

    def take(self, coil: Coil, jobs: Sequence[Job], missing: int, last: Frame | None = None) -> None:
        """The new pages of the file that comes next. The `last` of them may have been read already."""
        for job in jobs:
            frame = last if last and job is jobs[-1] else read_frame(job)
            self.remember(placed := coil.add(job, frame, missing * self._pages if job is jobs[0] else 0))
            self._unplaced = [] if placed else list(dict.fromkeys([*self._unplaced, located(job.path)]))

    def take_other(self, coil: Coil, jobs: Sequence[Job], why: str) -> None:
        """The new pages of a file that does not."""
        for job in jobs:
            entry = self._ledger.latest(job)
            if entry and entry.owner == self.owner:
                record = coil.set_aside(job, "it replaced a frame that had been taken", (entry.start, entry.stop))
                self.remember([record])
            elif (job.page or 1) > self._pages and self.recent and self.recent[-1].path == str(located(job.path)):
                self.take(coil, [job], 0)
            else:
                self.remember([coil.set_aside(job, why)])


def inspect_files(
    folder: Path,
    recipe: Recipe,
    order: Order,
    pattern: FramePattern | None,
    workers: Workers,
    recorded: Callable[[Record], None],
    progress: Callable[[list[Path]], Iterable[Path]],
) -> CoilSummary:
    """Inspect what the coil in this folder has not yet taken of these files, and finish it."""
    series = Series(ledger := Ledger(), b"", pattern)
    series.remember(read_lines(folder / "results.jsonl", Record))
    with Coil(folder, recipe, workers, recorded) as coil:
        series.remember(coil.resumed)
        jobs = {
            path: [job for job in plan([path]) if not (coil.frames and ledger.earlier(job))] for path in order.missing
        }
        coil.caveat, missing = order.caveat, order.missing
        if coil.frames:
            later, others = series.order([path for path, own in jobs.items() if own])
            for path, why in sorted(others.items()):
                series.take_other(coil, jobs[path], why)
            # All the names together tell more than the last few, except where files have been deleted since.
            missing = {path: missing[path] if at else own for at, (path, own) in enumerate(later.missing.items())}
        for path in progress(list(missing)):
            series.take(coil, jobs[path], missing[path])
        return coil.finish()
