"""The commands that describe stored runs: `report`, `compare`, `timing`, `list` and `show`.

The first three have a folder each, in which `figures.py` computes the result, `output.py` prints it for a person, and
`document.py` makes its JSON. `formats/` writes results as JSON, Markdown, HTML and so on. In every format, recorded
text stays text: it never becomes markup, a formula or a terminal's escape sequence.
"""
