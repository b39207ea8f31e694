"""Workspaces: the folders that coding agents work in.

A trial runs in a *copy* of an *original*. `files` says which of a folder's files count, `copies` makes a copy, and
`diffs` finds how it has changed. `rebuilding` applies a stored diff to a new copy, and `lines` compares the two
versions of a text file. A *verifier* is a command that tests a copy, and `verifiers` tells when one has been edited.
"""
