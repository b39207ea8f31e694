"""`tracekit record`: running a command behind the proxy, and storing what passes through it.

The folder is not named `recording`, since importing it would then hide the public function `tracekit.recording`.
"""
