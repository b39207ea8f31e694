"""Slips: likely mistakes in a check that loads, such as a misspelt tool or a list without its brackets.

`suspects` lists the places in a check that could hold one. Each *suspect* offers a `Correction` on the runs that bear
it out. `meaning` evaluates the check as written and as corrected, and makes it `unknown` where the two disagree.
The other modules each know the slips of one sort of value.
"""
