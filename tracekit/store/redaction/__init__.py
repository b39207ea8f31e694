"""Redaction, which keeps credentials off the disk.

`secrets` is the way in, and remembers what to look for. `credentials`, `private_keys` and `user_patterns` each find one
sort of secret, in text as it reads (`escapes`, `nested`). `structure` and `deltas` then fit the `edits` to a body, so
that JSON and streams stay as readable as they were.
"""
