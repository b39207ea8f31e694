"""This package knows what programs do with their arguments: which run others, and which read or edit files."""
