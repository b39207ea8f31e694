"""Loading the Python files that lie beside the graders."""

import ast
import atexit
import os
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from tracekit.checks.values import Invalid
from tracekit.core.keys import digest
from tracekit.core.text import did_you_mean
from tracekit.core.transcript import Transcript


class UserCode:
    """The files of one version of the graders. Unless they are at `root`, they are written out when needed."""

    def __init__(self, files: Mapping[str, bytes], root: Path | None) -> None:
        self._files, self._root = files, root
        self._modules: dict[str, ModuleType] = {}

    @property
    def digest(self) -> str:
        """Any file but a grader may be imported or read by a check."""
        others = sorted(item for item in self._files.items() if not item[0].endswith((".yaml", ".yml")))
        return digest(*(part for item in others for part in item))

    def function(self, path: str, name: str) -> Callable[[Transcript], Any]:
        if path not in self._files or not path.endswith(".py"):
            near = did_you_mean(path, [one for one in self._files if one.endswith(".py")])
            raise Invalid(f"there is no Python file {path!r} among the graders{near}")
        if path not in self._modules:
            self._modules[path] = self._load(path)
        defined = {key: value for key, value in vars(self._modules[path]).items() if callable(value)}
        if name not in defined:
            raise Invalid(f"{path} has no function {name!r}{did_you_mean(name, defined)}")
        function: Callable[[Transcript], Any] = defined[name]
        if _only_asserts(self._files[path], name):
            return lambda run: True if (result := function(run)) is None else result
        return function

    def _load(self, path: str) -> ModuleType:
        file = self._folder() / path
        spec = spec_from_file_location(f"tracekit_graders_{digest(self.digest, path)}", file)
        assert spec is not None
        module = sys.modules[spec.name] = module_from_spec(spec)
        try:
            with _importing_from(file.parent), redirect_stdout(sys.stderr):
                # Without `optimize`, running under -O would drop the asserts, and pass everything.
                exec(compile(self._files[path], file, "exec", optimize=0, dont_inherit=True), vars(module))
        except (Exception, SystemExit) as error:
            raise Invalid(f"{path} doesn't load:\n{user_traceback(error)}") from None
        return module

    def _folder(self) -> Path:
        if self._root is None or not self._is_at(self._root):
            import shutil
            import tempfile

            self._root = Path(tempfile.mkdtemp(prefix="tracekit-graders-"))
            atexit.register(shutil.rmtree, self._root, ignore_errors=True)
            for path, content in self._files.items():
                (self._root / path).parent.mkdir(parents=True, exist_ok=True)
                (self._root / path).write_bytes(content)
        return self._root.absolute()

    def _is_at(self, root: Path) -> bool:
        """On a cluster's worker, that folder may be missing, or hold another version."""
        return all((root / path).is_file() and (root / path).read_bytes() == data for path, data in self._files.items())


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """Let a check import its neighbours, then forget them: the earlier graders have neighbours of their own."""
    before, wrote_bytecode = set(sys.modules), sys.dont_write_bytecode
    sys.path.insert(0, str(folder))
    sys.path_importer_cache.pop(str(folder), None)
    sys.dont_write_bytecode = True
    try:
        yield
    finally:
        sys.dont_write_bytecode = wrote_bytecode
        sys.path.remove(str(folder))
        for name in sys.modules.keys() - before:
            if (getattr(sys.modules[name], "__file__", None) or "").startswith(f"{folder}{os.sep}"):
                del sys.modules[name]


def _only_asserts(source: bytes, name: str) -> bool:
    """Such a function passes by returning nothing. For any other, that is a forgotten `return`."""
    definitions = (node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef) and node.name == name)
    nodes = [node for definition in definitions for node in ast.walk(definition)]
    returns_a_value = any(isinstance(node, ast.Return) and node.value for node in nodes)
    return not returns_a_value and any(isinstance(node, ast.Assert | ast.Raise) for node in nodes)


def user_traceback(error: BaseException) -> str:
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename.startswith(os.path.dirname(__file__) + os.sep):
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames)).rstrip()
