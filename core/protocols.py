"""What an algorithm and a problem exchange."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Budget:
    population: int
    generations: int
    """How many populations are scored, the first included."""


class Proposal(NamedTuple):
    """A population to score, and which scores the algorithm has no use for.

    A problem may give infinity for an individual whose error is above its cutoff, or above that of
    `keep` others. An algorithm sets both so that its choices stay the same, and so that a new best
    is always scored in full. A cutoff below all errors marks an individual that it already knows.
    """

    individuals: Any
    """In the problem's layout. `individuals[i].copy()` is one that outlives the generation."""
    cutoffs: Floats
    keep: int
    likely_best_first: Integers | None = None
    """The order in which to score them, so that `keep` cuts early."""
    tie_breaks: Floats | None = None
    """A problem whose errors are whole numbers may fill this with values in [0, 1) that rank equal ones."""


@dataclass(frozen=True)
class VectorSpace:
    """Individuals are rows of a float32 array: `size` genes, then padding up to whole vectors."""

    order: Integers
    """`genes[order]` is the individual as it is stored and as users see it."""

    @property
    def size(self) -> int:
        return len(self.order)


@dataclass(frozen=True)
class Champion:
    """A trial's best individual, as it is stored: `weights` or `graph`, and what was measured on it."""

    weights: Floats | None = None
    graph: Mapping[str, Any] | None = None
    measures: Mapping[str, float | int | None] = field(default_factory=dict)
    """Keyed by columns of the `trials` table, such as `error_float64` or `cleared`."""
    extra: Mapping[str, Any] = field(default_factory=dict)


class Problem(Protocol):
    @property
    def goal(self) -> float:
        """A trial ends as soon as its best error is this low."""

    def score(self, proposal: Proposal) -> Floats:
        """One error for each individual; lower is better. The next call may reuse the array."""

    def describe(self, individual: Any) -> Champion: ...


class Algorithm(Protocol):
    def ask(self) -> Proposal: ...

    def tell(self, errors: Floats) -> None:
        """Take the errors of the last proposal. None of them is NaN."""
