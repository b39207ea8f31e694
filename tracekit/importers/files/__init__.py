"""The code that turns a file's bytes into records, whatever its compression or encoding, within fixed limits.

`inputs.InputFile` is what an importer works with. The other modules are its layers, and readers for zip and YAML.
"""
