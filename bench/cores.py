"""One core for each measurement: JAX and BLAS would otherwise spread over all of them."""

import os


def pin_to_core(index: int = 0) -> None:
    """Threads that are already running stay where they are. Only Linux can pin."""
    if hasattr(os, "sched_setaffinity"):
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, [cores[index % len(cores)]])
