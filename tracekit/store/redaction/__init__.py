"""Keeping credentials off the disk.

`secrets` knows what to look for, with `key_shapes` and `credentials`. `spans` and `deltas` take it out, and leave
JSON and streams as readable as they were.
"""
