"""`broodswarm report DIR [KEY=VALUE ...]`"""

import argparse

from broodswarm.sweep.analysis.publish import publish
from broodswarm.sweep.analysis.report.overview import gaps
from broodswarm.sweep.analysis.report.render import write_report
from broodswarm.sweep.commands.selection import add_selection, selected, typed_path
from broodswarm.sweep.console import count, say
from broodswarm.sweep.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_selection(parser)
    where = parser.add_mutually_exclusive_group()
    where.add_argument(
        "--out", metavar="FILE", type=typed_path, help="a .html or .md file; by default DIR/report.html"
    )
    where.add_argument(
        "--publish",
        metavar="FOLDER",
        type=typed_path,
        help="write the trials, their configs and data, and a Markdown report there, for a repository",
    )
    parser.add_argument("--title", help="by default the folder's name")


def run(arguments: argparse.Namespace) -> int:
    if arguments.out and arguments.out.suffix.lower() not in (".html", ".md"):
        raise UserError(f"--out must end in .html or .md, not {arguments.out.name!r}")
    results = selected(arguments)
    for line in gaps(results):
        say(line)
    title = arguments.title or (arguments.publish or results.path).resolve().name
    notes = [f"It covers only {' and '.join(arguments.filters)}."] if arguments.filters else []
    if out := arguments.publish:
        publish(results, out, title, notes)
        megabytes = sum(path.stat().st_size for path in out.rglob("*") if path.is_file()) / 1e6
        print(f"Published {count(len(results.trials), 'trial')} in {out}, which holds {megabytes:.1f} MB.")
    else:
        path = arguments.out or results.path / "report.html"
        files = path.with_name(f"{path.stem}_files")
        write_report(results, path, files, title, notes)
        print(f"Wrote {path}. Its figures and tables are also in {files}.")
    return 0
