"""This module reads the roles and content blocks that OpenAI's APIs, and the logs that copy them, have in common."""

from typing import Any

from tracekit.core import jsonish
from tracekit.core.gaps import Gap, unknown_content
from tracekit.core.jsonish import Json, as_dicts, as_str, one_or_many
from tracekit.core.transcript import Part, PartKind, Role
from tracekit.providers.drafts import MessageDraft, attachment

_TEXT_BLOCKS = ("text", "input_text", "output_text")
_REASONING_BLOCKS = ("thinking", "redacted_thinking", "reasoning", "reasoning_text", "summary_text")
_ATTACHMENT_BLOCKS: dict[str, PartKind] = {
    **dict.fromkeys(("image", "image_url", "image_file", "input_image", "output_image"), "image"),
    "computer_screenshot": "image",
    **dict.fromkeys(("file", "file_url", "input_file", "document", "document_url"), "file"),
    **dict.fromkeys(("audio", "audio_url", "input_audio"), "file"),
    **dict.fromkeys(("video", "video_url", "input_video", "input_video_reference"), "file"),
    "reference": "other",  # Mistral's citation
}


def read_content(role: Role, content: Any) -> MessageDraft:
    """Read a message's content, which is one block or a list of them. A block may be a bare string."""
    draft = MessageDraft(role)
    for block in one_or_many(content):
        if isinstance(block, str):
            draft.add(block)
        elif isinstance(block, dict) and as_str(block.get("type")):
            _add_block(draft, block)
        elif block is not None:
            draft.add(jsonish.as_text(block))
            # All of it shows as text, but from a model it may be a call in another dialect.
            if role == "assistant" and isinstance(block, dict | list) and block:
                draft.gaps.append(unknown_content("block", None))
    return draft


def _add_block(draft: MessageDraft, block: Json) -> None:
    kind = block["type"]
    if kind in _TEXT_BLOCKS and isinstance(block.get("text"), str):
        draft.add(block["text"])
    elif kind == "refusal":
        draft.add(Part("refusal", jsonish.as_text(block.get("refusal") or block.get("text"))))
    elif kind in _REASONING_BLOCKS:
        draft.add(Part("reasoning", _reasoning_in_block(block)))
    elif kind in _ATTACHMENT_BLOCKS:
        draft.add(attachment(_ATTACHMENT_BLOCKS[kind], block))
    elif draft.role == "tool":  # a tool's own JSON may happen to have a `type`
        draft.add(jsonish.as_text(block))
    elif kind not in _TEXT_BLOCKS:
        draft.add_unknown("block", kind, block)
    elif any(value for field, value in block.items() if field != "type"):
        draft.add(attachment("other", block))
        draft.gaps.append(Gap("unreadable", f"a block of the type {kind!r} has no text that can be read"))


def _reasoning_in_block(block: Json) -> str:
    reasoning = block.get("thinking") or block.get("summary") or block.get("text")
    if isinstance(reasoning, str):
        return reasoning
    return "".join(as_str(passage.get("text")) for passage in as_dicts(reasoning))
