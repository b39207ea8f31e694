"""The baseline of `--against`: the project as it is at a git ref or in another folder, graded in a process of its own.

`evaluation` finds it and starts that process, `checkout` writes a commit's files to the cache, `process` is what the
process runs, and `isolation` keeps today's files and modules out of it.
"""
