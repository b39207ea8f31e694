"""`fork -- CMD`: the agent runs for real, and its first rounds are answered from the parent.

`inheritance` chooses the exchanges that a fork keeps. `histories` compares requests without their prompts, and
`openings` tells an edited first message from another task. `following` uses those to tell whether a request is answered
from the parent, goes live, or has left the parent's path.
`edits` applies `--model` and `--replace` to the live requests, and `reasoning` takes out what another model can't be
sent. `handler` puts these behind the proxy, and `launching` runs the command.
"""
