"""A user's series as a signal: shifted by the horizon, split into two parts, and scaled by the first."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from broodswarm.core.problems.signal import Signal
from broodswarm.core.protocols import Champion, Floats, Integers, Proposal

Doubles = NDArray[np.float64]

_WITHIN_FLOAT32 = 1e30


class Scaling(NamedTuple):
    """For each column, a value in the data's own units is offset + scale × the network's."""

    offset: Doubles
    scale: Doubles

    def to_network(self, values: Doubles) -> Doubles:
        with np.errstate(over="ignore"):
            return np.clip((values - self.offset) / self.scale, -_WITHIN_FLOAT32, _WITHIN_FLOAT32)

    def to_data(self, values: NDArray) -> Doubles:
        return self.offset + self.scale * values


def _by_range(values: Doubles) -> Scaling:
    """Onto ±0.5, where tanh is nearly straight and later rows have room to go higher."""
    low, high = values.min(axis=0), values.max(axis=0)
    constant_scale = np.where(high == 0, 1.0, np.abs(high))
    return Scaling((low + high) / 2, np.where(high > low, high - low, constant_scale))


def _by_deviation(values: Doubles) -> Scaling:
    """To mean 0 and deviation 1. Exact sums give the same bits on every CPU."""
    ranged = _by_range(values)
    values = ranged.to_network(values)
    mean = np.array([math.fsum(column.tolist()) for column in values.T]) / len(values)
    variance = np.array([math.fsum(column.tolist()) for column in ((values - mean) ** 2).T]) / len(values)
    return Scaling(ranged.to_data(mean), ranged.scale * np.sqrt(np.where(variance > 0, variance, 1)))


@dataclass(frozen=True, eq=False)
class Series:
    """Rows in the data's own units. A step reads one row's inputs, and aims at a later row's targets."""

    inputs: Doubles
    targets: Doubles
    lengths: Integers
    """Of each sequence; their rows follow one another."""
    horizon: int
    """How many rows later."""
    holdout: float
    """The share of each sequence's rows, at its end, that evolution never sees."""
    slope_weight: float

    @cached_property
    def places(self) -> Integers:
        """Each row's number within its sequence."""
        return np.arange(len(self.inputs)) - np.repeat(np.cumsum(self.lengths) - self.lengths, self.lengths)

    @cached_property
    def held_out(self) -> NDArray[np.bool_]:
        """For each row."""
        held = np.floor(self.lengths * self.holdout + 0.5)
        return self.places >= np.repeat(self.lengths - held, self.lengths)

    @cached_property
    def target_rows(self) -> Integers:
        """The row that each step aims at."""
        return np.flatnonzero(self.places >= self.horizon)

    @cached_property
    def tested(self) -> NDArray[np.bool_]:
        """For each step, whether it aims at a held-out row."""
        return self.held_out[self.target_rows]

    @cached_property
    def input_scaling(self) -> Scaling:
        return _by_deviation(self.inputs[~self.held_out])

    @cached_property
    def target_scaling(self) -> Scaling:
        return _by_range(self.targets[~self.held_out])

    @cached_property
    def training(self) -> Signal:
        return self._signal(self.target_rows[~self.tested])

    @cached_property
    def whole(self) -> Signal:
        """Every step, so that the network meets the held-out rows in the state that the others left."""
        return self._signal(self.target_rows)

    def errors(self, outputs: NDArray) -> tuple[float, float | None]:
        """The training and test errors of outputs on `whole`: means over their steps and the targets."""
        miss = self.whole.targets - outputs
        slope = np.diff(miss, axis=0, prepend=0)
        slope[list(self.whole.starts)] = miss[list(self.whole.starts)]
        costs = miss**2 + self.slope_weight * slope**2
        parts = costs[~self.tested].ravel(), costs[self.tested].ravel()
        training, test = (math.fsum(part.tolist()) / max(len(part), 1) for part in parts)
        return training, test if self.tested.any() else None

    def _signal(self, rows: Integers) -> Signal:
        targets = self.target_scaling.to_network(self.targets[rows])
        return Signal(
            self.input_scaling.to_network(self.inputs[rows - self.horizon]),
            targets,
            tuple(np.flatnonzero(self.places[rows] == self.horizon).tolist()),
            self.slope_weight,
            error_scale=1 / targets.size,
        )


class SeriesFit:
    """A Problem that scores on the training part. Only a trial's champion meets the held-out part."""

    def __init__(self, series: Series, fit_to: Callable[[Signal], Any]) -> None:
        """`fit_to` makes the problem of fitting one signal, with `space` and `outputs_of`."""
        self.series, self.fit_to = series, fit_to
        self.training = fit_to(series.training)
        self.space, self.goal = self.training.space, self.training.goal

    def score(self, proposal: Proposal) -> Floats:
        return self.training.score(proposal)

    def describe(self, individual: Any) -> Champion:
        champion = self.training.describe(individual)
        _, test_error = self.series.errors(self.outputs_of(champion))
        return replace(champion, measures={**champion.measures, "test_error": test_error})

    def outputs_of(self, champion: Champion) -> Floats:
        """Its outputs at every step, scaled."""
        return self.fit_to(self.series.whole).outputs_of(champion.graph or champion.weights)
