"""This package turns a script's text into the tree of `nodes`.

tree-sitter-bash parses the statements, but it is given each word as a plain name, since its own reading of words is
made for highlighting and goes wrong without an error. It splits `$a/b/$c.py` in two, joins a line that begins with
a backslash to the line before, and can't read `<<EOF 2>&1 | tail`. So `words` reads the words, `tokens` makes the
skeleton that is left, and `grammar` has that parsed.
"""
