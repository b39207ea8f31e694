"""The language of checks. The checks themselves are in `families`, which also says how to add one.

A *kind* of check, such as `calls_tool`, is a function of a transcript and an argument (`kind.py`). Its *shape* reads
that argument from YAML (`shapes.py`). `compiler.py` makes a `Check` from one item of a grader file, and adds what all
kinds have in common: scopes, references to the run, and the handling of incomplete runs.
"""
