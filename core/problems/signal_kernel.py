"""Score layered networks on a signal, and stop each as soon as its error is of no use."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from broodswarm.core.jit import inlined, kernel
from broodswarm.core.networks.layered_kernel import Slots, advance, load_network, start
from broodswarm.core.protocols import Floats, Integers
from broodswarm.core.simd import fma, peek, store

if TYPE_CHECKING:
    from broodswarm.core.problems.signal import Signal


class Course(NamedTuple):
    """A signal as the kernel walks it."""

    drive: Floats
    targets: Floats
    restarts: np.ndarray
    first: int
    miss_weight: float
    slope_weight: float


def new_course(signal: "Signal", bias: bool) -> Course:
    steps, inputs = signal.inputs.shape
    drive = np.ones((steps + 1, bias + inputs), np.float32)
    drive[:-1, bias:] = signal.inputs
    restarts = np.zeros(steps + 1, np.bool_)
    restarts[[*signal.starts, steps]] = True
    first = int(np.argmax(drive[:-1].any(axis=1) | signal.targets.any(axis=1)))
    scale = float(signal.error_scale)
    return Course(
        drive,
        np.array(signal.targets, np.float32, order="C"),
        restarts,
        first,
        scale,
        scale * signal.slope_weight,
    )


@inlined
def _replace_largest(heap: Floats, error: float) -> None:
    at = 0
    while 2 * at + 1 < len(heap):
        child = 2 * at + 1
        if child + 1 < len(heap) and heap[child + 1] > heap[child]:
            child += 1
        if heap[child] <= error:
            break
        heap[at], at = heap[child], child
    heap[at] = error


@inlined
def _score(slots, course, genes, cutoffs, order, errors, lowest, who, steps, misses):
    rows = slots.sums.shape[1]
    outputs = slots.outputs
    a, b = np.float32(course.miss_weight), np.float32(course.slope_weight)
    queued = busy = 0
    count = len(who)
    while True:
        live = 0
        for slot in range(count):
            i = who[slot]
            if i >= 0:
                t = steps[slot]
                error = peek(errors, i)
                for o in range(outputs):
                    miss = peek(course.targets, t * outputs + o) - peek(slots.values, slot * rows + o)
                    slope = miss - peek(misses, slot * outputs + o)
                    error = fma(b * slope, slope, fma(a * miss, miss, error))
                    store(misses, slot * outputs + o, miss)
                t += 1
                if not error <= min(peek(cutoffs, i), lowest[0]):
                    error, i = np.float32(np.inf), -1
                elif t == len(course.targets):
                    _replace_largest(lowest, error)
                    i = -1
                store(errors, who[slot], error)
            if i < 0:
                t = course.first
                while i < 0 and queued < len(order):
                    i = order[queued]
                    queued += 1
                    if cutoffs[i] < 0:
                        errors[i], i = np.inf, -1
                who[slot] = i
                if i < 0:
                    continue
                errors[i] = 0
                load_network(slots, slot, genes[i])
            if t == course.first or course.restarts[t]:
                start(slots, slot, course.drive, t)
                for o in range(outputs):
                    misses[slot, o] = 0
            steps[slot] = t
            live = slot + 1
        if not live:
            return
        count = live
        advance(slots, count, course.drive, steps)


@kernel
def score_population(slots, course, genes, cutoffs, keep, order, errors):
    slots, course = Slots(*slots), Course(*course)
    count = len(slots.sums)
    lowest = np.empty(keep, np.float32)
    for k in range(keep):
        lowest[k] = np.inf
    who, steps = np.empty(count, np.int64), np.empty(count, np.int64)
    for k in range(count):
        who[k], steps[k] = -1, 0
    _score(
        slots,
        course,
        genes,
        cutoffs,
        order,
        errors,
        lowest,
        who,
        steps,
        np.empty((count, slots.outputs), np.float32),
    )


@kernel
def trace(slots, course, genes, outputs):
    slots, course = Slots(*slots), Course(*course)
    steps = np.empty(1, np.int64)
    load_network(slots, 0, genes)
    for t in range(course.first, len(outputs)):
        if t == course.first or course.restarts[t]:
            start(slots, 0, course.drive, t)
        steps[0] = t
        advance(slots, 1, course.drive, steps)
        for o in range(slots.outputs):
            outputs[t, o] = slots.values[0, o]
