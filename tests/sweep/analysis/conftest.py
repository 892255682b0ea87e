import shutil

import matplotlib as mpl
import pytest

from broodswarm.sweep.cli import main

mpl.use("agg")


@pytest.fixture(scope="session")
def real(tmp_path_factory):
    """A small dry run, really run. Tests only read it."""
    out = tmp_path_factory.mktemp("real") / "results" / "dry_run"
    small = ["networks=[5x1,2x2]", "trials=3", "generations=12", "population=20"]
    assert main(["sweep", "experiment=dry_run", "cluster=none", f"out={out}", *small]) == 0
    return out


@pytest.fixture
def copy(real, tmp_path):
    return shutil.copytree(real, tmp_path / "copy")
