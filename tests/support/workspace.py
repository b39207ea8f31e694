"""A scratch project, driven through the real command."""

import gc
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import textwrap
import time
from contextlib import contextmanager
from itertools import count
from types import SimpleNamespace

import zstandard

from tests.support.environment import ROOT
from tracekit.core.verdicts import CRASHED
from tracekit.importing.files import import_files
from tracekit.project.project import Project
from tracekit.project.selection import Selection
from tracekit.store.frames import Frames

TRACEKIT = [sys.executable, "-m", "tracekit"]


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


class Workspace:
    def __init__(self, path, warm=None):
        self.path = path
        self.warm = warm
        self._files = count()

    def __call__(self, *arguments, status=None, env=None, **options):
        """Run `tracekit` with these arguments. It must exit with `status`, if one is given, and never crash."""
        words = [str(argument) for argument in arguments]
        environment = os.environ | (env or {})
        setting = {"cwd": self.path, "env": environment, "timeout": 120}
        if self.warm and self.warm.can_run(environment) and not options:
            done = self.warm.run(words, **setting)
        else:
            done = subprocess.run([*TRACEKIT, *words], capture_output=True, text=True, **setting, **options)
        assert done.returncode != CRASHED or status == CRASHED, done.stderr
        assert status in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    def start(self, *arguments, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([*TRACEKIT, *map(str, arguments)], cwd=self.path, text=True, **pipes | options)

    def json(self, *arguments, status=None):
        return json.loads(self(*arguments, "--format", "json", status=status).stdout)

    def write(self, name, text):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).lstrip("\n").encode())
        return path

    def grader(self, text, name="main.yaml"):
        return self.write(f"graders/{name}", text)

    def script(self, source):
        """The command that runs this Python."""
        return [sys.executable, self.write(f"script{next(self._files)}.py", source)]

    def sabotage(self, module, function, error):
        """Return a PYTHONPATH under which one of tracekit's functions raises `error`, as a bug in it would."""
        source = f"import {module}\ndef broken(*_, **__):\n    raise {error}\n{module}.{function} = broken\n"
        return os.pathsep.join([str(self.write("sabotage/sitecustomize.py", source).parent), str(ROOT)])

    def copy_shipped(self):
        for name in ("traces", "graders", "examples"):
            shutil.copytree(ROOT / name, self.path / name, ignore=shutil.ignore_patterns(".cache"))

    def git(self, *arguments):
        identity = ["-c", "user.name=tracekit", "-c", "user.email=tests@example.com"]
        return subprocess.run(
            ["git", *identity, *arguments], cwd=self.path, check=True, capture_output=True, text=True
        ).stdout

    @property
    def project(self):
        return Project(self.path / "traces", self.path / "graders" if (self.path / "graders").exists() else None)

    def grade(self, against=None, **selection):
        """What `tracekit grade` works out, in this process."""
        project = self.project
        return project.grade(Selection(**selection), project.evaluator(flips=True, against=against), afresh=True)

    def results(self, runs):
        return self.project.grade().results_of(runs)

    def add(self, *runs, name=None):
        """Import runs in the chat format, and give them as the store has them."""
        path = self.write(f"runs{next(self._files)}.jsonl", "\n".join(map(json.dumps, runs)))
        recording = import_files(self.project, [path], name=name).recording
        return [run for run in self.project.catalog.runs if run.recording == recording]

    def transcripts(self):
        catalog = self.project.catalog
        return list(catalog.transcripts(catalog.runs))

    def exchanges(self):
        catalog = self.project.catalog
        return [one for transcript in catalog.transcripts(catalog.runs) for one in catalog.exchanges(transcript)]

    def rows(self, query):
        return list(self.project.database().query(query).rows)

    def stored_files(self):
        """Every file in the store and its cache."""
        gc.collect()  # or a reader that is gone may give up its lease while the files are being read
        return [path for path in (self.path / "traces").rglob("*") if path.is_file()]

    def stored_bytes(self):
        """Everything in the store and its cache, as it is and decompressed."""
        found = []
        for path in self.stored_files():
            found += [str(path).encode(), data := path.read_bytes()]
            if path.suffix == ".trace":
                found += Frames(data, path.name)
            elif data.startswith(zstandard.FRAME_HEADER):
                found.append(zstandard.decompress(data))
        return b"\n".join(found)

    @contextmanager
    def standing(self, *arguments, **options):
        """A recorder with no command. Its `stderr` is there once the block has ended."""
        process = self.start("record", *arguments, **options)
        try:
            wait_until(lambda: process.stderr.readline().startswith("Recording") or process.poll() is not None)
            assert process.poll() is None, process.stderr.read()
            exports = shlex.split(os.read(process.stdout.fileno(), 1 << 16).decode())
            variables = dict(word.split("=", 1) for word in exports if word != "export")
            proxy = SimpleNamespace(url=variables["TRACEKIT_URL"], variables=variables, process=process)
            yield proxy
            process.send_signal(signal.SIGINT)
            proxy.stderr = process.communicate(timeout=60)[1]
            assert process.returncode != CRASHED and "Traceback" not in proxy.stderr, proxy.stderr
        finally:
            process.kill()
            process.wait()
