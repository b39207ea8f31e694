"""The part of a call pattern that says what a call did: `runs`, `reads` and `edits`.

`commands.py` compares commands, `paths.py` compares paths with the globs of `globs.py`, and `pattern.py` puts them
together. Each answers True, False, or None where the run doesn't show enough.
"""
