"""Draw a run's `report.html` from its stored results, and keep a coil's page and its shifts' pages in step."""

import os
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from flawmap.errors import FlawmapError, SettingError
from flawmap.report.coil_page import write_coil_page
from flawmap.report.regrade import StoredRun
from flawmap.report.rendering import link, require_ours
from flawmap.report.scan_page import write_scan_page
from flawmap.report.shift_page import Row, enlist, row_of, shifts_of, update_shift_page, write_shift_page
from flawmap.store.run_folder import coil_runs
from flawmap.store.summary import is_open


def write_report(run: Path | StoredRun, recipe_file: Path | None = None, shift: Path | None = None) -> Path:
    """Draw one run's page.

    Args:
        run: Its folder, or its results as another recipe grades them.
        recipe_file: That recipe's file, for the command that the page offers.
        shift: A page that is going to list this coil.
    """
    run = StoredRun.open(run) if isinstance(run, Path) else run
    if run.info.kind == "coils":
        return write_overview(map(StoredRun.open, coil_runs(run.folder)), run.folder / "report.html", redraw=False)
    (run.folder / "page").mkdir(exist_ok=True)
    if run.info.kind == "scan":
        return write_scan_page(run, recipe_file)
    if shift:
        enlist(run.folder, shift)
    for page in _draw_coil(run, shift):
        update_shift_page(page, {run.folder: row_of(run)})
    return run.folder / "report.html"


def write_overview(runs: Iterable[StoredRun], path: Path, *, redraw: bool = True) -> Path:
    """List coils on one page. Their own pages are drawn too: all of them, or without `redraw` those out of date."""
    require_ours(path)
    rows: dict[Path, Row] = {}
    other_shifts: dict[Path, dict[Path, Row]] = defaultdict(dict)
    for run in runs:
        if run.info.kind != "coil":
            raise SettingError(f"{run.folder} is not one coil's results, so it cannot be part of a shift overview")
        rows[run.folder] = row_of(run)
        if enlist(run.folder, path) or redraw or is_open(run.recorded_coil):
            for page in _draw_coil(run, path):
                other_shifts[page][run.folder] = rows[run.folder]
    for page, own in other_shifts.items():
        update_shift_page(page, own)
    return write_shift_page(path, rows)


def _draw_coil(run: StoredRun, coming: Path | None) -> list[Path]:
    """Gives the shifts' pages that list the coil, other than the one that is `coming`."""
    pages = [Path(os.path.abspath(page)) for page in (coming, *shifts_of(run.folder)) if page]  # noqa: PTH100
    pages = list(dict.fromkeys(page for page in pages if (coming and page == pages[0]) or page.is_file()))
    write_coil_page(run, link(pages[0], run.folder) if pages else None)
    return pages[bool(coming) :]


@dataclass
class Refresher:
    """Draws a run's page when the run ends, however it ends, and now and then while it is `outdated`."""

    folder: Path
    shift: Path | None = None
    outdated: bool = False
    _due: float = 0.0

    @property
    def path(self) -> Path:
        return self.folder / "report.html"

    def draw(self) -> None:
        # A page that another program has locked can be drawn again later.
        with suppress(PermissionError):
            write_report(self.folder, shift=self.shift)
            self.outdated = False

    def now_and_then(self) -> None:
        if self.outdated and (start := time.monotonic()) >= self._due:
            self.draw()
            # The page grows with the run, and must never take more than a twentieth of the time.
            self._due = start + 20 * (time.monotonic() - start)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        # If the run failed, its own error is the one to report.
        with suppress(*((OSError, FlawmapError) if kind else ())):
            self.draw()
