"""Rows of totals or means, which would pass for steps."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from broodswarm.core.problems.series import Doubles
from broodswarm.sweep.series.source import Source

SUMMARY_LABEL = r"^(grand )?(totals?|sum|summe|gesamt|mean|average|mittelwert|moyenne|median|min|max):?$"
SUMMARY_WITHIN = 8
"""Rows at the end."""


def refuse_summary_row(source: Source, positions: list[int], values: Doubles) -> None:
    """A row of totals under the data would pass for one more step."""
    last, complaint = len(values) - 1, "the row sums up the others, and is no step; delete it"
    for position, cells in enumerate(source.cells.columns):
        if cells.type in (pa.string(), pa.large_string()) and last:
            end = pc.utf8_trim_whitespace(cells[-SUMMARY_WITHIN:].fill_null(""))
            for back in np.flatnonzero(pc.match_substring_regex(end, SUMMARY_LABEL, ignore_case=True)):
                # A label that recurs is a category, such as the region "Total".
                if pc.sum(pc.equal(source.texts(position), end[back])).as_py() == 1:
                    raise source.fault(len(values) - len(end) + int(back), position, complaint)
    adds_up = last >= 10 and np.allclose(values[last], values[:last].sum(axis=0), rtol=1e-9, atol=0)
    if adds_up and (np.abs(values[last]) > np.abs(values[:last]).max(axis=0)).any():
        raise source.fault(last, positions[0], complaint)
