"""`tracekit record`: running a command behind the proxy, and storing what passes through it.

A *launch* is one execution of the recorded command. The `launcher` opens the `proxy` and runs launches behind it, for
`record`, `replay`, `run` and the Python blocks alike. The relay keeps a `capture` of each exchange, and the `recorder`
files it under its run.

The folder is not named `recording`, since importing it would then hide the public function `tracekit.recording`.
"""
