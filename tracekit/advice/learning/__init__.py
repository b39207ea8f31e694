"""Learning checks from runs whose verdicts are known.

A `Lesson` is some passing and failing runs. A check *separates* them if every passing run passes it, and it *catches*
a failing run by failing it. A value is *incidental* if another right run might well have another.

`values` leaves out what is incidental. `calls` and `mentions` make candidate checks, and `separating` ranks them.
For `init --from-passing`, `tool_roles` learns from all scenarios which tools decide verdicts, `choice` chooses one
scenario's checks, `grader_text` writes them, and `graders` does all that for a project.
"""
