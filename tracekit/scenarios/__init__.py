"""`tracekit run`: recording the scenarios whose graders have a stimulus: a `script`, a `command` or a `function`.

`plan` chooses the scenarios and their order, and `running` records their trials. `script` plays the user and the tools
of a scripted one, `functions` calls the user's Python, and `spending_cap` enforces --max-cost.
"""
