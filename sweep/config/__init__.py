"""From YAML files and overrides to a resolved config, in which nothing is left to look up."""
