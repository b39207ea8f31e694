"""A table of things that graders, settings and commands refer to by name: checks, importers and text protocols."""

from collections.abc import Callable, Mapping
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from tracekit.core.errors import TracekitError
from tracekit.core.text import did_you_mean

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

Item = TypeVar("Item")


class Registry(Generic[Item]):
    """The built-in items of one sort, and those that installed packages add through entry points.

    Both are given as `module:attribute`, and are loaded when they are first asked for. A package can't replace a
    built-in item.
    """

    def __init__(
        self, *, noun: str, built_in: Mapping[str, str], entry_point_group: str, adapt: Callable[[str, Any], Item]
    ) -> None:
        """`adapt` makes an item from an entry point's name and object, so that packages need no internal types."""
        self._noun = noun
        self._built_in = built_in
        self._entry_point_group = entry_point_group
        self._adapt = adapt
        self._loaded: dict[str, Item] = {}

    @property
    def built_in_names(self) -> list[str]:
        return list(self._built_in)

    @property
    def packaged_names(self) -> list[str]:
        """The names that installed packages add. Listing the packages is slow, so try the built-in names first."""
        return sorted(self._entry_points)

    def __contains__(self, name: str) -> bool:
        return name in self._built_in or name in self._entry_points

    def __getitem__(self, name: str) -> Item:
        """Load an item. Raises TracekitError if there is none of that name, or if its package is broken."""
        if name not in self._loaded:
            self._loaded[name] = self._load(name)
        return self._loaded[name]

    @cached_property
    def _entry_points(self) -> "dict[str, EntryPoint]":
        from importlib.metadata import entry_points

        found = entry_points(group=self._entry_point_group)
        return {entry.name: entry for entry in found if entry.name not in self._built_in}

    def _load(self, name: str) -> Item:
        if name in self._built_in:
            module, _, attribute = self._built_in[name].partition(":")
            item: Item = getattr(import_module(module), attribute)
            return item
        if name not in self._entry_points:
            known = [*self.built_in_names, *self.packaged_names]
            raise TracekitError(f"unknown {self._noun} {name!r}{did_you_mean(name, known)}")
        entry = self._entry_points[name]
        try:
            return self._adapt(name, entry.load())
        except Exception as error:  # a package's code can raise anything
            raise TracekitError(f"the {self._noun} {name!r} doesn't load from {entry.value}: {error}") from None
