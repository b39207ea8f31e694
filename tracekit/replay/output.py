"""What a replay says as it goes, and when it ends."""

from tracekit.core.terminal import Screen, Span
from tracekit.core.text import plural
from tracekit.record.output import print_recorded
from tracekit.replay.deck import Deck, Miss
from tracekit.replay.replaying import Replayed

_MAX_SHOWN = 5


class MissPrinter:
    """Shows the first few different misses as they happen."""

    def __init__(self, screen: Screen, *, goes_live: bool) -> None:
        self._screen, self._goes_live = screen, goes_live
        self._shown: list[list[str]] = []

    def __call__(self, miss: Miss) -> None:
        if miss.lines in self._shown or len(self._shown) >= _MAX_SHOWN:
            return
        self._shown.append(miss.lines)
        self._screen.line(("going live: ", "unknown") if self._goes_live else ("replay miss: ", "fail"), miss.title)
        for line in miss.lines:
            self._screen.line((line, {"    - ": "fail", "    + ": "pass"}.get(line[:6], "")), indent=2)


def print_replayed(screen: Screen, replayed: Replayed) -> None:
    deck, unused = replayed.deck, replayed.deck.unused()
    for note in unused[:_MAX_SHOWN]:
        screen.line(("warning: ", "unknown"), note)
    if len(unused) > _MAX_SHOWN:
        screen.line(("warning: ", "unknown"), f"the same holds for {plural(len(unused) - _MAX_SHOWN, 'more run')}")
    if replayed.exit_status:
        screen.line(
            (f"The responses are those of {', '.join(replayed.recordings)}; --recording chooses others.", "dim")
        )
    played = f"Replayed {plural(deck.played, 'exchange')} in {plural(replayed.starts, 'start')}: "
    screen.line((played, "bold"), _ending(deck))
    if replayed.kept:
        print_recorded(screen, replayed.kept)


def _ending(deck: Deck) -> Span:
    if misses := len(deck.misses):
        advice = "if the change is meant, record again, or use --on-miss record"
        return f"{misses:,} {'miss' if misses == 1 else 'misses'}; {advice}", "fail"
    if deck.played or deck.live:
        return f"{deck.live:,} live" if deck.live else "no miss", "pass"
    return "nothing came through the proxy. A client that sets its own base URL goes to the real provider.", "unknown"
