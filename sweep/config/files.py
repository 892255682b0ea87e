"""Hydra's config groups: ours in `conf/`, and the user's in `--config-dir`."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from hydra import compose, initialize_config_dir
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from broodswarm import conf
from broodswarm.sweep.errors import UserError, suggestion

OURS = Path(conf.__file__).parent


@dataclass
class Groups:
    experiment: Any = None
    problem: Any = None
    algorithm: Any = None
    cluster: Any = None


ConfigStore.instance().store(name="broodswarm_groups", node=Groups)


class ConfigFiles:
    def __init__(self, config_dir: Path | None) -> None:
        if config_dir and not config_dir.is_dir():
            raise UserError(f"--config-dir {config_dir} is not a folder")
        self.config_dir = config_dir and config_dir.absolute()

    def names(self, group: str) -> list[str]:
        folders = filter(None, (OURS, self.config_dir))
        return sorted({file.stem for folder in folders for file in (folder / group).glob("[!.]*.yaml")})

    def read(self, group: str, name: str) -> dict[str, Any]:
        """One option of a group, composed with its `defaults`. The user's file hides ours of that name."""
        if name not in (names := self.names(group)):
            raise UserError(
                f"{group} must be one of {', '.join(names)}, not {name!r}.{suggestion(name, names)} "
                f"Your own goes in DIR/{group}/NAME.yaml, with --config-dir DIR."
            )
        overrides = [f"+{group}='{name}'", f"hydra.searchpath=[pkg://{conf.__name__}]"]
        # The caller may be a Hydra application itself, and Hydra allows only one at a time.
        callers, GlobalHydra.instance().hydra = GlobalHydra.instance().hydra, None
        try:
            with (
                initialize_config_dir(str(self.config_dir or OURS), version_base="1.3"),
                warnings.catch_warnings(),
            ):
                warnings.filterwarnings("ignore", ".*Defaults list is missing `_self_`")
                node = compose("broodswarm_groups", overrides)[group]
            # In a cluster's set-up lines, ${...} is the shell's.
            content = OmegaConf.to_container(node, resolve=group != "cluster") if node else {}
        except (HydraException, OmegaConfBaseException, yaml.YAMLError, OSError, ValueError) as error:
            raise UserError(f"cannot read {group}/{name}.yaml: {error.__cause__ or error}") from error
        finally:
            GlobalHydra.instance().hydra = callers
        return mapping(content, f"{group}/{name}.yaml")


def mapping(content: Any, what: str) -> dict[str, Any]:
    if not isinstance(content, dict):
        raise UserError(f"{what} must hold `key: value` lines, not {content!r}")
    return {str(key): value for key, value in content.items()}


def flatten(content: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """`bs: {elites: 1}` is `bs.elites: 1`."""
    flat = {}
    for key, value in content.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return flat
