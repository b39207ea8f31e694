"""Key bindings that several screens share, and helpers for declaring and listing bindings."""

import asyncio
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from textual.app import App
from textual.binding import Binding, BindingType
from textual.dom import DOMNode
from textual.message_pump import MessagePump
from textual.screen import Screen

# Each screen lists these itself, since inherited bindings would come first in its footer.
EDIT = Binding("e", "edit", "Edit", tooltip="Edit the failed check in $EDITOR, then re-grade")
TAG = Binding("number_sign", "tag", "Tag", tooltip="Tag the run, or the group under the cursor, with a note")
RAW = Binding("r", "toggle_raw_text", "Switch between rendered and raw text", show=False)
FIX = Binding("x", "fix", "Fix", tooltip="Show the fixes that the runs support, with their flips")
COMPARE = Binding("d", "compare", "Diff", tooltip="Compare the run with another trial, or the marked run")


def with_priority(*bindings: Binding) -> list[BindingType]:
    """Make these priority bindings, which Textual acts on before it reads the next key.

    Otherwise `/text`, typed quickly or over a slow link, would reach the list rather than the search.
    """
    return [replace(binding, priority=True) for binding in bindings]


async def wait_for_earlier_keys(widget: MessagePump) -> None:
    """Wait until a widget has handled the keys that were sent to it. A priority binding runs ahead of them."""
    handled = asyncio.Event()
    widget.call_later(handled.set)
    await handled.wait()


def described_bindings(screen: Screen[object]) -> Iterator[tuple[DOMNode, Binding]]:
    """List this app's own bindings that work on a screen, as they were written, each with the node that has it."""
    for node in (screen, screen.focused, screen.app):
        if node is None:
            continue
        for owner in type(node).__mro__:
            if owner.__module__.startswith("tracekit."):
                for binding in vars(owner).get("BINDINGS", ()):
                    yield node, binding
    yield screen.app, Binding(screen.app.COMMAND_PALETTE_BINDING, "command_palette", "Command palette")


def shown_keys(binding: Binding, app: App[Any]) -> str:
    """Write a binding's keys as the footer does, such as `→ l`."""
    return " ".join(app.get_key_display(Binding(key, "")) for key in binding.key.split(","))
