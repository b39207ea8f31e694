"""`tracekit replay`: answering a program from stored exchanges.

`plan` chooses the runs to replay. `canonical` says when two requests are the same, once `masks` are applied, and
`redacted` when they are so but for a secret. `lookup` finds each request's run, `stored` its response in that run, and
`responder` sends it. For a miss, `differences` makes the diff and `suggestions` the masks that would hide it.
`history` passes over the messages that a request repeats. `replaying` puts these behind a proxy.

Coding agents need more. `local_names` pairs the paths and ids of the stored run with those of the replay, and
`rewriting` puts the new ones in a response. `notifications` and `order` deal with agents that work in the background.
"""
