"""Builders for the logs of coding agents, and a way to import a folder of them."""

from tests.importers.samples import at, lines
from tracekit.importing.files import import_files


def claude(number, kind, content, parent=None, session="A", **more):
    message = {"role": kind, "content": content}
    if kind == "assistant":
        message |= {"id": f"m{number}", "model": "m", "usage": {"input_tokens": 100, "output_tokens": 1}}
    parent = number - 1 if parent is None else parent
    place = {"uuid": f"u{number}", "parentUuid": f"u{parent}" if parent else None, "timestamp": at(number)}
    return {"type": kind, "sessionId": session, "message": message, **place, **more}


def use(name, call_id=None, **arguments):
    return [{"type": "tool_use", "id": call_id or name, "name": name, "input": arguments}]


def answer(call_id, text="ok", **more):
    return [{"type": "tool_result", "tool_use_id": call_id, "content": text, **more}]


def import_folder(tk, files, *named, **options):
    """Write files of JSON lines under `logs`, and import the named ones or else the folder."""
    for name, records in files.items():
        path = tk.project.root / "logs" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(lines(records))
    folder = tk.project.root / "logs"
    import_files(tk.project, [folder / name for name in named] or [folder], **options)
    return sorted(tk.transcripts(), key=lambda transcript: transcript.run.trial)


def call_names(transcript):
    return [call.name for call in transcript.calls]


def gap_kinds(transcript):
    return [gap.kind for gap in transcript.gaps]
