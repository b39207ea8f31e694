"""A store with its graders and settings: the one way to select runs, and the one way to grade them.

Every command starts from a `Project`, and chooses runs with a `Selection`. `judging` asks the judge its open questions
through `judge_client`, and `watching` notices when the runs or the graders change.
"""
