"""`tracekit fix`: finding the wrong assertion, and writing its correction.

`evidence` says which runs ought to pass or fail. `edits` turns a check and a run into *candidates*: other versions of
the check. `search` tries those on the runs. `grader_file` makes the best into a *patch*, which is a few *splices* in a
file's text. `proof` grades the history under the patched text, and a patch that survives is a *proposal*.
"""
