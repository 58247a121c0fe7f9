"""Matrices in CSV files as spreadsheets save them: any separator, titles, labels and decimal commas."""

import csv
import io
import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from flawmap._arrays import Array
from flawmap.errors import FlawmapError

_MISSING = frozenset({"", "nan", "na", "n/a", "#n/a", "null"})
_NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[-+]?[0-9]+)?", re.IGNORECASE)
_GROUPED = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")


@dataclass(frozen=True, eq=False)
class Table:
    """The numbers of a CSV file, and what is needed to write others in their place."""

    values: Array
    heading: list[list[str]]
    labels: list[list[str]]
    separator: str
    decimal: str

    def with_values(self, values: Array) -> bytes:
        text = io.StringIO()
        writer = csv.writer(text, delimiter=self.separator)
        writer.writerows([as_text(cell) for cell in row] for row in self.heading)
        for labels, row in zip(self.labels, values.tolist(), strict=True):
            writer.writerow([*map(as_text, labels), *(repr(value).replace(".", self.decimal) for value in row)])
        return text.getvalue().encode("utf-8-sig" if self.heading or any(self.labels) else "utf-8")


def read_rows(path: Path) -> tuple[list[tuple[int, list[str]]], str]:
    """The rows that are not empty, each with its line's number, and the separator."""
    try:
        text = path.read_text("utf-8-sig")
        separator = _separator(text)
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
        return [(reader.line_num, [cell.strip() for cell in row]) for row in reader if "".join(row).strip()], separator
    except UnicodeDecodeError:
        raise FlawmapError(f"{path}: not UTF-8 text; save it as 'CSV UTF-8'") from None
    except csv.Error as error:
        raise FlawmapError(f"{path}: not a table of two or more columns: {error}") from None


def read_table(path: Path, decimal: str | None = None) -> Table:
    """Rows of text above the numbers are the heading, and columns of text to their left are labels."""
    rows, separator = read_rows(path)
    # Judged from several rows, so that one slip of the keyboard cannot turn a column into labels.
    lowest = zip(*(row for _, row in rows[len(rows) // 2 :][-9:]), strict=False)
    left = next((n for n, column in enumerate(lowest) if not all(map(_is_text, column))), 0)
    top = next(
        (n for n, (_, row) in enumerate(rows) if _has_numbers(row, left) and not (n == 0 and _counts_up(row))),
        len(rows),
    )
    if top and top < len(rows) and rows[top - 1][1][0] == "" and all(rows[top - 1][1][1:2]):
        left = max(left, 1)  # A first column with no name, beside named ones, is an index.
    if top == len(rows):
        raise FlawmapError(f"{path}: it has no row of numbers")
    body = rows[top:]
    # Spreadsheets pad every row to the widest, so columns that are empty throughout are no data.
    used = [n for n in range(left, max(len(row) for _, row in body)) if any(row[n : n + 1] > [""] for _, row in body)]
    for line, row in body:
        if len(row) <= used[-1]:
            raise FlawmapError(f"{path}, line {line}: {len(row)} cells, where other rows have {used[-1] + 1}")
    cells = [(line, row[used[0] : used[-1] + 1]) for line, row in body]
    decimal = decimal or _decimal_mark(path, cells)
    values = np.array([[_number(cell, decimal, path, line) for cell in row] for line, row in cells])
    return Table(values, [row for _, row in rows[:top]], [row[: used[0]] for _, row in body], separator, decimal)


def _separator(text: str) -> str:
    sniffer = csv.Sniffer()
    # Where commas and semicolons both fit, the commas are decimal marks.
    sniffer.preferred = ["\t", ";", "|", ",", " "]
    lines = [line.strip(" ") for line in text[-200_000:].splitlines() if re.search("[0-9]", line)]
    # Quotes would send the sniffer down a path that ignores the preference.
    sample = re.sub(r'"[^"]*"|\'', "x", lines[-1] if lines else "")
    return sniffer.sniff(sample, "".join(sniffer.preferred)).delimiter


def _counts_up(row: list[str]) -> bool:
    """Whether a row is the header 0, 1, 2 and so on, which pandas gives to columns that have no names."""
    cells = row[1:] if row[0] == "" else row
    return len(cells) > 2 and cells == [str(number) for number in range(len(cells))]


def _is_text(cell: str) -> bool:
    return cell.lower() not in _MISSING and not _NUMBER.fullmatch(cell)


def _has_numbers(row: list[str], left: int) -> bool:
    """Whether a row is data. One that is mostly numbers is, so that a typing slip in it is an error."""
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in row[left:]) > sum(map(_is_text, row[left:]))


def _decimal_mark(path: Path, cells: list[tuple[int, list[str]]]) -> str:
    commas = [(line, cell) for line, row in cells for cell in row if "," in cell]
    if commas and all(_GROUPED.fullmatch(cell) for _, cell in commas):
        line, cell = commas[0]
        raise FlawmapError(
            f"{path}, line {line}: {cell} may be a decimal or thousands: give --decimal , or --decimal ."
        )
    return "," if commas else "."


def _number(cell: str, decimal: str, path: Path, line: int) -> float:
    if cell.lower() in _MISSING:
        return math.nan
    plain = cell.replace(",", "") if decimal == "." and _GROUPED.fullmatch(cell) else cell
    if not _NUMBER.fullmatch(plain) or ("." if decimal == "," else ",") in plain:
        raise FlawmapError(f"{path}, line {line}: {cell!r} is not a plain number with '{decimal}' as its decimal mark")
    return float(plain.replace(",", "."))


def as_text(cell: str) -> str:
    """Keep a spreadsheet from running a name as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r")) else cell
