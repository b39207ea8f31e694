"""Readers for the files of other tools, which hold runs that were made without tracekit.

`files` turns a file's bytes into records. Each module of `formats` splits those into runs, and reads a run's record
into a `Log` of messages. `importer` defines what such a module provides, and `packages` adapts third-party importers.
To add a format, write its module, list it in `formats/__init__.py`, and give it a row in `docs/importing.md`.

The store keeps each run's original record, and the index reads it again with these importers whenever it is rebuilt,
so a better importer repairs old imports. That is why this package is in the base of the layers, below the index. The
work of the `import` command itself (finding files, skipping duplicates, writing) is in `tracekit.importing`.
"""
