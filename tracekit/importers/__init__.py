"""Reading runs that were made without tracekit. `files` finds a file's records, and a module of `formats` reads them.

The store keeps each run's own record from the source, so a better importer reads old imports again.
"""
