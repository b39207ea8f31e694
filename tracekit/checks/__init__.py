"""The language of checks. The checks themselves are in `families`.

A check's *kind* is a function of a transcript and an argument, and its *shape* reads that argument from
YAML. `compiler` adds all that kinds have in common: scopes, references to the run, and incomplete runs.
"""
