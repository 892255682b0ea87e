"""One step of the layered network, with vector lanes across the nodes that receive.

A node's sum is built as its sources fire: when a layer has new values, it adds its share to the sums of all
nodes, and its own sums start again from zero. So every lane does useful work however narrow the layers are,
and one network's weights stay in the nearest cache for all of its steps. The outputs' sums are complete at
the same moment as the first layer's for the next step, and sit beside them to share one activation.

Several networks run side by side in *slots*, each at its own step, so that one's activation is computed
while the next one multiplies.
"""

from typing import NamedTuple

import numpy as np

from broodswarm.core.jit import inlined
from broodswarm.core.networks.layered import LayeredNetwork
from broodswarm.core.protocols import Floats
from broodswarm.core.simd import (
    LANES,
    Vector,
    aligned_zeros,
    bits_of,
    fma,
    from_bits,
    lane_numbers,
    load,
    load_like,
    load_where,
    padded,
    peek,
    store,
    tanh,
    zeros,
)

_CACHE_BYTES = 28_000
_MOST_SLOTS = 6
_LEAST = 2
AW = 16


class Slots(NamedTuple):
    """A row is an output or a hidden node, in that order. A source is a hidden node, the bias or an input."""

    weights: Floats
    """(slot, source, row), times λ / 2."""
    sums: Floats
    """(slot, row)"""
    values: Floats
    """(slot, row). Only those of the layer that fired last mean anything."""
    kept: Floats
    """(layer, row): all bits set where a sum goes on when that layer fires."""
    nodes: int
    outputs: int
    bias: int
    gain: float


def new_slots(network: LayeredNetwork) -> Slots:
    rows = padded(network.outputs + network.hidden)
    sources = network.hidden + network.bias + network.inputs
    count = min(max(_CACHE_BYTES // (4 * rows * sources), _LEAST), _MOST_SLOTS)
    kept = aligned_zeros((network.layers, rows))
    layer_of_row = np.maximum(np.arange(rows) - network.outputs, 0) // network.nodes
    kept.view(np.int32)[layer_of_row != np.arange(network.layers)[:, None]] = -1
    weights, sums, values = (aligned_zeros((count, *shape, rows)) for shape in [(sources,), (), ()])
    return Slots(
        weights, sums, values, kept, network.nodes, network.outputs, int(network.bias), network.slope / 2
    )


@inlined
def load_network(slots: Slots, slot: int, genes: Floats) -> None:
    _, sources, rows = slots.weights.shape
    hidden = len(slots.kept) * slots.nodes
    end = slots.outputs + hidden
    gene = 0
    for source in range(sources):
        first = 0 if source < hidden + slots.bias else slots.outputs
        for top in range(0, rows, LANES):
            row = lane_numbers() + top
            weights = load_where(genes, gene - first + top, (first - 1 < row) & (row < end))
            store(slots.weights, (slot * sources + source) * rows + top, weights * slots.gain)
        gene += end - first


@inlined
def _add(sums: Vector, weights: Floats, at: int, rows: int, values: Floats, first: int, count: int) -> Vector:
    for k in range(count):
        sums = fma(load_like(weights, at + k * rows, sums), peek(values, first + k), sums)
    return sums


@inlined
def _activate(slots: Slots, slot: int, layer: int) -> None:
    base = slot * slots.sums.shape[1]
    end = slots.outputs + (layer + 1) * slots.nodes
    row = (end - slots.nodes) & -AW if layer else 0
    while row < end:
        store(slots.values, base + row, tanh(load_like(slots.sums, base + row, zeros(AW))))
        row += AW


@inlined
def start(slots: Slots, slot: int, drive: Floats, step: int) -> None:
    """Set all nodes to zero, and feed the first layer a row of `drive`: the bias's 1, and the inputs."""
    _, sources, rows = slots.weights.shape
    count = drive.shape[1]
    for top in range(0, rows, LANES):
        at = ((slot + 1) * sources - count) * rows + top
        store(
            slots.sums,
            slot * rows + top,
            _add(zeros(LANES), slots.weights, at, rows, drive, step * count, count),
        )
    _activate(slots, slot, 0)


@inlined
def _send(slots: Slots, slot: int, layer: int, drive: Floats, step: int, top: int, like: Vector) -> None:
    _, sources, rows = slots.weights.shape
    first = layer * slots.nodes
    at = (slot * sources + first) * rows + top
    sums = load_like(slots.sums, slot * rows + top, like)
    sums = from_bits(bits_of(sums) & bits_of(load_like(slots.kept, layer * rows + top, like)))
    sums = _add(sums, slots.weights, at, rows, slots.values, slot * rows + slots.outputs + first, slots.nodes)
    if layer == len(slots.kept) - 1:
        count = drive.shape[1]
        sums = _add(sums, slots.weights, at + slots.nodes * rows, rows, drive, step * count, count)
    store(slots.sums, slot * rows + top, sums)


@inlined
def _advance(slots: Slots, busy: int, drive: Floats, steps: np.ndarray, like: Vector, width: int) -> None:
    layers, rows = slots.kept.shape
    for layer in range(layers):
        for slot in range(busy):
            if width:
                _send(slots, slot, layer, drive, steps[slot] + 1, 0, like)
            else:
                top = 0
                while top + 4 * LANES <= rows:
                    _send(slots, slot, layer, drive, steps[slot] + 1, top, zeros(64))
                    top += 4 * LANES
                while top < rows:
                    _send(slots, slot, layer, drive, steps[slot] + 1, top, like)
                    top += LANES
            _activate(slots, slot, layer + 1 if layer + 1 < layers else 0)


@inlined
def advance(slots: Slots, busy: int, drive: Floats, steps: np.ndarray) -> None:
    """Finish `steps[slot]` in the first `busy` slots, which leaves its outputs at the start of `values`."""
    rows = slots.kept.shape[1]
    if rows == 16:
        _advance(slots, busy, drive, steps, zeros(16), 1)
    elif rows == 32:
        _advance(slots, busy, drive, steps, zeros(32), 1)
    elif rows == 64:
        _advance(slots, busy, drive, steps, zeros(64), 1)
    else:
        _advance(slots, busy, drive, steps, zeros(16), 0)
