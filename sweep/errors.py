"""The error that the command line prints without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """Bad input, or a state of the world that the user can mend. The message names the cause."""


def suggestion(typed: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest of the known names, after a space, or nothing."""
    near = get_close_matches(typed.lower(), list(known), n=1)
    return f" Did you mean {near[0]}?" if near else ""
