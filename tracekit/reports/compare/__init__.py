"""The `compare` command: whether one set of runs really differs from another."""
