"""Paths as users type them."""

import os
from pathlib import Path


def user_path(path: str | os.PathLike[str]) -> Path:
    """With `~` expanded. Unlike `Path.expanduser`, it takes `~$notes.csv` as a name and does not raise."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
