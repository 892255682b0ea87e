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

from broodswarm.sweep.console import say
from broodswarm.sweep.errors import UserError
from broodswarm.sweep.series import dates
from broodswarm.sweep.series.delimited import Dialect, read_delimited
from broodswarm.sweep.series.names import listing, position_of, quoted
from broodswarm.sweep.series.numbers import MARKS, only_mark, parse

MOST_ROWS = 1_000_000
MOST_VALUES = 10_000_000
MOST_BYTES = 250_000_000
LARGEST_VALUE = 1e100
PARQUET_SUFFIXES = (".parquet", ".pq")
SPREADSHEET_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
ARCHIVE_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zip")
SUMMARY_LABEL = r"^(grand )?(totals?|sum|summe|gesamt|mean|average|mittelwert|moyenne|median|min|max):?$"
SUMMARY_WITHIN = 8
"""Rows at the end."""
EVIDENCE_WITHIN = 1000

Doubles = NDArray[np.float64]


@dataclass(frozen=True)
class _Source:
    path: Path
    cells: pa.Table
    row_numbers: Sequence[int]
    dialect: Dialect | None
    """None for Parquet."""

    @property
    def separator(self) -> str:
        """Empty for Parquet."""
        return self.dialect.separator if self.dialect else ""

    @property
    def usual_mark(self) -> str:
        """Semicolons separate cells where the comma is the decimal mark."""
        return "," if self.separator == ";" else "."

    def place(self, row: int, position: int) -> str:
        name = self.cells.column_names[position].strip()
        return f"{self.path}, row {self.row_numbers[row]}, column {quoted(name)}"

    def fault(self, row: int, position: int, complaint: str) -> UserError:
        return UserError(f"{self.place(row, position)}: {complaint}. {listing(self.cells.column_names)}")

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
        """NaN where a cell is no number under `decimal_mark`."""
        return _column(self, position, self.decimal_mark)


def read_table(path: Path, columns: Sequence[str], id_column: str = "") -> Table:
    """Read `columns` as numbers. Rows that agree in `id_column` form one sequence."""
    source = _open(path, [*columns, *([id_column] if id_column else [])], len(columns))
    header = source.cells.column_names
    positions = [position_of(name, header, str(path)) for name in columns]
    values, decimal_mark = _numbers(source, positions)
    _refuse_summary_row(source, positions, values)
    sequences = np.zeros(len(values), np.int64)
    if id_column:
        sequences = _sequences(source, position_of(id_column, header, str(path)))
    _check_dates(source, sequences)
    return Table(
        path, source.cells, source.row_numbers, source.dialect, positions, values, decimal_mark, sequences
    )


def read_header(path: Path) -> list[str]:
    return _open(path, [], 0).cells.column_names


def _open(path: Path, wanted: Sequence[str], numbers_in_a_row: int) -> _Source:
    def check_length(rows: int) -> None:
        if rows > MOST_ROWS:
            raise UserError(f"{path} has more than {MOST_ROWS:,} rows, which is the limit. Use a part of it.")
        if (values := rows * numbers_in_a_row) > MOST_VALUES:
            raise UserError(
                f"{path}: {rows:,} rows of {numbers_in_a_row:,} inputs and targets are "
                f"{values:,} values, and the limit is {MOST_VALUES:,}"
            )

    path = Path(os.path.expanduser(path))  # noqa: PTH111 (never raises)
    if path.suffix.lower() in SPREADSHEET_SUFFIXES:
        raise UserError(f"{path} is a spreadsheet. Save the sheet as CSV.")
    if path.suffix.lower() in ARCHIVE_SUFFIXES:
        raise UserError(f"{path} is compressed. Unpack it first.")
    try:
        if path.stat().st_size > MOST_BYTES:
            raise UserError(f"{path} is larger than {MOST_BYTES // 10**6} MB, which is the limit.")
        if path.suffix.lower() in PARQUET_SUFFIXES:
            with pq.ParquetFile(path) as file:
                check_length(file.metadata.num_rows)
                cells = file.read()
            source = _Source(path, cells, range(1, len(cells) + 1), None)
        else:
            source = _Source(path, *read_delimited(path, wanted, MOST_ROWS, check_length))
    except (OSError, pa.ArrowException) as error:
        raise UserError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}") from None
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
    if np.array_equal(point, comma):
        shown = _marks_shown(source)  # for whole numbers it matters only to what is written back
        return values, shown.pop() if len(shown) == 1 else source.usual_mark
    if np.isnan(point).any() or np.isnan(comma).any():
        return values, mark
    mark = _mark_of_three_digits(source, positions, point, comma)
    return (point if mark == "." else comma), mark


def _marks_shown(source: _Source) -> set[str]:
    """The decimal marks that some column of text leaves no doubt about."""
    texts = [cells[:EVIDENCE_WITHIN] for cells in source.cells.columns if cells.type == pa.string()]
    return {mark for cells in texts if (mark := only_mark(cells))}


def _mark_of_three_digits(source: _Source, positions: list[int], point: Doubles, comma: Doubles) -> str:
    """The decimal mark, where each mark in these columns might as well stand between thousands."""
    usual, shown = source.usual_mark, _marks_shown(source)
    if shown == {usual} or (shown == {","} and source.separator == "\t"):
        return shown.pop()

    marked = point != comma
    is_fraction = np.abs(point) < np.abs(comma) if usual == "." else np.abs(comma) < np.abs(point)
    # As in 950 and 1.200. A program that writes three decimals gives them to whole numbers too.
    mixed = marked.any(axis=0) & ~marked.all(axis=0) & (source.separator != ",")
    for row, column in np.argwhere(marked & (~is_fraction | mixed))[:1].tolist():
        text = source.text_at(row, positions[column])
        complaint = (
            f"{quoted(text)} could be {point[row, column]:.15g} or {comma[row, column]:.15g}; "
            f"if it is a fraction write it as {text}0, else drop the marks between thousands"
        )
        raise source.fault(row, positions[column], complaint)
    return usual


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
    last, complaint = len(values) - 1, "the row sums up the others, and is no step; delete it"
    for position, cells in enumerate(source.cells.columns):
        if cells.type in (pa.string(), pa.large_string()) and last:
            end = pc.utf8_trim_whitespace(cells[-SUMMARY_WITHIN:].fill_null(""))
            for back in np.flatnonzero(pc.match_substring_regex(end, SUMMARY_LABEL, ignore_case=True)):
                # A label that recurs is a category, such as the region "Total".
                if pc.sum(pc.equal(_as_text(source, position), end[back])).as_py() == 1:
                    raise source.fault(len(values) - len(end) + int(back), position, complaint)
    adds_up = last >= 10 and np.allclose(values[last], values[:last].sum(axis=0), rtol=1e-9, atol=0)
    if adds_up and (np.abs(values[last]) > np.abs(values[:last]).max(axis=0)).any():
        raise source.fault(last, positions[0], complaint)


def _check_dates(source: _Source, sequences: NDArray[np.int64]) -> None:
    """Rows are taken in the file's order, so one with the newest first would be forecast backwards."""
    header = source.cells.column_names
    position = next((i for i, name in enumerate(header) if dates.is_date(name, source.text_at(0, i))), None)
    if position is None:
        return
    rows = dates.sample_of(sequences)
    within = np.diff(sequences[rows]) == 0
    readings = [signs * within for signs in dates.directions([source.text_at(row, position) for row in rows])]
    if not all((signs < 0).any() for signs in readings):
        return
    if any(np.sum(signs < 0) > 3 * np.sum(signs > 0) for signs in readings):
        raise source.fault(0, position, "the dates run backwards; sort the rows oldest first")
    fall = min((np.flatnonzero(signs < 0) for signs in readings), key=len)[0]
    say(
        f"Warning: {source.place(rows[fall + 1], position)}: the date is before that of row "
        f"{source.row_numbers[rows[fall]]}, but rows are taken in the file's order. "
        "Sort them, or name the column that tells sequences apart in the sweep's series.id."
    )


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
