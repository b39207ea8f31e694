"""What the user's Python imports. Each folder of checks, in each version of the graders, has its own neighbours."""

import os
import sys
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import NoReturn

from tracekit.checks.user_python.input_files import INPUT_FILES, install_hook
from tracekit.core.verdicts import CRASHED

# The names of the user's modules from outside the graders that a check has imported. All checks share those.
_shared_module_names: set[str] = set()
# Forgotten modules are kept alive. In a forked child, their finalizers could flush or delete the parent's files.
_forgotten_modules: list[object] = []
# The import system belongs to the whole process, and the browser grades on several threads.
_lock = threading.RLock()
_real_exit = os._exit


class ImportScope:
    """The modules and `sys.path` entries of one folder of checks. They are in place only while its code runs."""

    def __init__(self, root: Path, folder: Path, neighbours: Collection[str]) -> None:
        """`root` holds the version of the graders. `neighbours` names the modules and packages in `folder`."""
        self._root = os.path.join(root, "")
        self._neighbours = neighbours
        self._path = [str(folder)]
        self._modules: dict[str, ModuleType] = {}
        install_hook()
        for entry in list(sys.path_importer_cache):
            if os.path.join(entry, "").startswith(self._root):
                sys.path_importer_cache.pop(entry, None)

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Run the user's code in this block. What it prints goes to stderr, so that it can't spoil the output."""
        with _lock:
            outer_path = list(sys.path)
            outer_folder = os.getcwd()
            outer_stdout = sys.stdout
            outer_exit = os._exit
            dont_write_bytecode = sys.dont_write_bytecode
            was_listening = INPUT_FILES.is_listening
            displaced = self._displace_namesakes()
            sys.modules.update(self._modules)
            module_count = len(sys.modules)
            sys.path[:0] = self._path
            entered_path = list(sys.path)
            sys.stdout = sys.stderr
            os._exit = partial(_guarded_exit, os.getpid(), threading.get_ident())
            sys.dont_write_bytecode = True
            INPUT_FILES.is_listening = True
            try:
                yield
            finally:
                INPUT_FILES.is_listening = was_listening
                sys.dont_write_bytecode = dont_write_bytecode
                sys.stdout = outer_stdout
                os._exit = outer_exit
                os.chdir(outer_folder)
                if len(sys.modules) > module_count:
                    self._note_imports(len(sys.modules) - module_count)
                if sys.path != entered_path:
                    self._keep_path_entries(entered_path, outer_path)
                sys.path[:] = outer_path
                for name in self._modules:
                    sys.modules.pop(name, None)
                sys.modules.update(displaced)

    def _displace_namesakes(self) -> dict[str, ModuleType]:
        """Take out the modules that would hide a neighbour, such as the `helpers` of a test suite that is grading."""
        names = [name for name in self._modules if name in sys.modules]
        for neighbour in self._neighbours:
            if neighbour in sys.modules and _is_user_module(neighbour):
                names += [name for name in list(sys.modules) if name.partition(".")[0] == neighbour]
        return {name: sys.modules.pop(name) for name in set(names)}

    def _note_imports(self, count: int) -> None:
        """Sort the newest modules into this scope's own and the shared ones."""
        for name in list(islice(reversed(sys.modules.copy()), count)):
            if not _is_user_module(name):
                continue
            location = _location(name)
            if location.endswith(".py"):
                INPUT_FILES.add([location])
            if location.startswith(self._root):
                self._modules[name] = sys.modules[name]
            else:
                _shared_module_names.add(name)

    def _keep_path_entries(self, entered_path: list[str], outer_path: list[str]) -> None:
        """Keep what the user's code added to `sys.path`. What it appended stays last, and is left for everyone."""
        last_outer = max((sys.path.index(entry) for entry in outer_path if entry in sys.path), default=len(sys.path))
        added = [entry for entry in sys.path if entry not in entered_path]
        for entry in reversed(added):
            is_own = os.path.join(os.path.abspath(entry), "").startswith(self._root)
            if sys.path.index(entry) < last_outer:
                self._path.insert(0, entry)
            elif is_own:
                self._path.append(entry)
            else:
                outer_path.append(entry)


def _guarded_exit(process_id: int, thread_id: int, status: int) -> NoReturn:
    """Stand in for `os._exit`, with which the user's code could end a grading as if all had passed."""
    if os.getpid() != process_id:  # a child that it has forked
        _real_exit(status)
    if threading.get_ident() != thread_id:
        _real_exit(status or CRASHED)
    raise SystemExit(status)


def _location(name: str) -> str:
    """Return a module's file, or a namespace package's folder with a final separator, or else ""."""
    # `getattr` could make a lazy module load itself.
    attributes = getattr(sys.modules.get(name), "__dict__", {})
    file = attributes.get("__file__")
    if isinstance(file, str):
        return os.path.abspath(file)
    try:
        return os.path.join(os.path.abspath(next(iter(attributes["__path__"]))), "")
    except (KeyError, StopIteration, TypeError):
        return ""


def _is_user_module(name: str) -> bool:
    """Say whether a module is the user's own Python source. A compiled extension can't safely be imported twice."""
    package = name.partition(".")[0]
    # An editable install of tracekit is outside site-packages too.
    if package in ("tracekit", "__main__") or package in sys.stdlib_module_names:
        return False
    location = _location(name)
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(location.split(os.sep))
    return location.endswith((".py", os.sep)) and not is_installed


def forget_changed_modules() -> None:
    """Have the shared modules imported afresh if one of them, or a file that they may have read, has changed."""
    with _lock:
        if INPUT_FILES.take_changes():
            _forget_shared_modules()


def _forget_shared_modules() -> None:
    for name in _shared_module_names:
        _forgotten_modules.append(sys.modules.pop(name, None))
    for name in _shared_module_names:
        # If its package stays imported, `from package import module` would still find the old copy there.
        package_name, _, attribute = name.rpartition(".")
        package_attributes = getattr(sys.modules.get(package_name), "__dict__", {})
        if isinstance(package_attributes.get(attribute), ModuleType):
            _forgotten_modules.append(package_attributes.pop(attribute))
    _shared_module_names.clear()


# Otherwise all workers would share what those modules opened at import, such as a file and its offset.
os.register_at_fork(after_in_child=_forget_shared_modules)
