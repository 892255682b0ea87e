"""The arguments that choose a folder's trials."""

import argparse
from pathlib import Path

from broodswarm.sweep.analysis import filters
from broodswarm.sweep.analysis.results import Results, load
from broodswarm.sweep.errors import UserError
from broodswarm.sweep.paths import user_path


def add_selection(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="the `out` of a sweep")
    parser.add_argument(
        "filters",
        metavar="KEY=VALUE",
        nargs="*",
        help="keep only some settings, such as algorithm=ga,bs or bs.breeding_ratio=0.5",
    )


def selected(arguments: argparse.Namespace) -> Results:
    wanted = [filters.parse(word) for word in arguments.filters]
    if len(dict(wanted)) < len(wanted):
        raise UserError("a filter's key is given twice: list its values in one, such as algorithm=ga,bs")
    results = load(arguments.folder)
    return results.where(dict(wanted)) if wanted else results


def typed_path(text: str) -> Path:
    if not text:
        raise argparse.ArgumentTypeError("it is empty")
    return user_path(text)
