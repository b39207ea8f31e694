"""Tables of cases: one grader and one table make a scenario for each row.

`table` reads the rows, `slots` finds the places in a grader that cells fill, and `cases` joins the two. A grader is
compiled once, however many rows it has: to its checks, a slot is a reference that each run resolves from its own row.
"""
