"""The one inspector of a strip. Rows go in, and events come out in the strip's order."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from typing import NamedTuple

from flawmap._arrays import Array
from flawmap.records.defect import Defect
from flawmap.strip.bands import Band
from flawmap.strip.frozen import Frozen
from flawmap.strip.joining import Joiner
from flawmap.strip.stream import BandStream
from flawmap.strip.tally import Tally


class Inspected(NamedTuple):
    """The event: a band is done, and these defects have ended. The strip's end has no band.

    `fresh` says that no defect was under way when the band began, so that a replay can start from it.
    """

    band: Band | None
    defects: list[Defect]
    fresh: bool = False


class Inspector:
    """Each method gives the events that are ready; its work is done as they are taken.

    Args:
        tally: What is known of the strip so far.
        depth: How many bands may be in work at once.
    """

    def __init__(self, tally: Tally, executor: Executor, depth: int) -> None:
        self.tally, self.stream = tally, BandStream(tally.recipe, executor, depth)
        self.joiner, self._frozen = Joiner(tally.recipe), Frozen()

    def push(self, rows: Array) -> Iterator[Inspected]:
        self._frozen.memory = max(self._frozen.memory, 2 * len(rows))
        yield from self._events(self.stream.push(rows))
        yield from self.poll()

    def skip(self, rows: int, why: str) -> Iterator[Inspected]:
        return self._events(self.stream.skip(rows, why))

    def poll(self) -> Iterator[Inspected]:
        return self._events(self.stream.ready())

    def finish(self) -> Iterator[Inspected]:
        yield from self._events(self.stream.flush())
        last, self.joiner = self.joiner.unfinished(self._next_id), Joiner(self.tally.recipe)
        yield Inspected(None, self._counted(last))

    def replay(self, band: Band) -> Inspected:
        """Take a band from an earlier event. Afterwards, `stream.begin_at` takes up the rows."""
        self.stream.follow_on_from(band)
        return next(self._events([band]))

    def _events(self, bands: Iterable[Band]) -> Iterator[Inspected]:
        for band in map(self._frozen.mark, bands):
            fresh = not self.joiner.busy
            self.tally.add_band(band)
            yield Inspected(band, self._counted(self.joiner.add(band, self._next_id)), fresh)

    @property
    def _next_id(self) -> int:
        return self.tally.grader.count + 1

    def _counted(self, defects: list[Defect]) -> list[Defect]:
        for defect in defects:
            self.tally.add_defect(defect)
        return defects
