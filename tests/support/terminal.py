"""The real command in a pseudo-terminal."""

import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import termios
import time

_ESCAPE = re.compile(rb"\x1b\[[0-9;?<>=$ ]*[A-Za-z]")


class Terminal:
    def __init__(self, command, cwd, size=(80, 24), **variables):
        self._ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", size[1], size[0], 0, 0))
        environment = {name: value for name, value in os.environ.items() if name not in ("COLUMNS", "LINES")}
        self.written, self._mark, self._since = b"", 0, time.perf_counter()
        self.process = subprocess.Popen(
            command,
            cwd=cwd,
            env=environment | {"TERM": "xterm-256color"} | variables,
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            start_new_session=True,
        )
        os.close(theirs)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._ours)

    def press(self, keys):
        while self._read(0):
            pass
        self._mark, self._since = len(self.written), time.perf_counter()
        os.write(self._ours, keys.encode())
        return self

    def shows(self, text, seconds=60):
        """Wait until that has been drawn, and give the seconds since the last key, or else since the start."""
        while text.encode() not in _ESCAPE.sub(b"", self.written[self._mark :]):
            in_time = time.perf_counter() < self._since + seconds
            assert in_time and (self._read(0.1) or self.process.poll() is None), _ESCAPE.sub(b"", self.written[-9000:])
        return time.perf_counter() - self._since

    def hang_up(self):
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), self._ours)

    def quit(self, key="q"):
        self.press(key)
        while self.process.poll() is None:
            assert time.perf_counter() < self._since + 60, "it never quit"
            self._read(0.05)
        return self.process.returncode

    def _read(self, seconds):
        try:
            data = os.read(self._ours, 1 << 16) if select.select([self._ours], [], [], seconds)[0] else b""
        except OSError:  # the other end has closed
            data = b""
        self.written += data
        return data
