"""From a config to a plan, to tasks, to the Parquet store; and the command line."""
