"""This module reads the messages of the Gemini API and Vertex, which may be in camelCase or snake_case.

The wire calls every block of a message's content a "part". Here they are blocks, as in the other dialects.
"""

import re
from typing import Any

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, as_dict, as_dicts, as_str
from tracekit.core.transcript import Call, Message, Role
from tracekit.providers.dialects.blocks import (
    ProviderResult,
    add_call,
    add_provider_result,
    add_text,
    list_blocks,
)
from tracekit.providers.drafts import MessageDraft, attachment, read_role

_ROLES: dict[str, Role] = {
    "user": "user",
    "model": "assistant",
    "assistant": "assistant",
    "system": "system",
    # Older clients send their tool results under these.
    "function": "user",
    "tool": "user",
}
# These keys only describe a block's data.
_METADATA_KEYS = {
    "thought",
    "thoughtSignature",
    "partMetadata",
    "mediaResolution",
    "mediaProcessing",
    "audioMetadata",
    "documentMetadata",
    "imageMetadata",
    "speechMetadata",
    "spreadsheetMetadata",
    "videoMetadata",
}
# A call to one of the provider's tools has the name under which a request offers the tool.
_TOOL_BY_TYPE = {
    "GOOGLE_SEARCH_WEB": "googleSearch",
    "GOOGLE_SEARCH_IMAGE": "googleSearch",
    "URL_CONTEXT": "urlContext",
    "GOOGLE_MAPS": "googleMaps",
    "FILE_SEARCH": "fileSearch",
}
_FILE_SEARCH_CODE = re.compile(r'print\(file_search\.query\(query="[^"\n]*"\)\)')
# Vertex can send an enum's members as numbers.
_OK_BY_OUTCOME = {
    "OUTCOME_OK": True,
    "1": True,
    "OUTCOME_FAILED": False,
    "2": False,
    "OUTCOME_DEADLINE_EXCEEDED": False,
    "3": False,
}


def with_camel_case_keys(value: Any) -> Json:
    """Copy an object, with its top-level keys in camelCase."""
    return {_camel_case(key) if "_" in key else key: item for key, item in as_dict(value).items()}


def _camel_case(key: str) -> str:
    return re.sub("_(.)", lambda match: match[1].upper(), key)


def read_message(item: Any) -> list[Message]:
    """Read one wire message, as its tool results and then itself. It may also be a bare string or bare blocks."""
    role, gaps = read_role(as_dict(item).get("role") or "user", _ROLES)
    draft = read_blocks(role, blocks_of(item))
    draft.gaps += gaps
    return draft.messages()


def blocks_of(item: Any) -> Any:
    """Return a message's blocks. Of one with no `parts`, whatever it has besides its role is read as a block."""
    if not isinstance(item, dict):
        return item
    return item["parts"] if "parts" in item else {key: value for key, value in item.items() if key != "role"}


def read_blocks(role: Role, blocks: Any) -> MessageDraft:
    draft = MessageDraft(role)
    for block in list_blocks(blocks, draft.gaps):
        if isinstance(block, str):
            draft.add(block)
            continue
        for kind, value in with_camel_case_keys(block).items():
            if value is None or kind in _METADATA_KEYS:
                continue
            if kind == "text" and block.get("thought"):
                draft.add_fragment("reasoning", as_str(value))
            else:
                _add_data(draft, kind, value)
    return draft


def _add_data(draft: MessageDraft, kind: str, value: Any) -> None:
    """Add a block's data, whose key is its type."""
    fields = with_camel_case_keys(value)
    call_id = as_str(fields.get("id"))
    if kind == "text":
        add_text(draft, value)
    elif kind == "functionCall":
        add_call(draft, fields.get("name"), fields.get("args"), call_id)
    elif kind == "functionResponse":
        content = read_blocks("tool", fields.get("parts"))
        content.content.insert(0, jsonish.as_text(fields.get("response")))
        draft.add_result(content, call_id, fields.get("name"), ok=_succeeded(as_dict(fields.get("response"))))
    elif kind in ("inlineData", "fileData"):
        is_image = "image/" in as_str(fields.get("mimeType"))
        draft.add(attachment("image" if is_image else "file", fields))
    elif kind == "executableCode":
        arguments = {key: item for key, item in fields.items() if key != "id"}
        # Gemini 2.5 reports a file search as code, although no code was run.
        is_file_search = _FILE_SEARCH_CODE.fullmatch(as_str(fields.get("code")).strip())
        add_call(draft, "fileSearch" if is_file_search else "codeExecution", arguments, call_id, run_by="provider")
    elif kind == "codeExecutionResult":
        ok = _OK_BY_OUTCOME.get(jsonish.as_text(fields.get("outcome")))
        add_provider_result(draft, ProviderResult(call_id, as_str(fields.get("output")), ok))
    elif kind == "toolCall":
        tool_type = as_str(fields.get("toolType"))
        name = _TOOL_BY_TYPE.get(tool_type) or fields.get("toolName") or _camel_case(tool_type.lower())
        add_call(draft, name, fields.get("args"), call_id, run_by="provider")
    elif kind == "toolResponse":
        response = fields.get("response")
        if response is not None:  # a file search keeps what it found to itself
            result = ProviderResult(call_id, jsonish.as_text(response), _succeeded(as_dict(response)))
            add_provider_result(draft, result)
    elif kind == "audioTranscription":
        add_text(draft, fields.get("text"))
    else:
        draft.add_unknown("block", kind, {kind: value})


def _succeeded(response: Json) -> bool | None:
    """Say whether a tool succeeded. The API's keys are `error` and `output`, and its SDK also writes `result`."""
    if response.get("error"):
        return False
    return True if "output" in response or "result" in response else None


def grounding_calls(grounding: Json, fetched_urls: list[Json]) -> list[Call]:
    """Make the provider's searches and fetches into calls. A candidate reports them beside its content."""
    sources: dict[str, list[Any]] = {}  # by their kind
    for chunk in as_dicts(grounding.get("groundingChunks")):
        for kind, source in chunk.items():
            sources.setdefault(kind, []).append(source)

    calls = []
    queries = [*_as_list(grounding.get("webSearchQueries")), *_as_list(grounding.get("imageSearchQueries"))]
    pages = sources.get("web", []) + sources.get("image", [])
    # The sources of a fetch are web pages too, and the queries of a map search are listed as the web's.
    if (pages and (queries or not fetched_urls)) or (queries and "maps" not in sources):
        calls.append(_provider_call("googleSearch", _queries(queries), pages))
    if "maps" in sources:
        calls.append(_provider_call("googleMaps", _queries(queries), sources["maps"]))
    passages = sources.get("retrievedContext", [])
    retrieval_queries = _as_list(grounding.get("retrievalQueries"))
    if passages or (retrieval_queries and "maps" not in sources):
        name = "fileSearch" if any("fileSearchStore" in as_dict(passage) for passage in passages) else "retrieval"
        calls.append(_provider_call(name, _queries(retrieval_queries), passages))
    if fetched_urls:
        call = _provider_call("urlContext", {"urls": [url.get("retrievedUrl") for url in fetched_urls]}, fetched_urls)
        call.ok = all(url.get("urlRetrievalStatus") in ("URL_RETRIEVAL_STATUS_SUCCESS", 1) for url in fetched_urls)
        calls.append(call)
    return calls


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _queries(queries: list[Any]) -> Json:
    """Make a search's arguments. Gemini often leaves its queries out, and those are then unknown, not empty."""
    return {"queries": queries} if queries else {}


def _provider_call(name: str, arguments: Json, sources: list[Any]) -> Call:
    ok = True if sources else None
    return Call(name, jsonish.dumps(arguments), result=jsonish.dumps(sources), run_by="provider", ok=ok)
