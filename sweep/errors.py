"""The error that the command line prints without a traceback."""


class UserError(Exception):
    """Bad input, or a state of the world that the user can mend. The message names the cause."""
