"""Follow a folder in which each subfolder is a coil. Several may be open at once, and an id may come again."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path
from typing import Self

from flawmap._files import insist
from flawmap.records.recipe import Recipe
from flawmap.runs.coil import Coil
from flawmap.runs.executors import Workers
from flawmap.runs.feeding import Series
from flawmap.sources.endings import (
    BEGUN_AGAIN,
    NO_END,
    STRANGERS,
    VANISHED,
    Beginnings,
    Pace,
    end_marker,
    is_frame,
    kind_of,
)
from flawmap.sources.fields import FramePattern
from flawmap.sources.files import RUN_FILE, is_image_name
from flawmap.sources.frames import Frame, Job, located, plan
from flawmap.sources.watch import Arrival, Watcher
from flawmap.store.ledger import Ledger
from flawmap.store.records import CoilSummary, Record, read_lines
from flawmap.store.run_folder import RunInfo, coil_runs
from flawmap.store.summary import is_open, stored_summary

_MOST_OPEN = 32  # Coils. Beyond this it is a backlog, which is not waited for.


@dataclass
class _Pass:
    """One pass of a coil. It has a `coil` while it is open, and a `summary` from when it was last closed."""

    info: RunInfo
    series: Series
    summary: CoilSummary | None = None
    coil: Coil | None = None
    pace: Pace = field(default_factory=Pace)
    last_present: float = 0.0

    @property
    def name(self) -> str:
        return self.info.coil_id or ""

    @property
    def kind(self) -> object:
        return kind_of(self.name, Path(self.series.first.path if self.series.first else ""), self.series.width)


class Follower:
    """Call `step` again and again. Leaving its context leaves the open coils to be resumed.

    Args:
        out: A claimed folder, whose `RunInfo` gives the side.
        recorded: Told of each new record.
        closed: Told of each coil that ends, and its folder.
    """

    def __init__(
        self,
        root: Path,
        out: Path,
        recipe: Recipe,
        workers: Workers,
        watcher: Watcher,
        pattern: FramePattern | None,
        recorded: Callable[[Record], None],
        closed: Callable[[CoilSummary, Path], None],
    ) -> None:
        self._root, self._coils, self._side, self._recipe = root, out / "coils", RunInfo.of(out).side, recipe
        self._workers, self._watcher, self._pattern = workers, watcher, pattern
        self._recorded, self._closed = recorded, closed
        self._ledger = Ledger()
        self._open: dict[str, _Pass] = {}
        self._beginnings, self._is_frame = Beginnings(), partial(is_frame, pattern=pattern)
        self._blocked: Path | None = None

    def __enter__(self) -> Self:
        runs = {folder: RunInfo.of(folder) for folder in coil_runs(self._coils)}
        unfinished = []
        for folder, info in sorted(runs.items(), key=lambda run: run[1].pass_number):
            self._note_beginning(one := self._load(folder, in_ledger=False))
            unfinished += [one] * (folder.name == info.coil_id and is_open(one.summary))
        for one in unfinished:
            self._reopen(one)
        return self

    def __exit__(self, *_: object) -> None:
        for one in self._open.values():
            if one.coil:
                one.coil.stop()

    @property
    def open_coils(self) -> list[str]:
        return list(self._open)

    def step(self) -> None:
        self._watcher.look()
        for folder in self._watcher.busy_folders():
            if folder == self._root:
                self._refuse_loose_files()
            else:
                self._take(folder)
            if len(self._open) > _MOST_OPEN:
                self._close_those_over()
        self._close_those_over()

    def _refuse_loose_files(self) -> None:
        for file in self._watcher.waiting_in(self._root):
            if file.ready:
                self._watcher.done(file.path)
                self._watcher.alert(f"{file.path} is in no coil's subfolder, and was not inspected")

    def _take(self, folder: Path) -> None:
        """Give a coil the files that are ready, in order."""
        files, jobs, ended = {}, {}, False
        # Those that are ready come first, so that a temporary name is never taken for the usual one.
        for file in sorted(self._watcher.waiting_in(folder), key=lambda file: not file.ready):
            pages = self._not_taken(file) if file.ready and self._is_frame(file.path) else []
            if pages or (not file.ready and self._is_frame(file.path)):
                files[file.path], jobs[file.path] = file, pages
            elif file.ready:
                self._watcher.done(file.path)
                ended |= not is_image_name(file.path.name)
        fresh = [path for path, pages in jobs.items() if pages]
        if not (fresh or ended) or not (one := self._pass_for(folder, fresh)):
            return
        for path in fresh:
            # What this pass has seen is not taken again just because it was written again.
            jobs[path] = [job for job in jobs[path] if not self._is_own(job, one)]
            if not jobs[path]:
                self._watcher.done(path)
                del files[path]
        late_end = one.summary and not one.summary.complete and one.summary.end_marker != end_marker(folder)
        if any(jobs.values()) or (ended and late_end):
            self._feed(one, one.coil or self._reopen(one), files, jobs)

    def _feed(self, one: _Pass, coil: Coil, files: dict[Path, Arrival], jobs: dict[Path, list[Job]]) -> None:
        order, others = one.series.order(list(files))
        coil.caveat = order.caveat if order.missing else coil.caveat
        for path, why in sorted(others.items()):
            if self._whole(files[path], jobs[path]):
                one.series.take_other(coil, jobs[path], why)
                self._watcher.done(path)
        for path, missing in order.missing.items():
            if missing and one.pace.hopes_for_those_before(path, self._watcher.clock(), self._watcher.patience):
                break
            if not (frame := self._whole(files[path], jobs[path])):
                break
            one.series.take(coil, jobs[path], missing, frame)
            self._watcher.done(path)
            one.pace.note_frame(self._watcher.clock())
        self._note_beginning(one)

    def _not_taken(self, file: Arrival) -> list[Job]:
        """The pages that are new, or were written again: another pass may show the same picture."""
        entries = [(job, self._ledger.earlier(job, file.stamp)) for job in plan([file.path])]
        return [job for job, entry in entries if not entry or entry.modified != file.stamp.modified]

    def _is_own(self, job: Job, one: _Pass) -> bool:
        return bool((entry := self._ledger.earlier(job)) and entry.owner == one.series.owner)

    def _whole(self, file: Arrival, jobs: list[Job]) -> Frame | None:
        """The file's last frame, unless the file is still to be waited for."""
        if not file.ready:
            return None
        if not (frame := file.whole(jobs[-1])):
            self._watcher.defer(file.path)
        return frame

    def _pass_for(self, folder: Path, fresh: list[Path]) -> _Pass | None:
        """The pass that new files belong to. If it is a new one, the earlier one is moved aside."""
        name, target = folder.name, self._coils / folder.name
        one = self._open.get(name) or (self._load(target) if (target / RUN_FILE).exists() else None)
        if one and one.name == name and not self._begins_again(one, fresh, end_marker(folder)):
            return one
        # An END file with no frames beside it is a coil of which nothing was seen.
        if not fresh and any(map(self._is_frame, self._watcher.look_through(folder))):
            return None
        if one and one.coil:
            self._close(one, BEGUN_AGAIN)
        if target.is_dir() and any(path.suffix != ".part" for path in target.iterdir()) and not self._moved(target):
            return None
        target.mkdir(parents=True, exist_ok=True)
        facts = {"coil_id": name, "side": self._side, "pass_number": one.info.pass_number + 1 if one else 1}
        spent = one.summary.end_marker or one.info.spent_marker if one and one.summary else None
        RunInfo.new("coil", self._recipe, **facts, spent_marker=spent).save(target)
        self._reopen(new := self._load(target))
        return new

    def _moved(self, target: Path) -> bool:
        aside = next(path for n in count(1) if not (path := target.with_name(f"{target.name}~{n}")).exists())
        try:
            insist(lambda: target.rename(aside))
        except PermissionError:
            if self._blocked != target:
                self._watcher.alert(f"{target} is open in another program. The coil's new pass waits until it is not")
            self._blocked = target
            return False
        return True

    def _begins_again(self, one: _Pass, fresh: list[Path], marker: int | None) -> bool:
        series, closed_by = one.series, one.summary.end_marker if one.summary and not one.coil else None
        if not series.first:
            return not one.coil and bool(fresh)
        heads = [Job(0, path, 1) for path in fresh if str(located(path)) == series.first.path]
        rewritten = not one.coil and any(not self._ledger.earlier(job) for job in heads)
        gone = not any(file.stamp.still_fits(file.path) for file in (series.first, *series.recent))
        if closed_by is not None:
            return rewritten or (gone and marker != closed_by)
        return rewritten or (gone and bool(fresh) and bool(series.order(fresh)[1]))

    def _load(self, folder: Path, *, in_ledger: bool = True) -> _Pass:
        info = RunInfo.of(folder)
        series = Series(self._ledger, os.fsencode(f"{info.coil_id}/{info.pass_number}"), self._pattern)
        series.remember(read_lines(folder / "results.jsonl", Record), in_ledger=in_ledger)
        return _Pass(info, series, stored_summary(folder))

    def _reopen(self, one: _Pass) -> Coil:
        one.coil = Coil(self._coils / one.name, self._recipe, self._workers, self._recorded)
        one.series.remember(one.coil.resumed)
        one.pace.last_frame = one.last_present = self._watcher.clock()
        self._open[one.name] = one
        return one.coil

    def _note_beginning(self, one: _Pass) -> None:
        if one.series.times:
            self._beginnings.note(one.name, one.kind, one.series.times[0])

    def _is_followed(self, one: _Pass, kind: object) -> bool:
        return self._beginnings.any_after(one.name, kind, (one.series.times or (0, 0))[1])

    def _close_those_over(self) -> None:
        for one in list(self._open.values()):
            assert one.coil
            one.coil.poll()
            folder, now = self._root / one.name, self._watcher.clock()
            marker = None if (found := end_marker(folder)) == one.info.spent_marker else found
            quiet = math.inf if len(self._open) > _MOST_OPEN else now - one.pace.last_frame
            if not os.path.isdir(folder):  # noqa: PTH112 (never raises)
                if now - one.last_present > self._watcher.patience and not self._watcher.is_waiting_in(folder):
                    self._close(one, VANISHED)
                continue
            one.last_present = now
            usual = one.pace.usual_pause(self._watcher.silence)
            if marker is not None or (quiet > usual and self._is_followed(one, one.kind)):
                self._close_if_all_taken(one, None, marker)
            elif quiet > max(usual, self._watcher.silence) and self._is_followed(one, None):
                self._close_if_all_taken(one, NO_END, None)

    def _close_if_all_taken(self, one: _Pass, unfinished: str | None, marker: int | None) -> None:
        if self._watcher.is_waiting_in(folder := self._root / one.name):
            return
        # Looked at after the end was seen, so that no frame can slip in between.
        frames = [path for path in self._watcher.look_through(folder) if self._is_frame(path) and path.exists()]
        if not self._watcher.is_waiting_in(folder) and folder.is_dir():
            entries = (self._ledger.latest(Job(0, path, 1)) for path in frames)
            strangers = any(entry and entry.owner != one.series.owner for entry in entries)
            self._close(one, unfinished or (STRANGERS if strangers else None), marker)

    def _close(self, one: _Pass, unfinished: str | None, marker: int | None = None) -> None:
        assert one.coil
        one.summary = one.coil.finish(unfinished, marker)
        one.coil = None
        del self._open[one.name]
        self._closed(one.summary, self._coils / one.name)
