"""A user's CSV, TSV or Parquet file. What cannot be read for certain is refused, by row and column."""

import os
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from broodswarm.sweep.errors import UserError
from broodswarm.sweep.series.delimited import Dialect, read_delimited
from broodswarm.sweep.series.names import listing, position_of, quoted
from broodswarm.sweep.series.numbers import MARKS, parse

MOST_ROWS = 1_000_000
MOST_BYTES = 250_000_000
LARGEST_VALUE = 1e100
PARQUET_SUFFIXES = (".parquet", ".pq")
SPREADSHEET_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
SUMMARY_LABEL = re.compile(r"(grand )?(totals?|sum|summe|gesamt|mean|average):?", re.IGNORECASE)

Doubles = NDArray[np.float64]


@dataclass(frozen=True)
class _Source:
    path: Path
    cells: pa.Table
    row_numbers: Sequence[int]
    dialect: Dialect | None
    """None for Parquet."""

    @property
    def has_semicolons(self) -> bool:
        """They are the separator where a comma is the decimal mark, and a point marks thousands."""
        return self.dialect is not None and self.dialect.separator == ";"

    def fault(self, row: int, position: int, complaint: str) -> UserError:
        header = self.cells.column_names
        place = f"{self.path}, row {self.row_numbers[row]}, column {quoted(header[position].strip())}"
        return UserError(f"{place}: {complaint}. {listing(header)}")

    def text_at(self, row: int, position: int) -> str:
        value = self.cells.column(position)[row].as_py()
        return "" if value is None else str(value).strip()


@dataclass(frozen=True)
class Table(_Source):
    """`cells` has every column, as the file has it."""

    positions: list[int]
    """Where the columns that were asked for are in `cells`."""
    values: Doubles
    """Those columns' numbers: (rows, columns)."""
    decimal_mark: str
    sequences: NDArray[np.int64]
    """Each row's sequence, numbered from 0 in order of first appearance."""

    def numbers_of(self, position: int) -> Doubles:
        return _numbers(self, [position])[0][:, 0]


def read_table(path: Path, columns: Sequence[str], id_column: str = "") -> Table:
    """Read `columns` as numbers. Rows that agree in `id_column` form one sequence."""
    source = _open(path, [*columns, *([id_column] if id_column else [])])
    header = source.cells.column_names
    positions = [position_of(name, header, str(path)) for name in columns]
    values, decimal_mark = _numbers(source, positions)
    _refuse_summary_row(source, positions, values)
    _refuse_newest_first(source)
    sequences = np.zeros(len(values), np.int64)
    if id_column:
        sequences = _sequences(source, position_of(id_column, header, str(path)))
    return Table(
        path, source.cells, source.row_numbers, source.dialect, positions, values, decimal_mark, sequences
    )


def read_header(path: Path) -> list[str]:
    return _open(path, []).cells.column_names


def _open(path: Path, wanted: Sequence[str]) -> _Source:
    too_long = UserError(f"{path} has more than {MOST_ROWS:,} rows, which is the limit. Use a part of it.")
    path = Path(os.path.expanduser(path))  # noqa: PTH111 (never raises)
    if path.suffix.lower() in SPREADSHEET_SUFFIXES:
        raise UserError(f"{path} is a spreadsheet. Save the sheet as CSV.")
    try:
        if path.stat().st_size > MOST_BYTES:
            raise UserError(f"{path} is larger than {MOST_BYTES // 10**6} MB, which is the limit.")
        if path.suffix.lower() in PARQUET_SUFFIXES:
            with pq.ParquetFile(path) as file:
                if file.metadata.num_rows > MOST_ROWS:
                    raise too_long
                cells = file.read()
            source = _Source(path, cells, range(1, len(cells) + 1), None)
        else:
            source = _Source(path, *read_delimited(path, wanted, MOST_ROWS))
    except (OSError, pa.ArrowException) as error:
        raise UserError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}") from None
    if len(source.cells) > MOST_ROWS:
        raise too_long
    if not len(source.cells):
        raise UserError(f"{path} has a header but no rows.")
    return source


def _numbers(source: _Source, positions: list[int]) -> tuple[Doubles, str]:
    """The columns under the one decimal mark that fits them all."""
    point, comma = (np.column_stack([_column(source, i, mark) for i in positions]) for mark in MARKS)
    values, mark = (comma, ",") if np.isnan(comma).sum() < np.isnan(point).sum() else (point, ".")
    for row, column in np.argwhere(~(np.abs(values) <= LARGEST_VALUE))[:1].tolist():
        text = source.text_at(row, positions[column])
        if not text:
            complaint = "the cell is empty; fill the gap or delete the row"
        elif np.isfinite(point[row, column]) != np.isfinite(comma[row, column]):
            complaint = f"{quoted(text)} does not have the decimal mark of the other cells, {mark!r}"
        elif np.isnan(values[row, column]):
            complaint = f"{quoted(text)} is not a number"
        else:
            complaint = f"{quoted(text)} is beyond ±{LARGEST_VALUE:g}"
        raise source.fault(row, positions[column], complaint)
    if mark == "." and not np.isnan(comma).any():
        for row, column in np.argwhere(point != comma)[:1].tolist():
            text = source.text_at(row, positions[column])
            if "," in text or source.has_semicolons:
                complaint = (
                    f"{quoted(text)} could be {point[row, column]:.15g} or {comma[row, column]:.15g}; "
                    f"if it is a fraction write it as {text}0, else drop the marks between thousands"
                )
                raise source.fault(row, positions[column], complaint)
        if source.has_semicolons:
            return values, ","  # whole numbers alone
    return values, mark


def _column(source: _Source, position: int, mark: str) -> Doubles:
    cells = source.cells.column(position)
    kind = cells.type
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
        return np.asarray(cells.cast(pa.float64(), safe=False), dtype=np.float64)
    return parse(_as_text(source, position), "." if pa.types.is_decimal(kind) else mark)


def _as_text(source: _Source, position: int) -> pa.ChunkedArray:
    cells = source.cells.column(position)
    try:
        return pc.utf8_trim_whitespace(cells.cast(pa.string()).fill_null(""))
    except pa.ArrowException:
        raise source.fault(0, position, f"it holds {cells.type}, not single values") from None


def _refuse_summary_row(source: _Source, positions: list[int], values: Doubles) -> None:
    """A row of totals under the data would pass for one more step."""
    last = len(values) - 1
    labelled = any(
        SUMMARY_LABEL.fullmatch(source.text_at(last, i)) and source.text_at(last, i) != source.text_at(0, i)
        for i in range(source.cells.num_columns)
    )
    adds_up = last >= 10 and np.allclose(values[last], values[:last].sum(axis=0), rtol=1e-9, atol=0)
    if labelled or (adds_up and (np.abs(values[last]) > np.abs(values[:last]).max(axis=0)).any()):
        raise source.fault(last, positions[0], "the row sums up the others, and is no step; delete it")


def _refuse_newest_first(source: _Source) -> None:
    """Rows are taken in the file's order, so such a file would be forecast backwards."""
    for position in range(source.cells.num_columns):
        if re.match(r"\d{4}[-/]\d\d[-/]\d\d", source.text_at(0, position)):
            dates = _as_text(source, position)
            falls, rises = (pc.sum(op(dates[:-1], dates[1:])).as_py() or 0 for op in (pc.greater, pc.less))
            if falls > 3 * rises:
                raise source.fault(0, position, "the dates run backwards; sort the rows oldest first")
            return


def _sequences(source: _Source, position: int) -> NDArray[np.int64]:
    encoded = _as_text(source, position).combine_chunks().dictionary_encode()
    codes = np.asarray(encoded.indices)
    numbers: dict[str, int] = {}
    spellings: dict[str, str] = {}
    sequence_of_code = []
    for code, typed in enumerate(encoded.dictionary.to_pylist()):
        label = unicodedata.normalize("NFKC", typed)
        first = spellings.setdefault(re.sub(r"\.0*$", "", label.casefold()), label)
        if not label or label != first:
            both = f"{quoted(first)} and {quoted(label)}"
            twins = f"the ids {both} are nearly the same; spell them alike, or rename one"
            complaint = twins if label else "the cell is empty; give every row its id"
            raise source.fault(int(np.argmax(codes == code)), position, complaint)
        sequence_of_code.append(numbers.setdefault(label, len(numbers)))
    return np.array(sequence_of_code, np.int64)[codes]
