"""A tool's result as what it is: a command's output, a file's code, a diff or fields of text."""

import re

from tracekit.core import jsonish
from tracekit.core.jsonish import as_dict
from tracekit.core.transcript import Call
from tracekit.transcripts.acts.results import split_reminders
from tracekit.transcripts.display.bodies import Body, code_of_file, split_fields, with_letters_unescaped
from tracekit.transcripts.display.diffs import showing_line_ends

# The lines before a command's output that only repeat its headline, or keep an agent's books.
_PREAMBLE = re.compile(
    r"(?:Command: .*\n)?(?:Chunk ID: \w+\n)?(?:Exit code: -?\d+\n)?Wall time: [\d.]+ seconds\n"
    r"(?:Process exited with code -?\d+\n|(?P<running>Process running with session ID \w+\n))?"
    r"(?:Original token count: \d+\n)?Output:\n?"
    r"|Exit code -?\d+\n"
)
_OUTPUT_FIELDS = ("output", "stdout")
_DIFF_START = re.compile(r"\s*(?:diff --git |--- .*\n\+\+\+ .*\n@@)")


def describe_result(call: Call, *, whole: bool = False) -> list[Body]:
    """Describe a call's result. Unless `whole`, an agent's preamble to a command's output is left out."""
    text, _ = split_reminders(call.result or "")
    bodies = _fields(call, text, whole) or [_output(call, text, whole)]
    return [body for body in bodies if body.text.strip()] + reminders_in(call)


def reminders_in(call: Call) -> list[Body]:
    """Find the text that a harness added to the end of a result."""
    _, reminders = split_reminders(call.result or "")
    return [Body("harness", reminders.strip(), label="system-reminder")] if reminders else []


def _fields(call: Call, text: str, whole: bool) -> list[Body]:
    """Describe a JSON object that holds texts of several lines. Returns no bodies for any other result."""
    if not text.startswith("{") or "\\n" not in text:
        return []
    others, texts = split_fields(as_dict(jsonish.loads_or(text)))
    bodies = [body._replace(label="") if body.label in _OUTPUT_FIELDS else body for body in texts]
    if call.exit_code is not None and not whole:
        others.pop("metadata", None)  # Codex's, with the exit code and the time
    if bodies and others:
        bodies.append(Body("code", jsonish.dumps(others), language="json"))
    return bodies


def _output(call: Call, text: str, whole: bool) -> Body:
    preamble = None if whole else _PREAMBLE.match(text)
    if preamble and (call.exit_code is not None or preamble["running"]):
        text = (preamble["running"] or "") + text[preamble.end() :]
    if call.ok is False and not whole:
        text = text.removeprefix("<tool_use_error>").removesuffix("</tool_use_error>")
    if _DIFF_START.match(text):
        return Body("diff", showing_line_ends(text))
    only_reads_a_file = [act.kind for act in call.acts] == ["read"]
    if only_reads_a_file and call.ok is not False:
        return code_of_file(text, call.acts[0].path)
    return Body("text", text if whole else readable_output(call, text))


def readable_output(call: Call, text: str) -> str:
    """Write out the escaped letters of a tool's JSON. In what a command printed, the escapes are the content."""
    return text if call.acts else with_letters_unescaped(text)
