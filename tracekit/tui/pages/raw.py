"""What the store holds of a run: its exchanges, or the record that it was imported from."""

from collections.abc import Iterator
from functools import partial

from tracekit.core.exchange import Exchange
from tracekit.core.text import duration
from tracekit.core.transcript import Transcript
from tracekit.index.catalog import Catalog
from tracekit.tui.blocks import Block, Content, fold, note
from tracekit.tui.text import line


def raw_blocks(catalog: Catalog, transcript: Transcript) -> list[Block]:
    """This reads the store's files."""
    if source := catalog.lane(transcript).source:
        record = Content(_decoded(source[1]), margin=0).block("source", gap=True)
        record.starts_open = True
        return [note("imported", line((f"This run was imported from this {source[0]} record.", "dim"))), record]
    blocks = []
    for seq, exchange in enumerate(catalog.exchanges(transcript), 1):
        is_fine = exchange.status is not None and exchange.status < 400 and not exchange.error
        title = line(
            (f"#{seq} {exchange.method} {exchange.path}", "bold"),
            (f"  {exchange.status or 'no response'} {exchange.error}", "green" if is_fine else "red"),
            (f" {duration(exchange.ms / 1000)}  {exchange.upstream}", "dim"),
        )
        blocks.append(fold(seq, title, partial(_halves, seq, exchange), starts_open=seq == 1))
    return blocks or [note("none", line(("This run has no exchange.", "dim")))]


def _halves(seq: int, exchange: Exchange) -> Iterator[Block]:
    for half, headers, body in (
        ("request", exchange.request_headers, exchange.request_body),
        ("response", exchange.response_headers, exchange.response_body),
    ):
        listed = "\n".join(f"{name}: {value}" for name, value in headers) or "(no headers)"
        yield Content(listed, (half, "bold cyan"), style="dim", folds_to=3).block((seq, half, "headers"))
        yield Content(_decoded(body), folds_to=12).block((seq, half))


def _decoded(body: bytes) -> str:
    return body.decode(errors="backslashreplace")
