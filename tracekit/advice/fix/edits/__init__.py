"""The edits that `fix` tries. Each is made from a check and a run. All are tried later, so a bad one does no harm.

`repairs` has those that let a run pass, with a module for each sort of argument: `calls`, `values`, `texts` and
`bounds`. `narrowings` has those that make a check stricter.
"""
