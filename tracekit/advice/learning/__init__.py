"""Learning checks from runs whose verdicts are known.

A check *separates* if every passing run holds it and some failing run does not. `separating` finds such checks.
"""
