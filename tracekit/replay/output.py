"""What a replay prints as it goes, and when it ends."""

from tracekit.core.terminal import Screen, Span
from tracekit.core.text import plural
from tracekit.record.output import print_recording
from tracekit.replay.lookup import Miss, ResponseLookup
from tracekit.replay.replaying import ReplaySummary

_MAX_SHOWN = 5


class MissPrinter:
    """Prints the first few different misses as they happen."""

    def __init__(self, screen: Screen, *, goes_live: bool) -> None:
        self._screen = screen
        self._heading: Span = ("going live: ", "unknown") if goes_live else ("replay miss: ", "fail")
        self._shown: list[list[str]] = []

    def __call__(self, miss: Miss) -> None:
        if not miss.explanation or miss.explanation in self._shown or len(self._shown) >= _MAX_SHOWN:
            return
        self._shown.append(miss.explanation)
        self._screen.line(self._heading, miss.title)
        for line in miss.explanation:
            self._screen.line((line, _diff_style(line)), indent=2)


def _diff_style(line: str) -> str:
    if line.startswith("    - "):
        return "fail"
    if line.startswith("    + "):
        return "pass"
    return ""


def print_replay(screen: Screen, summary: ReplaySummary) -> None:
    warnings = summary.lookup.unused_warnings()
    for warning in warnings[:_MAX_SHOWN]:
        screen.line(("warning: ", "unknown"), warning)
    if len(warnings) > _MAX_SHOWN:
        screen.line(("warning: ", "unknown"), f"the same holds for {plural(len(warnings) - _MAX_SHOWN, 'more run')}")
    if any(not miss.explanation for miss in summary.lookup.misses):
        screen.line(("Retries of a request that missed, and other later misses, are counted but not shown.", "dim"))
    if summary.exit_status:
        sources = ", ".join(summary.source_recordings)
        screen.line((f"The responses are those of {sources}; --recording chooses others.", "dim"))
    exchanges = plural(summary.lookup.replayed_count, "exchange")
    launches = plural(summary.launch_count, "start")
    screen.line((f"Replayed {exchanges} in {launches}: ", "bold"), _conclusion(summary.lookup))
    if summary.new_recording:
        print_recording(screen, summary.new_recording)


def _conclusion(lookup: ResponseLookup) -> Span:
    if lookup.misses:
        count = len(lookup.misses)
        noun = "miss" if count == 1 else "misses"
        return f"{count:,} {noun}; if the change is meant, record again, or use --on-miss record", "fail"
    if lookup.live_count:
        return f"{lookup.live_count:,} live", "pass"
    if lookup.replayed_count:
        return "no miss", "pass"
    return "nothing came through the proxy. A client that sets its own base URL goes to the real provider.", "unknown"
