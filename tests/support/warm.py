"""Running the real command in a fork of a process that has already imported it, which is `forker.py`.

Imports are most of what a short command costs. Each fork has its own arguments, folder, environment and pipes, and runs
`tracekit.__main__`. It differs from a new process in that the modules are loaded, the hash seed is that of the other
forks, its parent is not the test, and no object is freed when it exits. Mark a test `cold` if any of that matters.
"""

import json
import os
import selectors
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

# Python and the C library read these only once, so a fork can't be given other values.
_READ_AT_START = ("PYTHON", "LANG", "LC_", "TZ")


class WarmProcess:
    """The tests' end of the connection to the forker, which starts when it is first needed."""

    def __init__(self):
        self._environment = dict(os.environ)
        self._lock = threading.Lock()
        self._process = None

    def can_run(self, environment):
        """Say whether a fork can have this environment. A second thread starts a process of its own too."""
        return _start_variables(environment) == _start_variables(self._environment) and not self._lock.locked()

    def run(self, arguments, *, cwd, env, timeout):
        """Run `tracekit` as `subprocess.run` would, with its output captured as text."""
        with self._lock:
            if self._process is None:
                self._start()
            stdout, their_stdout = os.pipe()
            stderr, their_stderr = os.pipe()
            socket.send_fds(self._socket, [b"."], [their_stdout, their_stderr])
            os.close(their_stdout)
            os.close(their_stderr)
            request = {"arguments": arguments, "cwd": str(cwd), "env": env}
            self._socket.sendall(json.dumps(request).encode() + b"\n")
            pid = int(self._replies.readline())
            try:
                printed, told = _read_to_end([stdout, stderr], timeout)
            except BaseException:
                os.kill(pid, signal.SIGKILL)
                raise
            finally:
                os.close(stdout)
                os.close(stderr)
                status = int(self._replies.readline())
        return subprocess.CompletedProcess(arguments, status, printed, told)

    def close(self):
        if self._process:
            self._replies.close()
            self._socket.close()
            self._process.communicate()

    def _start(self):
        self._socket, theirs = socket.socketpair()
        self._replies = self._socket.makefile()
        with theirs:
            # Python sets its streams up for the kind of file that they are, so these must be pipes, as a fork's are.
            self._process = subprocess.Popen(
                [sys.executable, "-P", Path(__file__).with_name("forker.py"), str(theirs.fileno())],
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                text=True,
            )
        assert self._replies.readline() == "ready\n", self._process.communicate()[1]


def _start_variables(environment):
    return {name: value for name, value in environment.items() if name.startswith(_READ_AT_START)}


def _read_to_end(pipes, seconds):
    """Return each pipe's text, with its line ends read as `subprocess` reads them."""
    deadline = time.monotonic() + seconds
    received = {pipe: bytearray() for pipe in pipes}
    with selectors.DefaultSelector() as selector:
        for pipe in pipes:
            selector.register(pipe, selectors.EVENT_READ)
        while selector.get_map():
            assert time.monotonic() < deadline, f"the command never ended: {list(received.values())}"
            for ready, _ in selector.select(deadline - time.monotonic()):
                data = os.read(ready.fd, 1 << 16)
                received[ready.fd] += data
                if not data:
                    selector.unregister(ready.fd)
    return [data.decode().replace("\r\n", "\n").replace("\r", "\n") for data in received.values()]
