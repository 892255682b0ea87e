"""Helper processes that end when this one does, however it ends: each watches its standard input."""

import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from broodswarm.cluster import slurm

STOP_SECONDS = 15


@contextmanager
def tethered(
    module: str, *arguments: str, launcher: Sequence[str] = (), variables: Mapping[str, str] | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    """Run a module, in a session of its own so that Ctrl-C reaches this process alone."""
    process = subprocess.Popen(
        [*launcher, sys.executable, "-P", "-m", module, *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL if launcher else subprocess.PIPE,
        env=slurm.step_environment() | dict(variables or {}),
        start_new_session=True,
    )
    try:
        yield process
    finally:
        try:
            process.communicate(timeout=STOP_SECONDS)
        except subprocess.TimeoutExpired:  # srun waits for a node that has fallen silent
            process.kill()
            process.wait()
