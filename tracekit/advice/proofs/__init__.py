"""Proving that a check can fail, by altering a stored run in memory until it does.

An *alteration* is a run with one change, such as an added call. `candidates` makes them from what a check's argument
names, with values from `examples`, calls that `toolbox` allows, and the changes in `edits`. They are made without
regard to which verdict they will get, so the same ones serve under `not`. `search` lets the check's own test decide.
"""
