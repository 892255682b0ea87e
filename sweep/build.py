"""From a spec to the objects that run it."""

from typing import Any

from broodswarm.core.networks.layered import NetworkSettings
from broodswarm.core.protocols import Algorithm
from broodswarm.core.rng import new_stream
from broodswarm.core.trial import Outcome, run_trial
from broodswarm.sweep.assets import Assets
from broodswarm.sweep.catalog import ALGORITHMS, PROBLEMS
from broodswarm.sweep.spec import Setting, Trial


def build_problem(setting: Setting, assets: Assets) -> Any:
    """A Problem, of the class that the catalog gives for this kind of network."""
    entry = PROBLEMS[setting.problem]
    settings = setting.settings(setting.problem, entry.settings)
    data = assets.data[setting.params["data"]] if entry.load else None
    if setting.shape:
        assert entry.layered
        return entry.layered(settings, data, setting.shape, setting.settings("network", NetworkSettings))
    assert entry.graph
    return entry.graph(settings, data, setting.settings(setting.base, ALGORITHMS[setting.base].settings))


def build_algorithm(trial: Trial, space: Any, assets: Assets) -> Algorithm:
    setting = trial.setting
    entry = ALGORITHMS[setting.base]
    settings = setting.settings(setting.base, entry.settings)
    return entry.build(settings, space, setting.budget, new_stream(trial.stream_seed))


def run(trial: Trial, assets: Assets) -> Outcome:
    problem = build_problem(trial.setting, assets)
    algorithm = build_algorithm(trial, problem.space, assets)
    return run_trial(algorithm, problem, trial.setting.budget.generations)
