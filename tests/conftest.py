"""Ray and Slurm run only inside tools/offline or tools/slurm-testbed, where nothing outside is reachable.

There are two ways in. The fixtures `offline` and `slurm_testbed` run one command there. A test marked
`offline` or `slurm_testbed` runs there as a whole, in a pytest of its own, so it can send signals,
list processes and crash nodes. Either skips, with the reason, where its tool cannot work.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
INSIDE = "BROODSWARM_TEST_INSIDE"
TOOLS = {"offline": "offline", "slurm_testbed": "slurm-testbed"}
TIMEOUT = 900


def run_under(tool, *command, env=None, timeout=TIMEOUT, **options):
    """Like subprocess.run, with the output captured as text. `env` adds to the environment."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"], "/usr/sbin", "/sbin"])
    own = {name: value for name, value in os.environ.items() if not name.startswith(("SLURM_", "RAY_"))}
    return subprocess.run(
        [ROOT / "tools" / tool, *map(str, command)],
        env=own | {"PATH": path} | (env or {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=timeout,
        **options,
    )


@cache
def obstacle(tool):
    """Why the tool cannot work here, or None."""
    if sys.platform != "linux":
        return "it needs Linux"
    if tool == "slurm-testbed":
        if os.geteuid() != 0:
            return "it needs root"
        if missing := [
            name for name in ("slurmctld", "slurmd", "sbatch", "munged") if not shutil.which(name)
        ]:
            return f"{', '.join(missing)} not installed"
    # Only namespaces are tried: a testbed that has them and still fails is a failure, not a skip.
    trial = run_under("offline", "true")
    return f"it needs namespaces ({trial.stderr.strip()})" if trial.returncode else None


def require(tool):
    if reason := obstacle(tool):
        pytest.skip(f"tools/{tool} cannot run: {reason}")
    return partial(run_under, tool)


@pytest.fixture(scope="session")
def offline():
    """offline("broodswarm", "sweep", ..., env={...}, cwd=...) gives a CompletedProcess."""
    return require("offline")


@pytest.fixture(scope="session")
def slurm_testbed():
    """The same, on the login host of a new three-node Slurm cluster."""
    return require("slurm-testbed")


def pytest_configure(config):
    # A shell's background job ignores SIGINT, and so would every process that a test interrupts.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for marker, tool in TOOLS.items():
        config.addinivalue_line("markers", f"{marker}: the whole test runs inside tools/{tool}")


def run_test_under(tool, item):
    # The testbed's nodes share every folder but $TMPDIR, so tmp_path must lie outside that.
    with tempfile.TemporaryDirectory() as folder:
        options = ["-q", "-m", "", "-p", "no:cacheprovider", f"--basetemp={folder}/test"]
        return run_under(tool, "pytest", *options, item.nodeid, env={INSIDE: "1"}, cwd=ROOT)


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    tool = next((tool for marker, tool in TOOLS.items() if pyfuncitem.get_closest_marker(marker)), None)
    if tool is None or INSIDE in os.environ:
        return None
    require(tool)
    run = run_test_under(tool, pyfuncitem)
    if run.returncode:
        pytest.fail(run.stdout + run.stderr, pytrace=False)
    return True
