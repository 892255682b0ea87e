"""What a figure draws when a task has more settings than a reader can tell apart."""

from collections.abc import Iterator

from broodswarm.sweep.analysis.plots.errors import by_cell
from broodswarm.sweep.analysis.report.blocks import Block, Notice
from broodswarm.sweep.analysis.results import Results, subset
from broodswarm.sweep.analysis.style import MOST_LINES


def leaders(task: Results) -> Results:
    """As many labels as a figure can hold: each algorithm's best by mean rank, then its second best."""
    cells = by_cell(task, "mean")
    cells["place"] = cells.groupby("network", dropna=False)["value"].rank(pct=True)
    places = cells.groupby(["algorithm", "label"], as_index=False)["place"].mean()
    places["turn"] = places.groupby("algorithm")["place"].rank(method="first")
    chosen = places.sort_values(["turn", "place"])["label"].iloc[:MOST_LINES]
    return subset(task, task.settings["label"].isin(chosen))


def crowding_notice(task: Results) -> Iterator[Block]:
    if (rivals := task.settings["label"].nunique()) > MOST_LINES:
        text = (
            f"This task has {rivals:,} settings of algorithms, and a figure draws at most {MOST_LINES}: each "
            "algorithm's best by mean rank, then its second best, and so on. A filter picks others. "
            "The map and the tables cover them all."
        )
        yield Notice([text])
