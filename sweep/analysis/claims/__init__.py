"""The papers' claims, each with a rule that turns our trials into a verdict."""

from collections.abc import Sequence

import pandas as pd

from broodswarm.core.problems.pulse import PulseSettings
from broodswarm.sweep.analysis.claims import pulse, tracker
from broodswarm.sweep.analysis.claims.claim import Claim
from broodswarm.sweep.analysis.results import Results, select, specs

DEFAULT_TARGET = PulseSettings().target
_COLUMNS = ["source", "claim", "paper", "ours", "verdict", "partial", "rule"]


def _judge_all(source: str, claims: Sequence[Claim], results: Results) -> list[tuple[str, ...]]:
    if results.trials.empty:
        return []
    findings = [(claim, claim.finding(results)) for claim in claims]
    return [(source, c.text, c.paper, found.ours, found.verdict, found.gaps, c.rule) for c, found in findings]


def _with_target(results: Results, target: str) -> Results:
    return select(results, lambda setting: setting.params["pulse.target"] == target)


def judge(results: Results) -> pd.DataFrame:
    """A row for each claim of each paper whose own settings have trials."""
    rows = _judge_all(pulse.PAPER, pulse.CLAIMS, _with_target(pulse.own_settings(results), DEFAULT_TARGET))
    rows += _judge_all(tracker.PAPER, tracker.CLAIMS, tracker.own_settings(results))
    return pd.DataFrame(rows, columns=_COLUMNS)


def judge_by_target(results: Results) -> pd.DataFrame:
    """The first paper's claims, judged once for each `pulse.target` that was run."""
    own = pulse.own_settings(results)
    targets = {spec.params["pulse.target"] for spec in specs(own)}
    rows = [
        row
        for target in sorted(targets, key=lambda target: (target != DEFAULT_TARGET, target))
        for row in _judge_all(target, pulse.CLAIMS, _with_target(own, target))
    ]
    return pd.DataFrame(rows, columns=["target", *_COLUMNS[1:]])
