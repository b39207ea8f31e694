"""`tracekit replay`: answering a program from stored exchanges.

`plan` chooses the runs to replay. `matching` says when two requests are the same, and how they differ if not. `lookup`
finds the stored response to each request, and `responder` sends it. `replaying` puts these behind a proxy.
"""
