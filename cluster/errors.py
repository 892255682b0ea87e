class ClusterError(Exception):
    """A cluster that cannot be used, with a message meant for the user."""
