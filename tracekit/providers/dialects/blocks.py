"""This module has what the dialects whose content is a list of blocks share: Anthropic's, Bedrock's and Gemini's."""

from collections.abc import Container, Sequence
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from tracekit.core import jsonish
from tracekit.core.gaps import NAMELESS_CALL, Gap, unknown_content, unreadable
from tracekit.core.jsonish import Json, as_str, one_or_many
from tracekit.core.transcript import Call, Message, Part
from tracekit.providers.drafts import MessageDraft, arguments_text, attachment


class ProviderResult(NamedTuple):
    """The result of a tool that the provider ran."""

    call_id: str
    text: str
    ok: bool | None = None
    exit_code: int | None = None


def gaps_in_other_fields(fields: Json, known: Container[str], noun: str) -> list[Gap]:
    """Make a gap of each field that isn't known, and that could hold text or calls. `noun` is what to call it."""
    return [
        unknown_content(noun, field)
        for field, value in fields.items()
        if field not in known and value and isinstance(value, str | list | dict)
    ]


def list_blocks(content: Any, gaps: list[Gap]) -> list[Json | str]:
    """List the blocks and bare strings of some content, and add a gap for anything else in it."""
    if content is None:
        return []
    blocks: list[Json | str] = []
    for item in one_or_many(content):
        if isinstance(item, dict | str):
            blocks.append(item)
        elif item is not None:
            gaps.append(unreadable("a block"))
    return blocks


def add_text(draft: MessageDraft, text: Any) -> None:
    if isinstance(text, str):
        draft.add(text)
    elif text is not None:
        draft.gaps.append(unreadable("the text of a block"))


def add_call(
    draft: MessageDraft, name: Any, arguments: Any, call_id: Any, run_by: Literal["client", "provider"] = "client"
) -> None:
    """Add a tool call. One with no name could be a call to any tool, so it is a gap."""
    if as_str(name):
        draft.add(Call(name, arguments_text(arguments), as_str(call_id), run_by=run_by))
    else:
        draft.add(attachment("other", {"name": name, "arguments": arguments}))
        draft.gaps.append(NAMELESS_CALL)


def add_provider_result(draft: MessageDraft, result: ProviderResult) -> None:
    """Give a result to the latest of the provider's calls that has its id and no result yet.

    If the call was in an earlier response, the result is kept as a part, which `late_result` reads back.
    """
    for item in reversed(draft.content):
        if isinstance(item, Call) and item.run_by == "provider" and item.id == result.call_id and item.result is None:
            item.result = result.text
            item.ok = result.ok
            item.exit_code = result.exit_code
            return
    draft.add(Part("provider_tool", jsonish.dumps(result._asdict())))


def late_result(part: Part) -> ProviderResult | None:
    """Return the result that a part holds for a provider's call in an earlier response, if it holds one."""
    if part.kind != "provider_tool":
        return None
    fields = jsonish.as_dict(jsonish.loads_or(part.text))
    return ProviderResult(**fields) if tuple(fields) == ProviderResult._fields else None


def result_text(content: MessageDraft, gaps: list[Gap]) -> str:
    """Return the text of a result that came within a response. Its gaps are added to `gaps`, and hide only results."""
    gaps += [replace(gap, hides=("results",)) for gap in content.gaps]
    return content.message().text


def as_response(draft: MessageDraft) -> Message:
    """Return a response's message. Only a client sends the results of its tools, so any in a response are a gap."""
    if draft.results:
        draft.gaps.append(Gap("unknown-content", "a response has the result of a tool that the client runs"))
    return draft.message()


def ends_with_prefill(history: Sequence[Message]) -> bool:
    return bool(history) and history[-1].role == "assistant"


def read_exit_code(value: Any) -> int | None:
    return value if isinstance(value, int) and not isinstance(value, bool) else None
