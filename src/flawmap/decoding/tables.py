"""Tables of numbers in CSV files, as spreadsheets save them. What could be read in two ways is refused."""

import csv
import io
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from flawmap._arrays import Array
from flawmap.decoding.rows import Row, as_text, read_rows
from flawmap.errors import FlawmapError

_MISSING = ("", "nan", "na", "n/a", "#n/a", "null")
_MINUS, _SPACES = "\N{MINUS SIGN}", " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
_GROUPING = {".": "," + _SPACES, ",": "." + _SPACES}
_NUMBER = {
    mark: re.compile(
        rf"[-+{_MINUS}]?(?=[{mark}]?\d)(\d*|[1-9]\d?\d?([{groups}]\d{{3}})+)([{mark}]\d*)?(e[-+]?\d+)?", re.A
    )
    for mark, groups in _GROUPING.items()
}
# What was meant as a number, though it is none, must not pass for a label.
_SPOILT = re.compile(
    rf"#.*[!?]|#+|[-+{_MINUS}]?(inf|infinity|∞)|[-+{_MINUS}<>($€£ ]*[\d.,]*\d[\d., ]*[%$€£)]+|[<>$€£][\d., ]+"
)


@dataclass(frozen=True)
class Layout:
    """What the user says about a file. Whatever is None is worked out."""

    separator: str | None = None
    decimal: str | None = None
    header_rows: int | None = None
    label_columns: int | None = None
    missing: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Table:
    """The numbers of a CSV file, and what is needed to write others in their place."""

    values: Array
    heading: list[list[str]]
    labels: list[list[str]]
    separator: str
    decimal: str

    @property
    def column_names(self) -> list[str]:
        """From the last heading row that names them all, or none."""
        left, width = len(self.labels[0]), self.values.shape[1]
        rows = [row[left : left + width] for row in self.heading]
        return next((row for row in reversed(rows) if sum(map(bool, row)) == width), [])

    @property
    def row_names(self) -> list[str]:
        return [" ".join(labels) for labels in self.labels] if self.labels[0] else []

    def with_values(self, values: Array) -> bytes:
        body = ([*labels, *row] for labels, row in zip(self.labels, values.tolist(), strict=True))
        return self.in_its_form([*self.heading, *body])

    def in_its_form(self, rows: Iterable[Iterable[str | float]]) -> bytes:
        """Any rows, with this table's separator and decimal mark."""
        text = io.StringIO()
        csv.writer(text, delimiter=self.separator).writerows([self._cell(cell) for cell in row] for row in rows)
        return text.getvalue().encode("utf-8-sig" if self.heading or self.labels[0] else "utf-8")

    def _cell(self, cell: str | float) -> str:
        if isinstance(cell, str):
            return cell if _NUMBER[self.decimal].fullmatch(cell) else as_text(cell)
        return repr(cell).removesuffix(".0").replace(".", self.decimal)


def read_table(path: Path, layout: Layout = Layout()) -> Table:
    """Rows of text above the numbers are the heading, and columns of text to their left are labels."""
    rows, separator = read_rows(path, layout.separator)
    while rows and not any(rows[-1][1]):
        rows.pop()
    blanks = {*_MISSING, *(text.strip().lower() for text in layout.missing)}
    cells = [(line, ["" if (text := cell.lower()) in blanks else text for cell in row]) for line, row in rows]
    top, left = _corner(rows, cells, layout)
    width = max(
        (len(row) - next((n for n, cell in enumerate(row[::-1]) if cell), len(row)) for _, row in rows[top:]), default=0
    )
    if width <= left:
        raise FlawmapError(f"{path}: it has no row of numbers")
    for line, row in rows[top:]:
        if len(row) < width:
            raise FlawmapError(f"{path}, line {line}: {len(row)} cells, where other rows have {width}")
    body = [(line, row[left:width]) for line, row in cells[top:]]
    decimal = _decimal_mark(path, body, layout.decimal, separator, dict(rows), left)
    plain = str.maketrans(decimal + _MINUS, ".-", _GROUPING[decimal])
    lines = ("\t".join(cell or "nan" for cell in row).translate(plain) for _, row in body)
    values = np.loadtxt(lines, delimiter="\t", ndmin=2)
    if layout.header_rows is None and not (top and any(rows[top - 1][1][left + 1 :])) and _looks_like_names(values):
        raise FlawmapError(
            f"{path}, line {body[0][0]}: this row may name the columns: "
            f"give --header-rows {top + 1}, or --header-rows {top} if it is data"
        )
    return Table(values, [row for _, row in rows[:top]], [row[:left] for _, row in rows[top:]], separator, decimal)


def _is_data(cell: str) -> bool:
    return bool(cell) and any(pattern.fullmatch(cell) for pattern in (*_NUMBER.values(), _SPOILT))


def _corner(rows: list[Row], cells: list[Row], layout: Layout) -> tuple[int, int]:
    """The numbers of heading rows and of label columns. A single number makes a row or a column data."""
    top, left = layout.header_rows, layout.label_columns
    if left is None:
        lowest = [row for _, row in cells[max(len(cells) // 2, top or 0) :] if any(row)]
        left = next((n for n, column in enumerate(zip(*lowest, strict=False)) if any(map(_is_data, column))), 0)
    if top is None:
        top = next((n for n, (_, row) in enumerate(cells) if any(map(_is_data, row[left:]))), len(cells))
        # Rows of nothing but marks for missing values belong to the numbers.
        while top and not any(cells[top - 1][1][left:]) and any(rows[top - 1][1][left:]):
            top -= 1
        top += _is_numbered_header(rows[top:], left)
    if layout.label_columns is None:
        # A column whose lower cells are all missing is data too.
        left = next((n for n in range(left) if _holds_data(cells[top:], n)), left)
        names = rows[top - 1][1] if 0 < top < len(rows) else ["none"]
        # A first column with no name, beside named ones, is an index.
        left = max(left, int(names[0] == "" and all(names[1:2])))
    return top, left


def _holds_data(body: list[Row], column: int) -> bool:
    return any(_is_data(row[column]) for _, row in body if len(row) > column)


def _is_numbered_header(rows: list[Row], left: int) -> bool:
    """Whether the first row is the 0, 1, 2 and so on that pandas gives to columns with no names."""
    if len(rows) < 2:
        return False
    indexed = rows[0][1][0] == ""
    names = rows[0][1][indexed:]
    counts_up = len(rows[0][1]) > 2 and names == [str(number) for number in range(len(names))]
    # With no index beside them, whole numbers below could make it a row like any other.
    return counts_up and (indexed or not all(cell.lstrip("-").isdecimal() for cell in rows[1][1][left:]))


def _looks_like_names(values: Array) -> bool:
    """Whether the first row is a scale, such as wavelengths or years: it is in order, and unlike the other rows."""
    values = values[:, int(np.isnan(values[0, 0])) :]  # The corner above an index is empty.
    first, rest, steps = values[0], values[1:], np.diff(values[0])
    if len(steps) < 2 or len(rest) < 2 or not ((steps > 0).all() or (steps < 0).all()):
        return False
    low, high = np.fmin.reduce(rest), np.fmax.reduce(rest)
    apart = (np.abs(first - (low + high) / 2) > 3 * (high - low)).all()
    alone_whole = (first % 1 == 0).all() and (rest % 1 > 0).any(axis=1).all()
    return bool(apart or alone_whole or np.array_equal(first, np.arange(len(first))))


def _decimal_mark(
    path: Path, body: list[Row], given: str | None, separator: str, shown: dict[int, list[str]], left: int
) -> str:
    """The one mark with which every cell is a number."""
    # Cells that differ only in their digits need one check between them.
    digits = str.maketrans("23456789", "1" * 8)
    forms = {form for _, row in body for form in "\t".join(row).translate(digits).split("\t")} - {""}
    unfit = {mark: {form for form in forms if not _NUMBER[mark].fullmatch(form)} for mark in given or ".,"}

    def first(among: set[str]) -> str:
        places = ((line, n, cell) for line, row in body for n, cell in enumerate(row, left))
        line, column = next((line, n) for line, n, cell in places if cell.translate(digits) in among)
        return f"{path}, line {line}: {shown[line][column]!r}"

    mark = min(unfit, key=lambda mark: len(unfit[mark]))
    if unfit[mark]:
        raise FlawmapError(
            f"{first(unfit[mark])} is not a number with '{mark}' as its decimal mark: "
            "correct it, or settle it with --header-rows, --label-columns, --missing or --separator"
        )
    # Between commas, a point is a decimal point.
    unclear = {form for form in forms if "," in form or ("." in form and separator != ",")}
    if unclear and not given and not any(unfit.values()):
        raise FlawmapError(f"{first(unclear)} may be a decimal or thousands: give --decimal , or --decimal .")
    return mark
