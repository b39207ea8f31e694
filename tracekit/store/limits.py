"""The limits on what a file may cost to read, since a store may come from a pull request.

A file's *weight* stands for the memory and time that reading it takes. At the end of each frame, it must be within
the *allowance* for the bytes so far. Readers and writers weigh with the same code, so what is written can be read.
"""

from collections.abc import Iterator
from typing import Annotated

import msgspec
from msgspec import Meta, Raw

from tracekit.store.histories import Histories
from tracekit.store.records import AnyRecord, Body, Changes, Header, Opening, Source, StoredExchange

# Room for a body of the largest size that is recorded by default, however well it compresses.
FREE_WEIGHT = 300 << 20
# Real transcripts compress up to about 150 times.
WEIGHT_PER_BYTE = 200
MAX_RECORDS_PER_FRAME = 100_000

TOO_HEAVY = f"expands past the limit of {FREE_WEIGHT >> 20} MB plus {WEIGHT_PER_BYTE} times its size"

_RECORD_WEIGHT = 1024
_ITEM_WEIGHT = 16
# In all, for an item of a history that a request repeats. It takes no memory, and only a little time.
_REPEATED_ITEM_WEIGHT = 1
# Headers are unpacked again for each exchange that refers to them.
_HEAD_FACTOR = 2
# A repeated response takes no memory, but is decoded again. A request's history is hardly ever gone through again.
_RESPONSE_DIVISOR = 16
_REQUEST_DIVISOR = 1024

_split_records = msgspec.msgpack.Decoder(Annotated[list[Raw], Meta(max_length=MAX_RECORDS_PER_FRAME)]).decode
_decode_record = msgspec.msgpack.Decoder(AnyRecord).decode


def allowance(file_bytes: int) -> int:
    """Return the weight that this many bytes of a file may have."""
    return FREE_WEIGHT + WEIGHT_PER_BYTE * file_bytes


class Scale:
    """The weight of one file so far. It follows references by their sizes, and builds no body."""

    def __init__(self) -> None:
        self._total = 0
        self._largest = 0  # of the frames and requests, which are in memory one at a time
        self._histories = Histories()
        self._piece_sizes: list[int] = []  # by number
        self._repeated_sizes: dict[int | bytes, list[int]] = {}  # by `History.key`: those of its last repeated part
        # By lane position: the sizes of its last request's pieces, their sum, and how many pieces that request shared.
        self._last_requests: dict[int, tuple[list[int], int, int]] = {}

    @property
    def weight(self) -> int:
        return max(self._total, self._largest)

    def weigh(self, payload: bytes | bytearray) -> Iterator[AnyRecord]:
        """Decode a frame's records, and yield each once it is weighed. Raises IndexError for a missing piece."""
        self._largest = max(self._largest, len(payload))
        for raw in _split_records(payload):
            record: AnyRecord = _decode_record(raw)
            self._total += _RECORD_WEIGHT + len(raw)
            if isinstance(record, StoredExchange):
                self._weigh_exchange(record)
            elif isinstance(record, Source):
                self._weigh_response(record.body)
            elif isinstance(record, Changes):
                self._total += _RECORD_WEIGHT * len(record.diff.files)
            elif isinstance(record, Header | Opening) and record.command:
                self._total += _ITEM_WEIGHT * len(record.command)
            yield record

    def _weigh_exchange(self, record: StoredExchange) -> None:
        # Pieces are numbered as they come, so the four bodies must be taken in this order.
        head_size = sum(self._sizes(record.route))
        self._weigh_request(record)
        head_size += sum(self._sizes(record.answer))
        self._weigh_response(record.response)
        self._total += _HEAD_FACTOR * head_size + _ITEM_WEIGHT * (len(record.gaps) + len(record.sizes))

    def _weigh_response(self, body: Body) -> None:
        """Weigh a response or an imported record. One in several pieces is joined into a copy when it is read."""
        size = sum(self._sizes(body))
        self._total += size if len(body) > 1 else size // _RESPONSE_DIVISOR

    def _weigh_request(self, record: StoredExchange) -> None:
        sizes, size, last_shared = self._last_requests.get(record.lane) or ([], 0, 0)
        shared = min(record.shared_pieces, len(sizes))
        if shared < last_shared:
            # Going on from a rewound history copies the list of its pieces.
            self._total += _ITEM_WEIGHT * shared
        own_sizes = self._request_sizes(record)
        size += sum(own_sizes) - sum(sizes[shared:])
        sizes[shared:] = own_sizes
        self._last_requests[record.lane] = (sizes, size, shared)
        self._total += size // _REQUEST_DIVISOR
        self._largest = max(self._largest, size)

    def _request_sizes(self, record: StoredExchange) -> list[int]:
        history = self._histories.add(record)
        if history is None:
            return self._sizes(record.request)
        head = self._sizes(history.head)
        repeated = self._repeated_sizes.setdefault(history.key, [])
        del repeated[len(history.repeated) :]
        repeated += [self._piece_sizes[number] for number in history.repeated[len(repeated) :]]
        if repeated:  # its packed size has been counted with the record's
            self._total += _REPEATED_ITEM_WEIGHT * len(repeated) - len(msgspec.msgpack.encode(history.repeated))
        return head + repeated + self._sizes(history.new)

    def _sizes(self, body: Body) -> list[int]:
        """Return the sizes of a body's pieces, without any shared start, and remember those of the new ones."""
        self._total += _ITEM_WEIGHT * len(body)
        sizes = []
        for item in body:
            if isinstance(item, bytes):
                self._piece_sizes.append(len(item))
                sizes.append(len(item))
            elif item >= 0:
                sizes.append(self._piece_sizes[item])
        return sizes
