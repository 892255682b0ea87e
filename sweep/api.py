"""`broodswarm.run`: a sweep from a script or a notebook."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from broodswarm.cluster.errors import ClusterError
from broodswarm.sweep.analysis.results import Results, load
from broodswarm.sweep.config.overrides import split_overrides
from broodswarm.sweep.config.resolve import resolve
from broodswarm.sweep.config.resolved import Config
from broodswarm.sweep.console import count, say
from broodswarm.sweep.driver import run_sweep
from broodswarm.sweep.errors import UserError
from broodswarm.sweep.job.submit import needs_job, run_as_job


def run(*overrides: str, config_dir: str | os.PathLike[str] | None = None, **values: Any) -> Results:
    """Run the trials that are not stored yet, as `broodswarm sweep` does, and load the result folder.

        run("bs.breeding_ratio=0.2,0.5", experiment="pulse", networks=["5x1"], trials=10)
        run(experiment="pulse", bs={"breeding_ratio": [0.2, 0.5]}, networks=["5x1"], trials=10)

    Each of `overrides` is as on the command line. In `values` a dict holds a group's keys, and a
    list is an axis. Bad config raises UserError. So does a failed trial, after the others are stored.
    """
    given: dict[str, Any] = dict(split_overrides(overrides))
    for key, value in values.items():
        group = {f"{key}.{k}": v for k, v in value.items()} if isinstance(value, Mapping) else {key: value}
        given |= _plain(group)
    try:
        return _sweep(resolve(given, None if config_dir is None else Path(config_dir).expanduser(), say))
    except ClusterError as error:
        raise UserError(str(error)) from error


def _sweep(config: Config) -> Results:
    if needs_job(config):
        if not (config.cluster.wait and config.cluster.submit):
            raise UserError(
                "run returns the results, so it needs cluster.wait and cluster.submit to be true. "
                "The command `broodswarm sweep` does not"
            )
        if status := run_as_job(config):
            raise UserError(
                f"the Slurm job ended with exit status {status}: see its log in {config.out / 'jobs'}"
            )
        return load(config.out)
    tally = run_sweep(config)
    if tally.failed:
        raise UserError(
            f"{count(tally.failed, 'trial')} failed, first with {tally.first_failure}\n"
            f"Each is in {tally.failures_file}, with its traceback. The others are stored in {config.out}."
        )
    return load(config.out)


def _plain(value: Any) -> Any:
    """As YAML would give it."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return os.fspath(value) if isinstance(value, os.PathLike) else value
