"""The tracker's world."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

HEADINGS = ((1, 0), (0, 1), (-1, 0), (0, -1))
"""East, south, west and north, as (dx, dy): each is a right turn from the one before."""


class Trail(NamedTuple):
    """A torus with trail on some of its cells. x and y count from 0, and y grows downward."""

    cells: NDArray[np.bool_]
    """`cells[y, x]`"""
    start: NDArray[np.int64]
    """(x, y). The tracker starts facing east."""


class Walk(NamedTuple):
    """Where the tracker is at step 0, which is the start, and after each step."""

    x: NDArray[np.int64]
    y: NDArray[np.int64]
    heading: NDArray[np.int64]
    """An index into HEADINGS."""
    cleared: NDArray[np.int64]
    """The count so far."""

    def until(self, step: int) -> "Walk":
        return Walk(*(column[: step + 1] for column in self))

    def cells_left(self, trail: Trail) -> NDArray[np.bool_]:
        clearing = np.flatnonzero(np.diff(self.cleared)) + 1
        left = trail.cells.copy()
        left[self.y[clearing], self.x[clearing]] = False
        return left
