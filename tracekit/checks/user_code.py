"""The user's Python checks are loaded here, from the files that lie beside the graders."""

import ast
import os
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from tracekit.checks.values import InvalidValue
from tracekit.core.keys import digest
from tracekit.core.text import did_you_mean
from tracekit.core.transcript import Transcript

UserFunction = Callable[[Transcript], Any]

# The names of the user's own modules that loading a check has imported into this process.
_user_module_names: set[str] = set()
# A forked child keeps its parent's copies alive. Their finalizers could flush or delete the parent's files.
_inherited_modules: list[object] = []


class UserCode:
    """The files of one version of the graders, from which Python checks are loaded.

    If the files aren't on disk at `root`, they are written to a temporary folder when a check needs them.
    """

    def __init__(self, files: Mapping[str, bytes], root: Path | None) -> None:
        self._files = files
        self._root = root
        self._modules: dict[str, ModuleType] = {}

    @property
    def digest(self) -> str:
        """A digest of every file but the grader files, since a check may import or read any of them."""
        contents: list[str | bytes] = []
        for path, content in sorted(self._files.items()):
            if not path.endswith((".yaml", ".yml")):
                contents += [path, content]
        return digest(*contents)

    def function(self, path: str, name: str) -> UserFunction:
        """Load a function from one of the files. Raises InvalidValue if it isn't there, or if the file doesn't load."""
        python_files = [file for file in self._files if file.endswith(".py")]
        if path not in python_files:
            raise InvalidValue(f"there is no Python file {path!r} among the graders{did_you_mean(path, python_files)}")
        if path not in self._modules:
            self._modules[path] = self._load(path)
        functions = {key: value for key, value in vars(self._modules[path]).items() if callable(value)}
        if name not in functions:
            raise InvalidValue(f"{path} has no function {name!r}{did_you_mean(name, functions)}")
        function: UserFunction = functions[name]
        # A function that only asserts passes by returning None. In any other, that is a forgotten `return`.
        if _only_asserts(self._files[path], name):
            return _passing_on_none(function)
        return function

    def _load(self, path: str) -> ModuleType:
        file = self._folder() / path
        spec = spec_from_file_location(f"tracekit_graders_{digest(self.digest, path)}", file)
        assert spec is not None
        module = module_from_spec(spec)
        sys.modules[spec.name] = module
        try:
            with _importing_from(file.parent), redirect_stdout(sys.stderr):
                # Without `optimize`, running under -O would drop the asserts, and pass everything.
                code = compile(self._files[path], file, "exec", optimize=0, dont_inherit=True)
                exec(code, vars(module))
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # such as SystemExit, or what `pytest.importorskip` raises
            raise InvalidValue(f"{path} doesn't load:\n{user_traceback(error)}") from None
        return module

    def _folder(self) -> Path:
        """Return a folder that holds these files."""
        # On a cluster's worker, the folder may be missing, or hold another version.
        if self._root is None or not self._is_on_disk_at(self._root):
            self._root = self._write_to_temporary_folder()
        return self._root.absolute()

    def _is_on_disk_at(self, root: Path) -> bool:
        for path, content in self._files.items():
            file = root / path
            if not file.is_file() or file.read_bytes() != content:
                return False
        return True

    def _write_to_temporary_folder(self) -> Path:
        import shutil
        import tempfile
        from multiprocessing.util import Finalize

        folder = Path(tempfile.mkdtemp(prefix="tracekit-graders-"))
        # Unlike `atexit`, this also runs when a worker process ends.
        Finalize(None, shutil.rmtree, args=(folder,), kwargs={"ignore_errors": True}, exitpriority=0)
        for path, content in self._files.items():
            file = folder / path
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
        return folder


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """Let a check import the modules in its folder, and note which of the user's modules it imports.

    Those in the folder are forgotten afterwards, since another version of the graders has its own copies of them.
    """
    already_imported = set(sys.modules)
    dont_write_bytecode = sys.dont_write_bytecode
    sys.path.insert(0, str(folder))
    sys.path_importer_cache.pop(str(folder), None)
    sys.dont_write_bytecode = True
    try:
        yield
    finally:
        sys.dont_write_bytecode = dont_write_bytecode
        sys.path.remove(str(folder))
        for name in sys.modules.keys() - already_imported:
            file = getattr(sys.modules[name], "__file__", None) or ""
            if _is_user_module(name, file):
                _user_module_names.add(name)
            if file.startswith(f"{folder}{os.sep}"):
                del sys.modules[name]


def _is_user_module(name: str, file: str) -> bool:
    """Say whether a module is the user's own Python source. A compiled extension can't safely be imported twice."""
    package = name.partition(".")[0]
    # An editable install of tracekit is outside site-packages too.
    if package == "tracekit" or package in sys.stdlib_module_names:
        return False
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(file.split(os.sep))
    return file.endswith(".py") and not is_installed


def _forget_user_modules() -> None:
    """Make a forked worker import the user's modules afresh when it loads the checks.

    Otherwise all workers would share what those modules opened at import, such as a file and its offset.
    """
    for name in _user_module_names:
        _inherited_modules.append(sys.modules.pop(name, None))
    for name in _user_module_names:
        # If its package stays imported, `from package import module` would still find the old copy there.
        package_name, _, attribute = name.rpartition(".")
        package_attributes = getattr(sys.modules.get(package_name), "__dict__", {})
        if isinstance(package_attributes.get(attribute), ModuleType):
            _inherited_modules.append(package_attributes.pop(attribute))
    _user_module_names.clear()


os.register_at_fork(after_in_child=_forget_user_modules)


def _only_asserts(source: bytes, name: str) -> bool:
    """Say whether a top-level function asserts or raises, and never returns a value."""
    nodes: list[ast.AST] = []
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.FunctionDef) and statement.name == name:
            nodes += ast.walk(statement)
    asserts = any(isinstance(node, ast.Assert | ast.Raise) for node in nodes)
    returns_a_value = any(isinstance(node, ast.Return) and node.value for node in nodes)
    return asserts and not returns_a_value


def _passing_on_none(function: UserFunction) -> UserFunction:
    def wrapper(run: Transcript) -> Any:
        returned = function(run)
        return True if returned is None else returned

    return wrapper


def user_traceback(error: BaseException) -> str:
    """Format an error's traceback without the leading frames, which are this package's own."""
    package_folder = os.path.dirname(__file__) + os.sep
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename.startswith(package_folder):
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames)).rstrip()
