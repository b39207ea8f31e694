"""Redaction, which keeps credentials off the disk.

`secrets` is the way in, and remembers what to look for. `credentials` recognises one by its name or its shape.
`spans` and `deltas` take secrets out, and leave JSON and streams as readable as they were.
"""
