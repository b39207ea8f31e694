"""Checking and changing what a store holds: the commands `label`, `copy`, `verify`, `prune` and `scrub`."""
