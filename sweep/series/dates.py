"""Whether a table's dates follow the order of its rows."""

import re
import warnings
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from broodswarm.sweep.console import say
from broodswarm.sweep.series.names import folded
from broodswarm.sweep.series.source import Source

# Reading a date in any spelling is slow, so order is judged on a sample.
SAMPLED_ROWS = 500
DATE = re.compile(
    r"\d{1,4}([-/. ])\w{1,9}\1\d{2,4}(\D|$)"  # 2024-01-31, 31.01.24, 31 Jan 2024
    r"|[A-Za-z]{3,9}\.? (\d\d?, )?\d{4}\b"  # Jan 31, 2024
    r"|(\d{4}([-/]\d\d|-?Q\d)|\d\d/\d{4})$"  # 2024-01, 2024Q1, 01/2024
)
NUMBERED_DATES = {"year", "date", "timestamp"}
"""The names under which a bare number is a date too: 2024, 20240131, or seconds since 1970."""


def is_date(name: str, cell: str) -> bool:
    return bool(DATE.match(cell)) or (folded(name) in NUMBERED_DATES and cell.isdecimal())


def sample_of(sequences: NDArray[np.int64]) -> NDArray[np.int64]:
    """Rows, sequence by sequence: the first ones, and others evenly up to the last."""
    spread = np.linspace(0, len(sequences) - 1, SAMPLED_ROWS).astype(np.int64)
    places = np.union1d(np.arange(min(len(sequences), SAMPLED_ROWS)), spread)
    return np.argsort(sequences, kind="stable")[places]


def directions(cells: Sequence[str]) -> list[NDArray[np.float64]]:
    """From each cell to the next: 1 if it is later, −1 if earlier, else 0 or NaN.

    There is an array for each way to read the dates, since 01/02/2024 may be in either month.
    """
    if all(cell.isdecimal() for cell in cells):
        return [np.sign(np.diff([float(cell) for cell in cells]))]

    import pandas as pd  # slow to import, and many tables have no dates

    with warnings.catch_warnings(action="ignore"):
        readings = [
            pd.to_datetime(list(cells), format="mixed", dayfirst=day_first, utc=True, errors="coerce")
            for day_first in (False, True)
        ]
    return [np.sign(dates.diff().total_seconds().to_numpy()[1:]) for dates in readings]


def check_dates(source: Source, sequences: NDArray[np.int64]) -> None:
    """Rows are taken in the file's order, so one with the newest first would be forecast backwards."""
    header = source.cells.column_names
    position = next((i for i, name in enumerate(header) if is_date(name, source.text_at(0, i))), None)
    if position is None:
        return
    rows = sample_of(sequences)
    within = np.diff(sequences[rows]) == 0
    readings = [signs * within for signs in directions([source.text_at(row, position) for row in rows])]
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
