"""Checking and changing a store: `label`, `tag`, `copy`, `verify`, `prune`, `scrub`, `checkout` and re-verifying."""
