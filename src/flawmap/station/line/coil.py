"""A coil while it is inspected: what its cameras find goes in, and records and events come out."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate

from sqlalchemy import Connection

from flawmap._files import Log, write_whole
from flawmap.records.defect import Defect
from flawmap.records.findings import Repeat
from flawmap.records.recipe import Recipe
from flawmap.records.settings import Box
from flawmap.records.station import Description
from flawmap.station.archive import coils, events
from flawmap.station.archive.database import Archive, storable
from flawmap.station.line.recorder import Recorder, Work
from flawmap.store.crops import store_crop
from flawmap.store.records import CoilDefect, CoilSummary
from flawmap.store.run_folder import RunInfo
from flawmap.store.summary import assembled
from flawmap.strip.assembly import Assembly, View
from flawmap.strip.bands import Gap

_RECENT = 400  # Defects on the live map.
_SAVE = 2.0  # Seconds between saves of its progress.
_REST = 50  # Times as long as a search for repeats took, before the next.
_OPEN = "it is still open"


class OpenCoil:
    """Each camera's thread may call it.

    Attributes:
        summary: As of the last `review`, and final once it is `closed`.
        recent: The last defects that have been stored.
        sent: For each camera that has begun its part, the rows that it has handed on.
    """

    def __init__(
        self,
        described: Description,
        archive: Archive,
        recorder: Recorder,
        coil_id: str,
        product: str,
        version: int,
        recipe: Recipe,
        started: str | None = None,
    ) -> None:
        info = RunInfo.new("coil", recipe, coil_id=storable(coil_id), **described.layout)
        self.id, self.info = coils.begin(
            archive, info.model_copy(update={"started": started or info.started}), product, version
        )
        self.name, self.product, self.recipe = coil_id, product, recipe
        self.assembly, self._recorder, self._lock = Assembly(recipe, described.cameras), recorder, threading.Lock()
        self._folder = coils.folder_of(archive, self.id)
        self._log = Log(self._folder / "defects.jsonl")
        self.summary = self._facts = CoilSummary(coil_id=self.info.coil_id or "", side=info.side, reason=_OPEN)
        self.recent, self.sent = deque[CoilDefect](maxlen=_RECENT), dict[str, int]()
        self.closed, self.last_end = threading.Event(), time.monotonic()
        self.on_close: Callable[[OpenCoil], None] = lambda coil: None
        self._doubts, self._slack, self._growing = dict[str, None](), dict[str, int](), dict[str, list[Defect]]()
        self._frames, self._repeats = 0, list[Repeat]()
        self._next_search = self._next_save = 0.0

    @property
    def sound(self) -> bool:
        """Whether it would pass if it ended now."""
        return self.summary.verdict == "not_inspected" and not (self.summary.not_inspected or self._doubts)

    @property
    def ending(self) -> bool:
        return all(view.ended for view in self.assembly.views.values())

    def add(
        self, view: View, rows: int, gaps: Iterable[Gap], defects: Iterable[Defect], growing: Iterable[Box]
    ) -> None:
        with self._lock:
            self._store(self.assembly.add(view, rows, gaps, defects, growing))

    def note_growing(self, view: View, defects: list[Defect]) -> None:
        """A scratch that has no end yet must already show in the verdict so far."""
        self._growing[view.camera.name] = defects

    def count_frame(self) -> None:
        with self._lock:
            self._frames += 1

    def remark(self, text: str, *, doubt: bool) -> None:
        with self._lock:
            if not doubt:
                self._facts = self._facts.model_copy(update={"caveat": text})
            elif len(self._doubts) < 3:
                self._doubts[text] = None

    def end(self, view: View, slack: int = 0) -> None:
        with self._lock:
            self._slack[view.camera.name], self.last_end = slack, time.monotonic()
            self._store(self.assembly.end(view))
            if self.ending:
                # Judging a crowded coil takes seconds, which the camera's thread needs for the next.
                threading.Thread(target=self._close, name="closing", daemon=True).start()

    def review(self) -> None:
        """Bring `summary` up to date, and tell of any change of verdict and any new repeating mark."""
        if (start := time.monotonic()) >= self._next_search:
            with self._lock:
                places = self.assembly.tally.places_so_far()
            repeats = places.repeats
            self._next_search = start + _REST * (time.monotonic() - start)
        else:
            repeats = self._repeats
        with self._lock:
            if self.ending:
                return
            self._tell_of(repeats)
            growing = [defect for own in self._growing.copy().values() for defect in own]
            verdict, reason, _ = self.assembly.tally.judge("; ".join([*self._doubts, _OPEN]), growing, repeats)
            summary = self._so_far(repeats).model_copy(update={"verdict": verdict, "reason": reason})
            changed, self.summary = verdict != self.summary.verdict, summary
            if changed or start >= self._next_save:
                self._next_save = start + _SAVE
                write = partial(write_whole, self._folder / "coil.json", summary.line())
                self._recorder.offer(partial(self._note_progress, summary, changed), write)

    def _so_far(self, repeats: list[Repeat], **facts: object) -> CoilSummary:
        return assembled(self._facts.model_copy(update={"frames": self._frames, **facts}), self.assembly, repeats)

    def _note_progress(self, summary: CoilSummary, changed: bool, connection: Connection) -> None:
        coils.note_progress(connection, self.id, summary)
        events.add(connection, "verdict", [coils.verdict_event(self.id, summary, final=False)] * changed)

    def _tell_of(self, repeats: list[Repeat]) -> None:
        known = {mark for repeat in self._repeats for mark in repeat.defects}
        for repeat in (one for one in repeats if known.isdisjoint(one.defects)):
            facts = repeat.model_dump(exclude={"defects", "x"}) | {"marks": len(repeat.defects)}
            self._recorder.tell("repeat", {"coil": self.id, "coil_id": self.info.coil_id} | facts)
        self._repeats = repeats

    def _store(self, defects: Sequence[Defect]) -> None:
        stored: list[CoilDefect] = []
        places: list[int] = []

        def files() -> None:
            stored[:] = (store_crop(self._folder, defect) for defect in defects)
            lines = [one.line() for one in stored]
            places[:] = accumulate(map(len, lines), initial=self._log.size)
            self._log.append(b"".join(lines))

        def rows(connection: Connection) -> None:
            coils.index(connection, self.id, zip(places, defects, strict=False), self.recipe.harmless)
            events.add(connection, "defect", (coils.defect_event(self.id, self.info, defect) for defect in defects))

        def done() -> None:
            self.recent.extend(
                one.model_copy(update={"defect": replace(one.defect, crop=None)}) for one in stored[-_RECENT:]
            )

        if defects:
            self._recorder.put(Work(rows, files, done), bulky=True)

    def _close(self) -> None:
        self.assembly.close(self._slack)
        repeats = self.assembly.tally.repeats
        with self._lock:
            self._tell_of(repeats)
            summary = self._so_far(repeats, complete=not self._doubts, unfinished="; ".join(self._doubts) or None)

        def rows(connection: Connection) -> None:
            coils.close(connection, self.id, summary)
            events.add(connection, "verdict", [coils.verdict_event(self.id, summary, final=True)])

        def done() -> None:
            self._log.close()
            self.summary = summary
            self.on_close(self)
            self.closed.set()

        self._recorder.put(Work(rows, partial(coils.write_summary, self._folder, summary), done, urgent=True))
