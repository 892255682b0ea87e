"""What a figure draws when a task has more settings than a reader can tell apart."""

from collections.abc import Iterator

from broodswarm.sweep.analysis.plots.errors import by_cell
from broodswarm.sweep.analysis.report.blocks import Block, Notice
from broodswarm.sweep.analysis.results import Results, subset
from broodswarm.sweep.analysis.style import MOST_LINES


def leaders(task: Results) -> Results:
    """As many labels as a figure can hold, chosen as the notice says."""
    cells = by_cell(task, "mean")
    cells["place"] = cells.groupby("network", dropna=False)["value"].rank(pct=True)
    rivals = cells.groupby(["algorithm", "label"], as_index=False)["place"].agg(["size", "mean"])
    rivals = rivals.sort_values(["size", "mean"], ascending=[False, True])
    rivals["turn"] = rivals.groupby("algorithm").cumcount()
    chosen = rivals.sort_values("turn", kind="stable")["label"].iloc[:MOST_LINES]
    return subset(task, task.settings["label"].isin(chosen))


def crowding_notice(task: Results) -> Iterator[Block]:
    if (rivals := task.settings["label"].nunique()) > MOST_LINES:
        text = (
            f"This task has {rivals:,} settings of algorithms, and a figure draws at most {MOST_LINES}. "
            "The algorithms take turns, each with its settings that ran on the most networks, best first by "
            "mean rank. A filter picks others. The map and the tables cover them all."
        )
        yield Notice([text])
