"""`tracekit run`: recording the scenarios whose graders have a stimulus, which is a `script` or a `command`.

`plan` chooses the scenarios and their order, and `running` records their trials. `script` plays the user and the tools
of a scripted one, and `spending_cap` enforces --max-cost.
"""
