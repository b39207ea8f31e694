"""A program that imports tracekit once, and then forks for each command that `warm.py` asks for."""

import atexit
import gc
import json
import os
import pkgutil
import runpy
import socket
import sys
from importlib import import_module

import tracekit

NOT_PRELOADED = ("tracekit.__main__", "tracekit.pytest_plugin", "tracekit.tui")
# tracekit imports these inside functions.
LATE_IMPORTS = ("concurrent.futures.process", "filelock", "genai_prices.data", "jsonschema", "pathspec", "regex")


def preload(package):
    for found in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        if found.name not in NOT_PRELOADED:
            module = import_module(found.name)
            if found.ispkg:
                preload(module)


def serve(connection):
    """Fork for each request, and reply with the fork's id and then its exit status. Only a fork returns."""
    with connection, connection.makefile("rw") as stream:
        print("ready", file=stream, flush=True)
        while True:
            _, pipes, _, _ = socket.recv_fds(connection, 1, 2)
            if not pipes:  # the tests are over
                sys.exit()
            request = json.loads(stream.readline())
            pid = os.fork()
            if pid == 0:
                return request, pipes
            for pipe in pipes:
                os.close(pipe)
            print(pid, file=stream, flush=True)
            _, status = os.waitpid(pid, 0)
            print(os.waitstatus_to_exitcode(status), file=stream, flush=True)


def run_command(request, pipes):
    """Do what `python -m tracekit` does, and return its exit status."""
    for pipe, stream in zip(pipes, [sys.stdout, sys.stderr], strict=True):
        os.dup2(pipe, stream.fileno())
        os.close(pipe)
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["env"])
    sys.path.insert(0, os.getcwd())
    sys.argv[1:] = request["arguments"]
    try:
        runpy.run_module("tracekit", run_name="__main__", alter_sys=True)
    except SystemExit as leaving:
        return leaving.code or 0
    return 0


def exit_at_once(status):
    """Exit without freeing every object, which would copy every page of memory and take longer than the command."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


def main():
    status = None

    # It is registered first, so it runs last: after the threads have ended and all other exit functions have run.
    @atexit.register
    def finish():
        if isinstance(status, int):
            exit_at_once(status)

    gc.disable()
    preload(tracekit)
    for name in LATE_IMPORTS:
        import_module(name)
    # A fork's collector would otherwise touch, and so copy, every page of memory.
    gc.freeze()
    gc.enable()
    request, pipes = serve(socket.socket(fileno=int(sys.argv[1])))
    status = run_command(request, pipes)
    sys.exit(status)


if __name__ == "__main__":
    main()
