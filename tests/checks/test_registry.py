"""The table of built-in checks."""

import pkgutil
import subprocess
from importlib import import_module

from tracekit.checks import families
from tracekit.checks.families import CHECKS
from tracekit.checks.kind import Kind


def test_every_check_that_a_family_defines_is_in_the_table_under_its_own_name():
    defined = {}
    for module in pkgutil.iter_modules(families.__path__):
        family = import_module(f"{families.__name__}.{module.name}")
        defined |= {name: value for name, value in vars(family).items() if isinstance(value, Kind)}
    listed = {name: CHECKS[name] for name in CHECKS.built_in_names}
    assert {name: listed.get(name) for name in defined} == defined
    assert all(kind in defined.values() for kind in listed.values())


def test_installed_packages_are_listed_only_for_a_name_that_is_not_built_in(tk):
    command = tk.script("""
        import importlib.metadata
        from tracekit.core.errors import FileError
        from tracekit.grading.graders import load_graders
        from tracekit.grading.sources import Sources

        importlib.metadata.entry_points = lambda group: print("listed", group) or []
        load_graders(Sources({"a.yaml": b"{scenario: s, checks: {any: [tool_args: a, replies: true], turn: 1}}"}, ""))
        print("loaded")
        try:
            load_graders(Sources({"a.yaml": b"{scenario: s, checks: {other: true}}"}, ""))
        except FileError:
            print("refused")
    """)
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert printed.splitlines() == ["loaded", "listed tracekit.checks", "refused"]
