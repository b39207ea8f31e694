"""This module tells whether an exchange in no dialect may still be a model call, and so is a gap.

Endpoints that are known to be harmless aren't, and those known to call a model are. Any other is judged by its
bodies, since a gateway's host may serve an ordinary web application too.
"""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from tracekit.core import jsonish
from tracekit.core.exchange import WEBSOCKET, Exchange, header
from tracekit.core.gaps import MODEL_CALL, Gap, Hidden
from tracekit.core.jsonish import Json, as_str
from tracekit.core.lazy_regex import lazy_regex
from tracekit.core.text import clip
from tracekit.core.wire.events import Events

# These come before the model paths, some of which they would match.
_HARMLESS_CALLS = (
    r"/uploads/[^/]+/complete$",
    # Models that neither converse nor call tools
    r"/(embed|embeddings|multimodalembeddings|contextualizedembeddings|rerank|reranking|moderations|classify|ocr)$",
    r":(embedContent|batchEmbedContents|asyncBatchEmbedContent|embedText|batchEmbedText)$",
    r"/audio/(speech|transcriptions|translations|voices|voice_consents)$",
    r"/images/(generations|edits|variations)$|/videos(/[^/]+){0,2}$",
    r"/guardrail/[^/]+/version/[^/]+/apply$",
    r"/models?/[^:]*(embed|rerank|imagen|veo-|lyria|titan-image|nova-canvas|stability\.).*(/invoke|:predict\w*)$",
)
_HARMLESS_PATHS = (
    # Token counts
    r"/(count_tokens|count-tokens|input_tokens|tokenize|detokenize|tokenize-text)$|:(countTokens|computeTokens)$",
    # What is stored for later calls
    r"/(files|uploads|vector_stores|containers|skills|cachedContents|fileSearchStores|fine_tuning)(/|:|$)",
    r"/(assistants|threads)(/(?!runs$)[^/]+)?$|/threads/[^/]+/messages(/[^/]+)?$",
    r"/v1/conversations/conv_[^/]+/items$|/knowledgebases/[^/]+/retrieve$",
    r"/realtime/(client_secrets|sessions|transcription_sessions)$|[/:]cancel$",
    # Ollama's models
    r"/api/(show|pull|push|create|copy|blobs/[^/]+)$",
    # Signing in, settings and telemetry
    r"/(oauth2?|auth|auth_tokens|token|telemetry|analytics|analytics-events|event_logging|metrics)(/|$)",
    r"/v1/(traces|logs)(/ingest)?$|/api/(claude_code|claude_cli_feedback|eval)(/|$)",
    r":(loadCodeAssist|onboardUser|retrieveUserQuota|listExperiments|fetchAdminControls|recordCodeAssistMetrics)$",
    r":setCodeAssistGlobalUserSetting$",
)
_MODEL_PATHS = (
    r"/(completions|complete|chat|generate|generate_stream|interactions|retrieveAndGenerate(Stream)?)$",
    r"/(batches|batch/jobs|batchPredictionJobs|model-invocation-job|async-invoke)$",
    r":(batchGenerateContent|predict|rawPredict|streamRawPredict|generateText|generateMessage|query|streamQuery)$",
    r"/threads(/[^/]+)?/runs$|/submit_tool_outputs$|/sessions/[^/]+/events$|/agents/sessions$",
    r"/(invoke|invoke-with-response-stream|invoke-with-bidirectional-stream|invocations)$",
    r"/agentAliases/[^/]+/sessions/[^/]+/text$|/flows/[^/]+/aliases/[^/]+$",
    r"/(realtime/calls|live/sessions)$",
)
# A GET here has the answers of model calls that were begun earlier, perhaps before the run.
_RESULT_PATHS = lazy_regex(
    r"/batches/[^/]+/results$|/threads/[^/]+/runs/[^/]+/steps$|/sessions/[^/]+/events(/stream)?$"
)
_LIVE_PATHS = lazy_regex(r"/realtime$|/live/|BidiGenerateContent")
_COMPACTION_PATH = "/responses/compact"

# On a live socket, these events only set the session up or take the user's speech in.
_SESSION_EVENTS = re.compile(
    r"(session|transcription_session|input_audio_buffer|conversation|rate_limits)\.[\w.]+|error"
    r"|setupComplete|sessionResumptionUpdate|goAway"
)
# At an unknown endpoint, a field with one of these names shows a prompt or a model's answer.
_PROMPT_FIELDS = frozenset(
    ("model", "model_id", "modelId", "messages", "prompt", "input", "inputs", "inputText", "contents", "instructions")
) | {"tools", "chat_history", "history", "question"}
_ANSWER_FIELDS = frozenset(
    ("choices", "candidates", "completion", "generation", "generations", "generated_text", "answer", "reply")
) | {"tool_calls", "toolCalls", "usage", "usageMetadata", "finish_reason", "stop_reason", "output", "outputs"}
_LEVELS_SEARCHED = 3
_MAX_PATH_LENGTH = 100


def gaps_of_undecoded(exchange: Exchange, path: str, events: Events) -> tuple[Gap, ...]:
    """Return the gap of an exchange that no dialect reads, if it has one. `path` has no query."""
    was_refused = exchange.transfer == "unanswered" or (exchange.status or 0) >= 300
    if was_refused or not _may_call_model(exchange, unquote(path), events):
        return ()
    # A compaction spends tokens, but neither calls a tool nor answers the user.
    hides: tuple[Hidden, ...] = ("usage",) if path.endswith(_COMPACTION_PATH) else MODEL_CALL
    detail = f"{exchange.method} {clip(path, _MAX_PATH_LENGTH)} may be a model call, in an API that isn't decoded"
    return (Gap("undecoded-call", detail, hides),)


def _may_call_model(exchange: Exchange, path: str, events: Events) -> bool:
    if exchange.method == "GET":
        return _RESULT_PATHS.search(path) is not None
    if exchange.method == WEBSOCKET:
        return _socket_may_call_model(exchange, path, events)
    if exchange.method not in ("POST", "PUT") or _matches(_HARMLESS_CALLS, path):
        return False
    if _matches(_MODEL_PATHS, path):
        return True
    if _matches(_HARMLESS_PATHS, path):
        return False
    if exchange.too_large:
        return True

    request = jsonish.loads_or(exchange.request_body)
    if isinstance(request, dict) and "jsonrpc" in request:  # an MCP server, which is a tool
        return False
    content_type = header(exchange.request_headers, "content-type")
    is_opaque = "grpc" in content_type or "proto" in content_type
    is_stream = events.streamed and not exchange.response_body.lstrip().startswith(b"[")
    return is_opaque or is_stream or _shows_model_call(request, events)


def _matches(patterns: tuple[str, ...], path: str) -> bool:
    return any(re.search(pattern, path) for pattern in patterns)


def _socket_may_call_model(exchange: Exchange, path: str, events: Events) -> bool:
    if exchange.too_large:
        return True
    if not exchange.response_body:
        return False
    if _LIVE_PATHS.search(path):
        return not events.items or bool(events.unreadable) or not all(map(_is_session_event, events.items))
    has_output = any(as_str(event.get("type")).startswith("response.output") for event in events.items)
    if path.endswith("/responses"):
        return has_output
    return has_output or _shows_model_call(jsonish.loads_or(exchange.request_body), events)


def _is_session_event(event: Json) -> bool:
    # OpenAI's events have a type. Gemini's have one field, which is named for theirs.
    names = [as_str(event["type"])] if "type" in event else list(event)
    return all(_SESSION_EVENTS.fullmatch(name) for name in names)


def _shows_model_call(request: Any, events: Events) -> bool:
    if not _PROMPT_FIELDS.isdisjoint(_field_names(request, _LEVELS_SEARCHED - 1)):
        return True
    return any(not _ANSWER_FIELDS.isdisjoint(_field_names(event, _LEVELS_SEARCHED)) for event in events.items)


def _field_names(value: Any, levels: int) -> Iterator[str]:
    """Yield the names of an object's fields, and of the objects within it, to so many levels."""
    if not levels:
        return
    for fields in jsonish.as_dicts(value):
        for name, item in fields.items():
            yield name
            yield from _field_names(item, levels - 1)
