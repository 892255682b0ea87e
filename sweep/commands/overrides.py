"""The arguments that `sweep` and `plan` share."""

import argparse

from broodswarm.sweep.config.overrides import split_overrides
from broodswarm.sweep.config.resolve import resolve
from broodswarm.sweep.config.resolved import Config
from broodswarm.sweep.console import say
from broodswarm.sweep.paths import user_path

EXAMPLES = """overrides:
  experiment=paper|pulse|tracker|dry_run|series   out=DIR   seed=0   trials=50
  algorithms=[ga,pso,bs]   networks=[5x1,3x3]   population=50   generations=2000 or evaluations=100000
  cluster=auto|local|ray|slurm|none   workers=8
  bs.breeding_ratio=0.2,0.5 or 'range(0.1,1,0.1)': several values make any parameter an axis

`broodswarm plan --keys` lists every key of an experiment, with its values."""


def add_overrides(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    parser.add_argument(
        "--config-dir",
        type=user_path,
        metavar="DIR",
        help="your own experiment/, algorithm/, problem/ and cluster/ YAML files, and your modules",
    )


def config_from(arguments: argparse.Namespace) -> Config:
    return resolve(split_overrides(arguments.overrides), arguments.config_dir, say)
