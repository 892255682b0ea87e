"""The short table of results that ends a sweep."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from broodswarm.sweep.console import print_table
from broodswarm.sweep.plan import Plan
from broodswarm.sweep.spec import Setting
from broodswarm.sweep.store.reader import ResultFolder

MOST_ROWS = 30


def print_summary(plan: Plan, out: Path) -> None:
    """A row for each setting or, if that is too long, for each problem and algorithm."""
    planned = {(cell.setting.id, cell.seed): cell.trials for cell in plan.cells}
    errors = defaultdict(list)
    table = ResultFolder(out).table("trials", ["setting_id", "seed", "trial", "error"])
    for setting_id, seed, number, error in zip(
        *(column.to_pylist() for column in table.columns), strict=True
    ):
        if number < planned.get((setting_id, seed), 0):
            errors[setting_id].append(error)
    pairs: dict[tuple[str, str], dict[str, Setting]] = defaultdict(dict)
    for setting in (cell.setting for cell in plan.cells if cell.setting.id in errors):
        pairs[setting.problem, setting.algorithm][setting.id] = setting

    rows = []
    for pair, settings in pairs.items():
        if len(errors) <= MOST_ROWS:
            rows += [[*pair, _label(one, settings), *_figures(errors[one.id])] for one in settings.values()]
        else:
            everything = [error for setting_id in settings for error in errors[setting_id]]
            rows.append([*pair, f"all {len(settings):,}", *_figures(everything)])
    if rows:
        print_table(["problem", "algorithm", "setting", "trials", "best error", "median", "worst"], rows, 3)


def _label(setting: Setting, peers: dict[str, Setting]) -> str:
    """Its network, and the values in which its peers differ."""
    varied = [
        f"{key}={value}".replace("'", "").replace(", ", ",")
        for key, value in setting.params.items()
        if key != "data" and any(peer.params.get(key) != value for peer in peers.values())
    ]
    return " ".join(filter(None, [setting.network, *varied]))


def _figures(errors: list[float]) -> list[str]:
    return [
        f"{len(errors):,}",
        *(f"{figure:.4g}" for figure in (min(errors), np.median(errors), max(errors))),
    ]
