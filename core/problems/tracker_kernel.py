"""Walk decoded networks over a trail. A pose is 4 × cell + heading."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from broodswarm.core.jit import inlined, kernel
from broodswarm.core.networks.graph import KIND, THRESHOLD
from broodswarm.core.networks.graph_kernel import TOGETHER, reset, update
from broodswarm.core.problems.trail import HEADINGS, Trail
from broodswarm.core.protocols import Floats, Integers
from broodswarm.core.simd import peek

INPUTS = OUTPUTS = 2
ACTIONS = {"wait": 0, "right": 1, "move": 2, "left": 3}
"""Apart from a move, the count of right turns."""
_MOVE = ACTIONS["move"]
_MEMO_UNITS = 16
"""The largest network whose states fit in a table."""

Indexes = NDArray[np.uint32]
"""Unsigned, which spares Numba's test for a negative index."""


class World(NamedTuple):
    after_move: Indexes
    """By pose."""
    trail_ahead: Indexes
    """By pose: the number of the trail cell ahead, counted from 1, or 0 for none."""
    cells: int
    start: int
    actions: Integers
    """By 2 × first output + second output."""
    on_above: np.float32


def new_world(trail: Trail, actions: tuple[str, ...], on_above: float) -> World:
    def ahead(grid: NDArray) -> Indexes:
        views = [np.roll(grid, (-dy, -dx), (0, 1)) for dx, dy in HEADINGS]
        return np.stack(views, axis=-1).astype(np.uint32)

    cell = np.arange(trail.cells.size).reshape(trail.cells.shape)
    numbers = trail.cells.cumsum().reshape(cell.shape) * trail.cells
    x, y = trail.start
    return World(
        after_move=(4 * ahead(cell) + np.arange(4, dtype=np.uint32)).ravel(),
        trail_ahead=ahead(numbers).ravel(),
        cells=int(trail.cells.sum()),
        start=int(4 * cell[y, x]),
        actions=np.array([ACTIONS[name] for name in actions], np.int64),
        on_above=np.float32(on_above),
    )


def new_log(steps: int) -> Indexes:
    """By step and network in flight: the pose, and the count cleared."""
    return np.empty((steps + 1, TOGETHER, 2), np.uint32)


@inlined
def _lay_trail(present: NDArray[np.uint8]) -> None:
    for number in range(len(present)):
        present[number] = number > 0


@inlined
def _decide(world: World, table: Floats, values: Floats, sensed: int) -> int:
    values[0], values[1] = sensed, 1 - sensed
    update(table, INPUTS, values)
    a, b = peek(values, len(table) - 4), peek(values, len(table) - 3)
    return world.actions[np.uint32(2 * (a > world.on_above) + (b > world.on_above))]


@inlined
def _act(world: World, present: NDArray[np.uint8], pose: np.uint32, action: int) -> tuple[np.uint32, int]:
    """The next pose, and 1 if a cell was cleared. It has no branch, since none could be predicted."""
    moves, ahead = np.int64(action == _MOVE), world.trail_ahead[pose]
    cleared = present[ahead] & moves
    present[ahead] -= cleared
    turned = pose & ~3 | (pose + action) & 3
    return np.uint32(turned ^ (turned ^ world.after_move[pose]) & -moves), int(cleared)


@inlined
def _is_automaton(table: Floats) -> bool:
    """Whether the network's whole state is a few bits."""
    if table.shape[1] > _MEMO_UNITS:
        return False
    highest = np.float32(0)
    for unit in range(table.shape[1]):
        highest = max(highest, table[KIND, unit])
    return bool(highest <= THRESHOLD)


@inlined
def _walk_automaton(
    world: World,
    table: Floats,
    steps: int,
    values: Floats,
    present: NDArray[np.uint8],
    memo: Integers,
    stamp: int,
) -> int:
    """The count cleared. A walk meets few of the states, so each transition is computed only once.

    `memo[2 × state + sensed]` holds the action, the next state, and the stamp of the walk that wrote it.
    """
    units = len(table) - 2 - INPUTS
    _lay_trail(present)
    pose, state, cleared = np.uint32(world.start), 0, 0
    for _ in range(steps):
        sensed = np.int64(present[world.trail_ahead[pose]])
        known = memo[np.uint64(2 * state + sensed)]
        if known >> 32 != stamp:
            for unit in range(units):
                values[INPUTS + unit] = state >> unit & 1
            known = stamp << 32 | _decide(world, table, values, int(sensed))
            for unit in range(units):
                known |= np.int64(peek(values, INPUTS + unit) > 0) << 2 + unit
            memo[2 * state + sensed] = known
        state = known >> 2 & (1 << _MEMO_UNITS) - 1
        pose, gain = _act(world, present, pose, known & 3)
        cleared += gain
    return cleared


@inlined
def _walk_together(
    world: World,
    tables: Floats,
    group: Integers,
    values: Floats,
    present: NDArray[np.uint8],
    log: Indexes,
    errors: Floats,
) -> None:
    for k in range(len(group)):
        reset(values[k])
        _lay_trail(present[k])
        log[0, k, 0], log[0, k, 1] = world.start, 0
    for step in range(len(log) - 1):
        for k in range(len(group)):
            pose = log[step, k, 0]
            action = _decide(world, tables[group[k]], values[k], present[k, world.trail_ahead[pose]])
            log[step + 1, k, 0], gain = _act(world, present[k], pose, action)
            log[step + 1, k, 1] = log[step, k, 1] + gain
    for k in range(len(group)):
        errors[group[k]] = world.cells - log[-1, k, 1]


@kernel
def walk(
    fields: tuple,
    tables: Floats,
    chosen: Integers,
    memoise: bool,
    values: Floats,
    log: Indexes,
    errors: Floats,
) -> None:
    """Give each chosen network its count of cells left, after as many steps as `log` has room for.

    Without `memoise`, `log[:, 0]` is the walk of a lone network. `chosen` is used up.
    """
    world = World(*fields)
    present = np.empty((TOGETHER, world.cells + 1), np.uint8)
    memo = np.zeros(2 << min(tables.shape[1] - 2 - INPUTS, _MEMO_UNITS), np.int64)
    others = 0
    for i in chosen:
        if memoise and _is_automaton(tables[i]):
            errors[i] = world.cells - _walk_automaton(
                world, tables[i], len(log) - 1, values[0], present[0], memo, i + 1
            )
        else:
            chosen[others] = i
            others += 1
    for first in range(0, others, TOGETHER):
        _walk_together(
            world, tables, chosen[first : min(first + TOGETHER, others)], values, present, log, errors
        )
