"""Inspect's logs, as `.eval` or `.json`. A run is one sample in one epoch, kept with what describes its eval."""

from collections.abc import Iterator

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, as_count, as_dict, as_str
from tracekit.importers.files.inputs import Input
from tracekit.importers.files.limits import BadRecord
from tracekit.importers.files.scanning import Value
from tracekit.importers.files.streams import ZIP_MAGIC
from tracekit.importers.formats.inspect.samples import read
from tracekit.importers.importer import Found, Importer

_HEADERS = ("header.json", "_journal/start.json")  # the second is all that an unfinished eval has


def _is_zip(source: Input) -> bool:
    return source.head.startswith(ZIP_MAGIC)


def recognises(source: Input) -> bool:
    if _is_zip(source):
        return any(name in source.head for name in (b"_journal/", b"header.json", b"samples/"))
    return any(
        "task" in as_dict(one.get("eval")) or one.keys() >= {"eval", "status"} for one in source.glimpse_without_chats
    )


def split(source: Input) -> Iterator[Found]:
    return _from_archive(source) if _is_zip(source) else _from_document(source)


def _from_archive(source: Input) -> Iterator[Found]:
    from tracekit.importers.files.archives import open_archive

    def member(name: str) -> Json:
        try:
            if isinstance(parsed := Value(1, archive.read(name)).parse(), dict):
                return parsed
            raise BadRecord("expected a JSON object")
        except BadRecord as problem:
            raise BadRecord(f"{name}: {problem}") from None

    with source.reading(), open_archive(source) as archive:
        if not (header := next((name for name in _HEADERS if name in archive.members), None)):
            raise BadRecord("this zip file is no Inspect log: it has no header.json")
        spec = as_dict(member(header).get("eval"))
        names = [name for name in archive.members if name.startswith("samples/") and name.endswith(".json")]
        for name in sorted(names, key=_by_epoch_and_id):
            with source.reading():
                yield _found(spec, member(name))


def _by_epoch_and_id(name: str) -> tuple[int, int, str]:
    sample, _, epoch = name.removeprefix("samples/").removesuffix(".json").rpartition("_epoch_")
    return as_count(epoch) or 0, as_count(sample) or 0, sample


def _from_document(source: Input) -> Iterator[Found]:
    spec: Json | None = None
    waiting: list[Json] = []
    for path, value in source.unfolded("samples"):
        if path == "eval":
            spec = source.object(value) or {}
        elif path == "samples" and (sample := source.object(value)) is not None:
            waiting.append(sample)
        while waiting and spec is not None:
            yield _found(spec, waiting.pop(0))
    if spec is None and not source.bad_records:
        source.bad(None, "this is no Inspect log: it has no `eval`")


def _found(spec: Json, sample: Json) -> Found:
    name, epoch = jsonish.as_text(sample.get("id")), as_count(sample.get("epoch"))
    # A retried eval takes over the samples that were done, and those keep their uuid.
    key = as_str(sample.get("uuid")) or jsonish.dumps([*map(spec.get, ("run_id", "task_id", "created")), name, epoch])
    # This lists every sample, and would be kept again with each.
    spec = spec | {"dataset": as_dict(spec.get("dataset")) | {"sample_ids": None}}
    scenario = "-".join(filter(None, (as_str(spec.get("task")), name))) or None
    return Found(jsonish.dumps({"eval": spec, "sample": sample}).encode(), scenario, epoch, key)


IMPORTER = Importer(recognises, split, read)
