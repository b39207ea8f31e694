"""The user's Python checks are loaded here, from the files that lie beside the graders."""

import os
import posixpath
import sys
import traceback
import warnings
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import cached_property
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from tracekit.checks.values import InvalidValue
from tracekit.core.keys import digest
from tracekit.core.text import did_you_mean
from tracekit.core.transcript import Transcript

if TYPE_CHECKING:
    from tracekit.checks.user_python.imports import ImportScope

UserFunction = Callable[..., Any]  # takes a transcript, and then by name the values of `with`

YAML_SUFFIXES = (".yaml", ".yml")


class UserCode:
    """The files of one version of the graders, from which Python checks are loaded.

    If the files aren't on disk at `root`, they are written to a temporary folder when a check needs them.
    """

    def __init__(self, files: Mapping[str, bytes], root: Path | None, tables: Collection[bytes] = ()) -> None:
        """`tables` has the content of each table of cases."""
        self._files = files
        self._tables = tables
        self._root = root
        self._modules: dict[str, ModuleType] = {}
        self._scopes: dict[str, ImportScope] = {}  # by folder
        self._functions: dict[tuple[str, ...], UserFunction] = {}  # by path, name and keywords

    @cached_property
    def digest(self) -> str:
        """A digest of every file but the grader files and their tables, since a check may import or read any."""
        contents: list[str | bytes] = []
        for path, content in sorted(self._files.items()):
            if not path.endswith(YAML_SUFFIXES) and content not in self._tables:
                contents += [path, without_layout(content) if path.endswith(".py") else content]
        return digest(*contents)

    def function(self, path: str, name: str, keywords: Collection[str] = ()) -> UserFunction:
        """Load a function from one of the files. Raises InvalidValue unless it loads, and takes these keywords."""
        key = (path, name, *keywords)
        if key not in self._functions:  # a check whose `with` holds a reference asks again for each run
            self._functions[key] = self._load_function(path, name, keywords)
        return self._functions[key]

    def _load_function(self, path: str, name: str, keywords: Collection[str]) -> UserFunction:
        python_files = [file for file in self._files if file.endswith(".py")]
        if path not in python_files:
            hint = did_you_mean(path, python_files) or "; a check's file goes beside its grader"
            raise InvalidValue(f"there is no Python file {path!r} among the graders{hint}")
        scope = self._scope(posixpath.dirname(path))
        if path not in self._modules:
            self._modules[path] = self._load(path, scope)
        functions = {key: value for key, value in vars(self._modules[path]).items() if callable(value)}
        if name not in functions:
            raise InvalidValue(f"{path} has no function {name!r}{did_you_mean(name, functions)}")
        function = functions[name]
        if keywords:
            _require_keywords(function, name, keywords)
        # A function that only asserts passes by returning None. In any other, that is a forgotten `return`.
        passes_on_none = self._only_asserts(function, path, name)

        def call_in_scope(run: Transcript, /, **values: Any) -> Any:
            with scope.entered():
                returned = function(run, **values)
            return True if returned is None and passes_on_none else returned

        return call_in_scope

    def _only_asserts(self, function: UserFunction, path: str, name: str) -> bool:
        from tracekit.checks.user_python.missing_return import only_asserts

        # It may have been imported from a neighbour.
        code = getattr(function, "__code__", None)
        if code and code.co_name == getattr(function, "__qualname__", None):
            defining_path = Path(os.path.relpath(code.co_filename, self._folder)).as_posix()
            if defining_path in self._files and code.co_name == name:
                path = defining_path
        return only_asserts(self._files[path], name)

    def _scope(self, folder: str) -> "ImportScope":
        from tracekit.checks.user_python.imports import ImportScope, forget_changed_modules

        if not self._scopes:
            forget_changed_modules()
        if folder not in self._scopes:
            prefix = posixpath.join(folder, "")
            inside = [path.removeprefix(prefix) for path in self._files if path.startswith(prefix)]
            modules = [path.removesuffix(".py").removesuffix("/__init__") for path in inside if path.endswith(".py")]
            neighbours = {module for module in modules if "/" not in module}
            self._scopes[folder] = ImportScope(self._folder, self._folder / folder, neighbours)
        return self._scopes[folder]

    def _load(self, path: str, scope: "ImportScope") -> ModuleType:
        file = self._folder / path
        spec = spec_from_file_location(f"tracekit_graders_{digest(self.digest, path)}", file)
        assert spec is not None
        module = module_from_spec(spec)
        try:
            with scope.entered():
                sys.modules[spec.name] = module
                # Without `optimize`, running under -O would drop the asserts, and pass everything.
                code = compile(self._files[path], file, "exec", optimize=0, dont_inherit=True)
                exec(code, vars(module))
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # such as SystemExit, or what `pytest.importorskip` raises
            raise InvalidValue(f"{path} doesn't load:\n{user_traceback(error)}") from None
        return module

    @cached_property
    def _folder(self) -> Path:
        """A folder that holds these files."""
        # The folder may hold a later version, or on a cluster's worker be missing.
        if self._root is not None and self._is_on_disk_at(self._root):
            return Path(os.path.abspath(self._root))
        return self._write_to_temporary_folder()

    def _is_on_disk_at(self, root: Path) -> bool:
        for path, content in self._files.items():
            file = root / path
            if not path.endswith(YAML_SUFFIXES) and (not file.is_file() or file.read_bytes() != content):
                return False
        return True

    def _write_to_temporary_folder(self) -> Path:
        import shutil
        import tempfile
        from multiprocessing.util import Finalize

        top = Path(tempfile.mkdtemp(prefix="tracekit-graders-")).resolve()
        # Unlike `atexit`, this also runs when a worker process ends.
        Finalize(None, shutil.rmtree, args=(top,), kwargs={"ignore_errors": True}, exitpriority=0)
        if self._root is None or not self._root.is_dir():
            self._write_files(top)
            return top

        # A check may find files from `__file__` that no version holds: large ones, or those around the graders.
        root = Path(os.path.abspath(self._root))
        surroundings = Path(os.path.commonpath([root.parent, Path.cwd()]))
        folder = top / root.relative_to(surroundings)
        self._write_files(folder)
        _link_missing_files(top, surroundings)
        return folder

    def _write_files(self, folder: Path) -> None:
        for path, content in self._files.items():
            file = folder / path
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)


def _require_keywords(function: UserFunction, name: str, keywords: Collection[str]) -> None:
    import inspect

    try:
        signature = inspect.signature(function)
    except ValueError:  # a function that isn't written in Python may have none
        return
    transcript = None
    values = dict.fromkeys(keywords)
    try:
        signature.bind_partial(transcript, **values)  # this names a misspelt keyword, and not the one that it lacks
        signature.bind(transcript, **values)
    except TypeError as error:
        raise InvalidValue(f"`with` doesn't fit {name}{signature}: {error}") from None


def _link_missing_files(copy: Path, original: Path) -> None:
    """Fill a partial copy of a folder with links to whatever else the original holds."""
    with suppress(OSError):
        for entry in original.iterdir():
            counterpart = copy / entry.name
            if counterpart.is_dir():
                _link_missing_files(counterpart, entry)
            elif not counterpart.exists() and entry.name != "__pycache__":
                counterpart.symlink_to(entry)


def without_layout(source: bytes) -> bytes:
    """Spell Python source so that comments and formatting make no difference."""
    import ast

    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
        # A docstring is a comment too, unless the code reads it.
        if b"__doc__" not in source and b"getdoc" not in source:
            for node in ast.walk(tree):
                if isinstance(node, ast.Module | ast.FunctionDef | ast.ClassDef) and ast.get_docstring(node):
                    del node.body[0]
        return ast.dump(tree).encode(errors="backslashreplace")
    except (SyntaxError, ValueError, RecursionError):
        return source


def user_traceback(error: BaseException) -> str:
    """Format an error's traceback without the leading frames, which are those of `tracekit.checks`."""
    package_folder = os.path.dirname(os.path.dirname(__file__)) + os.sep
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename.startswith(package_folder):
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames)).rstrip()
