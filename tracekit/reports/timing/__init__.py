"""The `timing` command: time budgets, drift, critical paths and phases."""
