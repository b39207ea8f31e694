"""The text of `show --requests` and `show --raw`: what the model was sent, and the bytes that were stored."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from tracekit.core.exchange import Headers
from tracekit.core.prompts import Ranges, Repeat, find_repeats
from tracekit.core.terminal import Screen
from tracekit.core.transcript import Transcript
from tracekit.index.catalog import Catalog
from tracekit.reports.show import describe_step, print_message

# Each request repeats the history, so those of a longer run would print it thousands of times.
_MAX_WHOLE_REQUESTS = 50
# Each message has one of these bytes, so that the end of a long stretch is found in one search.
_NOT_SHOWN = b"\x00"
_SHOWN = b"\x01"


def print_requests(screen: Screen, transcript: Transcript, *, full: bool = False) -> None:
    """Print each request as the model saw it. Without `full`, a long run has one line for what was shown before."""
    steps = transcript.detail.model_calls
    is_shown = bytearray(len(transcript.messages))
    folds = not full and len(steps) > _MAX_WHOLE_REQUESTS
    for step, repeat in zip(steps, find_repeats(step.prompt for step in steps), strict=True):
        screen.section((f"Request {step.seq}", "bold"), (f"  {describe_step(step)}", "dim"))
        tools = transcript.detail.tools(step)
        if tools:
            screen.line(("tools: " + ", ".join(tool.name for tool in tools), "dim"), indent=2)
        if folds:
            _print_what_is_new(screen, transcript, _stretches(step.prompt, repeat, is_shown))
        else:
            _print_whole_messages(screen, transcript, transcript.request(step))


class _Stretch(NamedTuple):
    """Some of a request's messages, by the positions of the first and the last."""

    first: int
    last: int
    is_new: bool


def _stretches(prompt: Ranges, repeat: Repeat | None, is_shown: bytearray) -> Iterator[_Stretch]:
    """Split a request into what earlier ones had and what is new, and mark its messages as shown."""
    if repeat:
        end = repeat.start + repeat.length
        yield from _stretches(prompt[: repeat.start], None, is_shown)
        yield _Stretch(prompt[repeat.start][0], prompt[end - 1][1] - 1, is_new=False)
        prompt = prompt[end:]
    for start, stop in prompt:
        while start < stop:
            is_new = not is_shown[start]
            # The stretch ends at the first message of the other sort.
            end = is_shown.find(_SHOWN if is_new else _NOT_SHOWN, start, stop)
            if end == -1:
                end = stop
            yield _Stretch(start, end - 1, is_new)
            if is_new:
                is_shown[start:end] = _SHOWN * (end - start)
            start = end


def _print_what_is_new(screen: Screen, transcript: Transcript, stretches: Iterator[_Stretch]) -> None:
    for is_new, group in groupby(stretches, lambda stretch: stretch.is_new):
        neighbours = list(group)
        if is_new:
            for stretch in neighbours:
                _print_whole_messages(screen, transcript, range(stretch.first, stretch.last + 1))
        else:
            first = neighbours[0].first
            last = neighbours[-1].last
            messages = f"[{first}]" if first == last else f"[{first}] to [{last}]"
            screen.line((f"… {messages}, as in earlier requests (--full shows them)", "dim"), indent=2)


def _print_whole_messages(screen: Screen, transcript: Transcript, positions: Iterable[int]) -> None:
    for position in positions:
        print_message(screen, transcript.messages[position], entry=None, full=True)


def print_raw(screen: Screen, transcript: Transcript, catalog: Catalog) -> None:
    """Print what was stored for a run: the source that it was imported from, and its exchanges."""
    source = catalog.lane(transcript).source
    if source:
        _, record = source
        screen.line(record.decode(errors="backslashreplace"))
    for seq, exchange in enumerate(catalog.exchanges(transcript), 1):
        screen.section((f"#{seq} {exchange.method} {exchange.path}", "bold"), (f"  {exchange.upstream}", "dim"))
        _print_headers_and_body(screen, exchange.request_headers, exchange.request_body)
        status = exchange.status or "no response"
        screen.section((f"#{seq} {status}", "bold"), (f"  {exchange.ms:,} ms {exchange.error}", "dim"))
        _print_headers_and_body(screen, exchange.response_headers, exchange.response_body)


def _print_headers_and_body(screen: Screen, headers: Headers, body: bytes) -> None:
    for name, value in headers:
        screen.line((f"{name}: {value}", "dim"))
    screen.line(body.decode(errors="backslashreplace"))
