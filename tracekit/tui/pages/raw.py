"""The Raw tab: a run's stored exchanges, or the record that it was imported from."""

from collections.abc import Iterator
from functools import partial

from tracekit.core.exchange import Exchange, Headers
from tracekit.core.text import duration
from tracekit.core.transcript import Transcript
from tracekit.index.catalog import Catalog
from tracekit.tui.blocks import Block, FoldableText, fold, note
from tracekit.tui.text import line


def raw_blocks(catalog: Catalog, transcript: Transcript) -> list[Block]:
    """Make the tab's blocks. This reads the store's files, so it may be slow."""
    source = catalog.lane(transcript).source
    if source and transcript.detail.origin.format:
        format_name, record = source
        return _imported_record_blocks(format_name, record)
    blocks = [_exchange_block(seq, exchange) for seq, exchange in enumerate(catalog.exchanges(transcript), 1)]
    return blocks or [note("none", line(("This run has no exchange.", "dim")))]


def _imported_record_blocks(format_name: str, record: bytes) -> list[Block]:
    introduction = note("imported", line((f"This run was imported from this {format_name} record.", "dim")))
    record_block = FoldableText(_decoded(record), margin=0).block("source", gap=True)
    record_block.starts_open = True
    return [introduction, record_block]


def _exchange_block(seq: int, exchange: Exchange) -> Block:
    succeeded = exchange.status is not None and exchange.status < 400 and not exchange.error
    title = line(
        (f"#{seq} {exchange.method} {exchange.path}", "bold"),
        (f"  {exchange.status or 'no response'} {exchange.error}", "green" if succeeded else "red"),
        (f" {duration(exchange.ms / 1000)}  {exchange.upstream}", "dim"),
    )
    return fold(seq, title, partial(_request_and_response, seq, exchange), starts_open=seq == 1)


def _request_and_response(seq: int, exchange: Exchange) -> Iterator[Block]:
    yield from _headers_and_body(seq, "request", headers=exchange.request_headers, body=exchange.request_body)
    yield from _headers_and_body(seq, "response", headers=exchange.response_headers, body=exchange.response_body)


def _headers_and_body(seq: int, label: str, *, headers: Headers, body: bytes) -> Iterator[Block]:
    header_lines = "\n".join(f"{name}: {value}" for name, value in headers) or "(no headers)"
    header_text = FoldableText(header_lines, label=(label, "bold cyan"), style="dim", folded_lines=3)
    yield header_text.block((seq, label, "headers"))
    yield FoldableText(_decoded(body), folded_lines=12).block((seq, label))


def _decoded(body: bytes) -> str:
    return body.decode(errors="backslashreplace")
