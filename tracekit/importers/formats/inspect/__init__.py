"""The importer for Inspect's logs, as `.eval` archives or `.json` documents.

A run is one sample in one epoch. Its record also holds the description of its eval, and `samples` reads it.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, as_count, as_dict, as_str
from tracekit.importers import fields
from tracekit.importers.files.inputs import InputFile
from tracekit.importers.files.limits import BadRecord
from tracekit.importers.files.scanning import RawValue
from tracekit.importers.files.streams import ZIP_MAGIC
from tracekit.importers.formats.inspect.samples import read
from tracekit.importers.importer import FoundRun, Importer

if TYPE_CHECKING:
    from tracekit.importers.files.archives import Archive

# An unfinished eval has only the second.
_HEADER_MEMBERS = ("header.json", "_journal/start.json")


def _is_zip(source: InputFile) -> bool:
    return source.head.startswith(ZIP_MAGIC)


def recognises(source: InputFile) -> bool:
    if _is_zip(source):
        return any(name in source.head for name in (b"_journal/", b"header.json", b"samples/"))
    return any(
        "task" in as_dict(record.get("eval")) or record.keys() >= {"eval", "status"}
        for record in source.preview_without_chats
    )


def split(source: InputFile) -> Iterator[FoundRun]:
    return _split_archive(source) if _is_zip(source) else _split_document(source)


def _split_archive(source: InputFile) -> Iterator[FoundRun]:
    # Imported late: detecting any format loads this module, and few files need `zipfile`.
    from tracekit.importers.files.archives import open_archive

    with source.catching_bad_records(), open_archive(source) as archive:
        headers = [name for name in _HEADER_MEMBERS if name in archive.members]
        if not headers:
            raise BadRecord("this zip file is not an Inspect log: it has no header.json")
        eval_spec = as_dict(_read_member(archive, headers[0]).get("eval"))
        sample_names = [name for name in archive.members if name.startswith("samples/") and name.endswith(".json")]
        for name in sorted(sample_names, key=_by_epoch_and_id):
            with source.catching_bad_records():
                yield _make_run(eval_spec, _read_member(archive, name))


def _read_member(archive: "Archive", name: str) -> Json:
    try:
        return RawValue(line=1, raw=archive.read(name)).parse_object()
    except BadRecord as problem:
        raise BadRecord(f"{name}: {problem}") from None


def _by_epoch_and_id(member_name: str) -> tuple[int, int, str]:
    sample_id, _, epoch = member_name.removeprefix("samples/").removesuffix(".json").rpartition("_epoch_")
    return as_count(epoch) or 0, as_count(sample_id) or 0, sample_id


def _split_document(source: InputFile) -> Iterator[FoundRun]:
    eval_spec: Json | None = None
    waiting: list[Json] = []  # samples that came before `eval`
    for path, value in source.members("samples"):
        if path == "eval":
            eval_spec = source.parse_object(value) or {}
        elif path == "samples":
            sample = source.parse_object(value)
            if sample is not None:
                waiting.append(sample)
        while waiting and eval_spec is not None:
            yield _make_run(eval_spec, waiting.pop(0))
    if eval_spec is None and not source.bad_records:
        source.report_bad(None, "this is not an Inspect log: it has no `eval`")


def _make_run(eval_spec: Json, sample: Json) -> FoundRun:
    sample_id = jsonish.as_text(sample.get("id"))
    epoch = as_count(sample.get("epoch"))
    # A retried eval takes over the samples that were done, and those keep their uuid.
    key = as_str(sample.get("uuid"))
    if not key:
        eval_identity = [eval_spec.get(name) for name in ("run_id", "task_id", "created")]
        key = jsonish.dumps([*eval_identity, sample_id, epoch])
    # `sample_ids` lists every sample, and would be stored again with each.
    dataset = as_dict(eval_spec.get("dataset")) | {"sample_ids": None}
    return FoundRun(
        jsonish.dumps({"eval": eval_spec | {"dataset": dataset}, "sample": sample}).encode(),
        scenario=fields.join_known("-", as_str(eval_spec.get("task")), sample_id),
        trial=epoch,
        key=key,
    )


IMPORTER = Importer(recognises, split, read)
