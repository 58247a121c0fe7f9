"""Split a table or a matrix, fill its gaps, and list the cells that do not fit."""

from collections.abc import Callable

import numpy as np

from flawmap import lowrank
from flawmap._arrays import Array
from flawmap._files import write_whole
from flawmap.decoding.tables import Table, read_table
from flawmap.limits import MATRIX_VALUES
from flawmap.runs.decompose.files import save_array
from flawmap.runs.decompose.pictures import draw_table
from flawmap.runs.decompose.request import Request, Summary

_BYTES_PER_CELL = 8


def split_csv(request: Request) -> Summary:
    request.allow("a CSV file", "plain", "layout")
    path, suffix = request.source, request.source.suffix.lower()
    MATRIX_VALUES.admit(path.stat().st_size // _BYTES_PER_CELL, path)
    table = read_table(path, request.layout)
    summary = _split(
        request, table, lambda name, part: write_whole(request.out / (name + suffix), table.with_values(part))
    )
    read_as = {"separator": table.separator, "decimal": table.decimal, "heading": table.heading}
    return summary | {"read_as": read_as | {"label_columns": len(table.labels[0]), "first_labels": table.labels[0]}}


def split_array(request: Request, array: Array) -> Summary:
    request.allow("a matrix, without --online", "plain")
    MATRIX_VALUES.admit(array.size, request.source)
    unnamed = Table(array, [], [[]], ",", ".")
    return _split(request, unnamed, lambda name, part: save_array(request.out / f"{name}.npy", part))


def _split(request: Request, table: Table, write: Callable[[str, Array], None]) -> Summary:
    given = table.values
    parts, summary = request.solve(given, {}, as_table=not request.plain and not np.iscomplexobj(given))
    write("low_rank", parts.low_rank)
    write("sparse", parts.sparse)
    summary = {"kind": "matrix", "missing": int(np.isnan(given).sum())} | summary
    shown, unit = (given, parts.low_rank, parts.sparse), "real part" if np.iscomplexobj(given) else "value"
    if isinstance(parts, lowrank.TableDecomposition):
        found = lowrank.examine(given)
        write("filled", found.filled)
        write_whole(request.out / "suspects.csv", _suspects(table, found, parts.scale))
        summary["suspects"] = int(found.suspect.sum())
        shown = (
            (given - parts.mean) / parts.scale,
            (parts.low_rank - parts.mean) / parts.scale,
            parts.sparse / parts.scale,
        )
        unit = "standard deviations from the column's mean" if (parts.scale != 1).any() else "from the column's mean"
    draw_table(request.out, shown, unit, table.row_names, table.column_names)
    return summary


def _suspects(table: Table, found: lowrank.Completion, scale: Array) -> bytes:
    """The worst first."""
    rows, columns = np.nonzero(found.suspect)
    values, expected = found.filled[rows, columns], found.cleaned[rows, columns]
    order = np.argsort(-np.abs(values - expected) / scale[columns], kind="stable")
    row_names, column_names = table.row_names, table.column_names
    cells = zip(*(part[order].tolist() for part in (rows, columns, values, expected)), strict=True)
    lines = [
        (row + 1, column + 1, row_names[row] if row_names else "", column_names[column] if column_names else "", *pair)
        for row, column, *pair in cells
    ]
    return table.in_its_form([("row", "column", "row_name", "column_name", "value", "expected"), *lines])
