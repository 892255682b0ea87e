"""Where Ray runs: this machine, a running cluster or a Slurm job. Knows nothing of trials."""
