"""A dark and a light theme, each with its shades of the terminal's colours."""

from typing import NamedTuple

from rich.color import Color
from rich.terminal_theme import TerminalTheme
from textual.app import App
from textual.theme import Theme


class _Palette(NamedTuple):
    """The shades of one theme."""

    background: str
    foreground: str
    surface: str
    panel: str
    faint: str  # for rules and dividers
    red: str
    green: str
    yellow: str
    blue: str
    magenta: str
    cyan: str


_DARK = _Palette(
    background="#14171c",
    foreground="#dde2ea",
    surface="#1b1f26",
    panel="#242a33",
    faint="#434b58",
    red="#f47b78",
    green="#6fcf8b",
    yellow="#e5b961",
    blue="#6cb2f7",
    magenta="#cfa2f5",
    cyan="#5fcdd0",
)
_LIGHT = _Palette(
    background="#fdfdfc",
    foreground="#22272e",
    surface="#f3f4f6",
    panel="#e6e9ed",
    faint="#c3c9d1",
    red="#c4262e",
    green="#17753a",
    yellow="#8f6200",
    blue="#0b62c9",
    magenta="#8047cf",
    cyan="#0b7580",
)


def install(app: App[None]) -> None:
    """Register both themes, and start with the dark one."""
    app.register_theme(_textual_theme("tracekit-dark", _DARK, dark=True))
    app.register_theme(_textual_theme("tracekit-light", _LIGHT, dark=False))
    app.ansi_theme_dark = _terminal_theme(_DARK)
    app.ansi_theme_light = _terminal_theme(_LIGHT)
    # The `ansi` themes show a cursor and a selection without relying on shades.
    app.theme = "ansi-dark" if app.no_color else "tracekit-dark"


def opposite(theme: Theme) -> str:
    """Name the light counterpart of a dark theme, or the dark one of a light theme."""
    family = "ansi" if theme.ansi else "tracekit"
    return f"{family}-light" if theme.dark else f"{family}-dark"


def _textual_theme(name: str, palette: _Palette, *, dark: bool) -> Theme:
    return Theme(
        name,
        primary=palette.blue,
        secondary=palette.cyan,
        accent=palette.blue,
        warning=palette.yellow,
        error=palette.red,
        success=palette.green,
        foreground=palette.foreground,
        background=palette.background,
        surface=palette.surface,
        panel=palette.panel,
        dark=dark,
    )


def _terminal_theme(palette: _Palette) -> TerminalTheme:
    # In the terminal's order, which begins with black. Only that differs between the normal and the bright colours.
    colours = [palette.red, palette.green, palette.yellow, palette.blue, palette.magenta, palette.cyan]
    return TerminalTheme(
        background=_rgb(palette.background),
        foreground=_rgb(palette.foreground),
        normal=[_rgb(shade) for shade in (palette.background, *colours, palette.foreground)],
        bright=[_rgb(shade) for shade in (palette.faint, *colours, palette.foreground)],
    )


def _rgb(shade: str) -> tuple[int, int, int]:
    return Color.parse(shade).get_truecolor()
