"""This package describes calls, results and messages as what they are: a command, a diff, code or a harness's text.

`show`, the browser and the HTML report all draw from these descriptions, which know nothing of drawing.
"""
