"""The rows of a CSV file as text, and text made safe for one."""

import csv
import io
import re
from contextlib import suppress
from pathlib import Path
from statistics import mode

from flawmap.errors import FlawmapError

SEPARATORS = "\t;|, "  # Where commas and semicolons both fit, the commas are decimal marks.
Row = tuple[int, list[str]]


def read_rows(path: Path, separator: str | None = None) -> tuple[list[Row], str]:
    """The lines that are not blank, each with its number, and the separator."""
    try:
        text = path.read_text("utf-8-sig")
        separator = separator or _separator(text)
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except UnicodeDecodeError:
        raise FlawmapError(f"{path}: not UTF-8 text; save it as 'CSV UTF-8'") from None
    except csv.Error as error:
        raise FlawmapError(f"{path}: not a table of two or more columns: {error}") from None
    return [(line, row) for line, row in rows if len(row) > 1 or any(row)], separator


def _separator(text: str) -> str:
    """What most of the last lines of numbers use. A title says nothing about it."""
    sniffer, found = csv.Sniffer(), []
    sniffer.preferred = list(SEPARATORS)
    for line in [line for line in text[-1_000_000:].splitlines() if re.search("[0-9]", line)][-9:]:
        with suppress(csv.Error):
            # Quotes would send the sniffer down a path that ignores the preference.
            found.append(sniffer.sniff(re.sub(r'"[^"]*"|\'', "x", line.strip(" ")), SEPARATORS).delimiter)
    if not found:
        raise csv.Error("no separator was found")
    return mode(found)


def as_text(cell: str) -> str:
    """Keep a spreadsheet from running a name as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r")) else cell
