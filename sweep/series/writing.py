"""A user's table, written again with more columns."""

import csv
import io
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from broodswarm.sweep.errors import UserError
from broodswarm.sweep.series.delimited import Dialect
from broodswarm.sweep.series.names import folded
from broodswarm.sweep.series.numbers import is_number
from broodswarm.sweep.series.table import PARQUET_SUFFIXES, Doubles, Table
from broodswarm.sweep.store.files import write_atomically

ROWS_AT_ONCE = 10_000
FORMULA = re.compile(r"\s*([=@]|[-+].*[A-Za-z(])", re.DOTALL)
"""Text that a spreadsheet would run. An apostrophe before it keeps it text."""


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".tsv", *PARQUET_SUFFIXES):
        raise UserError(f"cannot tell the format of {path}: end its name in .csv, .tsv or .parquet")


def write_table(table: Table, added: Mapping[str, Doubles], path: Path) -> None:
    """An added column whose name is taken gets a number, so that nothing is overwritten."""
    as_parquet = path.suffix.lower() in PARQUET_SUFFIXES
    cells = _with_numbers(table) if as_parquet else table.cells
    for name, values in added.items():
        taken = {folded(column) for column in cells.column_names}
        names = [name, *(f"{name}_{number}" for number in range(2, len(taken) + 2))]
        cells = cells.append_column(next(n for n in names if folded(n) not in taken), pa.array(values))
    if as_parquet:
        sink = pa.BufferOutputStream()
        pq.write_table(cells, sink)
        write_atomically(path, memoryview(sink.getvalue()))
    else:
        write_atomically(path, _as_text(cells, table, tabs=path.suffix.lower() == ".tsv"))


def _with_numbers(table: Table) -> pa.Table:
    """A text file's columns of numbers become numbers. Ids such as 007 stay text."""
    cells = table.cells
    for position, name in enumerate(cells.column_names if table.dialect else []):
        if not pc.any(pc.match_substring_regex(cells.column(position), r"^(0\d+|\d{16,})$")).as_py():
            with suppress(UserError):
                cells = cells.set_column(position, name, pa.array(table.numbers_of(position)))
    return cells


def _as_text(cells: pa.Table, table: Table, tabs: bool) -> bytes:
    """In the dialect that the user's own program wrote, so that it can read this too."""
    dialect = table.dialect or Dialect()
    separator = "\t" if tabs else dialect.separator.replace("\t", ";" if table.decimal_mark == "," else ",")

    def spelled(value: Any) -> str:
        if isinstance(value, float):
            return repr(value).replace(".", table.decimal_mark)
        text = "" if value is None else str(value)
        return f"'{text}" if FORMULA.match(text) and not is_number(text) else text

    file = io.StringIO()
    writer = csv.writer(file, delimiter=separator)
    writer.writerow(map(spelled, cells.column_names))
    for batch in cells.to_batches(ROWS_AT_ONCE):
        writer.writerows(zip(*(map(spelled, column.to_pylist()) for column in batch.columns), strict=True))
    return file.getvalue().encode("utf-8-sig" if dialect.byte_order_mark else "utf-8")
