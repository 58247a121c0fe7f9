"""The page that lists several coils. It holds its rows as JSON too, so that one can be changed without the others."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from flawmap._files import write_whole
from flawmap.errors import FlawmapError
from flawmap.inspection.grading import WORST_FIRST
from flawmap.report.regrade import StoredRun
from flawmap.report.rendering import link, relative, render
from flawmap.store.records import Stored, read_one
from flawmap.store.run_folder import SHIFTS
from flawmap.strip.tally import length_text

Row = dict[str, Any]
_ROWS = re.compile(rb'<script type="application/json" id="coils">(.*?)</script>')


class _Shifts(Stored):
    """The pages that list a coil, from its folder, the newest first."""

    pages: tuple[str, ...]


def shifts_of(folder: Path) -> list[Path]:
    # They only give a link and keep a row up to date, so a damaged list is no fault.
    with suppress(FlawmapError):
        return [folder / page for page in read_one(folder / SHIFTS, _Shifts).pages]
    return []


def enlist(folder: Path, shift: Path) -> bool:
    """Note that this page lists the coil. Says whether that is news."""
    own, known = relative(shift, folder).as_posix(), [relative(page, folder).as_posix() for page in shifts_of(folder)]
    if own not in known:
        (folder / SHIFTS).parent.mkdir(exist_ok=True)
        write_whole(folder / SHIFTS, _Shifts(pages=(own, *known)).line())
    return own not in known


def row_of(run: StoredRun) -> Row:
    coil, lost = run.recorded_coil, run.recorded_coil.rows_not_inspected
    return coil.model_dump(include={"coil_id", "side", "verdict", "reason", "score", "defects"}) | {
        "trial": run.coil.model_dump(include={"verdict", "reason"}) if run.regraded else None,
        "pass_number": run.info.pass_number,
        "started": run.info.started,
        "length": length_text(coil.rows, run.info.recipe),
        "lost": length_text(lost, run.info.recipe) if lost else None,
        "lost_share": lost / coil.rows if coil.rows else 1,
    }


def write_shift_page(path: Path, rows: Mapping[Path, Row]) -> Path:
    """`rows` are by their coils' folders."""
    return _write(path, _linked(rows, path).values())


def update_shift_page(path: Path, rows: Mapping[Path, Row]) -> None:
    """Change those of the rows that the page has, if it is still there and still a shift's."""
    with suppress(OSError, ValueError):
        if (found := _ROWS.search(path.read_bytes())) and (stored := json.loads(found[1]))["format_version"] == 1:
            old, new = stored["coils"], _linked(rows, path)
            if (changed := [new.get(row["link"], row) for row in old]) != old:
                _write(path, changed)


def _linked(rows: Mapping[Path, Row], page: Path) -> dict[str, Row]:
    links = {link(folder / "report.html", page.parent): row for folder, row in rows.items()}
    return {address: row | {"link": address} for address, row in links.items()}


def _write(path: Path, rows: Iterable[Row]) -> Path:
    def rank(row: Row) -> tuple[int, float]:
        return WORST_FIRST.index(row["verdict"]), -row["lost_share" if row["verdict"] == "not_inspected" else "score"]

    ranked = sorted(rows, key=rank)
    groups = {verdict: [row for row in ranked if row["verdict"] == verdict] for verdict in WORST_FIRST}
    return render(path, "shift.html", groups=groups, stored={"format_version": 1, "coils": ranked})
