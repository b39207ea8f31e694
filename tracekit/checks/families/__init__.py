"""The registry of checks. Each family is a module here with its `KINDS`."""

from importlib import import_module

from tracekit.checks.families.python import packaged_kinds
from tracekit.checks.kind import Kind

_MODULES = (
    "tools",
    "order",
    "reply",
    "prompt",
    "budget",
    "facts",
    "judge",
    "python",
)
KINDS: dict[str, Kind] = {
    name: kind for module in _MODULES for name, kind in import_module(f"{__name__}.{module}").KINDS.items()
}


def kind_named(name: str) -> Kind | None:
    if name in KINDS:
        return KINDS[name]
    # Listing the installed packages is slow, so it waits for a name that isn't built in.
    load = packaged_kinds().get(name)
    return load() if load else None
