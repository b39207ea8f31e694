"""A field for one line of text."""

from textual import events
from textual.binding import Binding
from textual.widgets import Input


class Field(Input):
    """An input that acts on keys in order. Textual's lets a character overtake the Backspace before it."""

    def on_resize(self) -> None:
        # The cursor starts at the end of the text, which may be longer than the field.
        if self.cursor_at_end:
            self.scroll_to(x=self.virtual_size.width, animate=False)

    async def on_key(self, event: events.Key) -> None:
        for binding in Binding.make_bindings(Input.BINDINGS):
            if binding.key == event.key and await self.app.run_action(binding.action, self):
                event.stop()
                event.prevent_default()
