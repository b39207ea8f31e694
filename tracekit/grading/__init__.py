"""Grading: from grader files to verdicts, flips and an exit status.

`sources` reads one version of the files, and `graders` loads it. The `evaluator` applies the graders to a run, which
gives the types in `results`. The `cache` does that for whole shards, and `grading` adds the results up.
"""
