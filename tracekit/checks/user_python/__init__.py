"""Running the user's Python checks. The check itself is in `families/python.py`.

`loading` finds a function, with the `imports` of its folder, and `input_files` notes what it reads. The function is
given one of the `copies` of a transcript, and `outcomes` reads what it returns. `missing_return` tells a function that
only asserts from one that forgot its `return`.
"""
