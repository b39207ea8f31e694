"""The words that the formats of traffic and logs are made of. A run can't be read without them, so they are kept."""

import re

_WORDS = frozenset({
    "action", "added", "additional", "agent", "aggregated", "ai", "allowed", "annotations", "anthropic", "api",
    "application", "args", "arguments", "array", "assistant", "at", "attachment", "attachments", "attributes", "audio",
    "azure", "bedrock", "block", "body", "bool", "boolean", "cache", "cached", "call", "calling", "calls", "cancelled",
    "candidates", "channel", "chat", "choice", "choices", "chunk", "chunks", "citation", "citations", "code", "command",
    "commentary", "compact", "compaction", "complete", "completed", "completion", "completions", "computer", "config",
    "content", "contents", "context", "conversation", "conversations", "converse", "cost", "count", "create", "created",
    "creation", "custom", "data", "declarations", "definition", "definitions", "delta", "description", "details",
    "developer", "document", "done", "double", "duration", "effort", "embedding", "embeddings", "encoding", "encrypted",
    "end", "entries", "environment", "error", "eval", "evaluation", "event", "events", "eventstream", "exception",
    "executable", "executed", "execution", "exit", "explanation", "facts", "failed", "fields", "file", "filename",
    "filter", "final", "finish", "forked", "from", "function", "functions", "gaps", "gcp", "gemini", "gen", "generate",
    "generation", "generations", "google", "grounding", "gzip", "headers", "history", "human", "id", "ids", "image",
    "in", "incomplete", "index", "info", "inline", "input", "inputs", "instance", "instruction", "instructions",
    "instrumentation", "int", "integer", "interaction", "interactions", "interpreter", "interrupted", "invocation",
    "is", "item", "items", "json", "key", "kind", "kwargs", "last", "leaf", "length", "llm", "logprobs", "max", "mcp",
    "message", "messages", "meta", "metadata", "metrics", "mime", "modality", "model", "models", "ms", "msg", "name",
    "names", "namespace", "nano", "number", "object", "observation", "observations", "of", "openai", "openinference",
    "operation", "output", "outputs", "parameters", "parent", "part", "partial", "parts", "patch", "path", "payload",
    "previous", "progress", "prompt", "properties", "provider", "raw", "read", "realtime", "reason", "reasoning",
    "reasons", "record", "redacted", "refusal", "request", "requestor", "required", "resource", "response", "responses",
    "result", "results", "return", "reward", "role", "safety", "sample", "samples", "scenario", "schema", "scope",
    "scores", "search", "seconds", "seeded", "sequence", "server", "session", "sidechain", "signature", "simulations",
    "source", "span", "spans", "spec", "start", "started", "state", "status", "step", "steps", "stop", "stream",
    "string", "subagent", "submission", "subtype", "summary", "system", "task", "termination", "text", "thinking",
    "thought", "thoughts", "thread", "time", "timeline", "timestamp", "token", "tokens", "tool", "tools", "toolset",
    "toolsets", "total", "trace", "tracekit", "traj", "trajectory", "transcript", "trial", "turn", "type", "unix",
    "url", "usage", "usd", "use", "user", "uuid", "value", "values", "version", "vertex", "web", "write",
})  # fmt: skip

_NAME = re.compile(r"[A-Za-z_.-]{1,60}")
_WORD_OF_NAME = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")

# The keys whose value says what a thing is, and those whose value is a position or a count of tokens.
_KEY_OF_KIND = re.compile(r"role|type|subtype|kind|object|event|status|key|\w+(?:_r|R)eason")
_KEY_OF_COUNT = re.compile(r"index|\w+(?:_index|Index|_tokens|Tokens|TokenCount)")

# A pattern for telephone or card numbers finds these too. A client that validates its responses refuses a string in
# place of a time or of an embedding's number, and a model without its date has no price.
_KEY_OF_TIME = re.compile(r"created|(?:created|started|completed|expires)_at|(?:total|load|eval|prompt_eval)_duration")
_KEY_OF_FRACTIONS = re.compile(r"embeddings?|values|logprob|avgLogprobs")
_SMALL_FRACTION = re.compile(r"-?\d{1,2}\.")
_KEYS_OF_MODEL = ("model", "modelVersion")
_VERSION_AND_DATE = re.compile(r"(?:\d{1,2}[.-]){0,2}20\d\d-?\d\d-?\d\d")


def is_format_word(name: str) -> bool:
    """Tell whether a name is made only of those words, such as `assistant`, `tool_calls` or `finishReason`."""
    if not _NAME.fullmatch(name):
        return False
    words = [word.lower() for word in _WORD_OF_NAME.findall(name)]
    return bool(words) and _WORDS.issuperset(words)


def is_format_value(key: str, value: str) -> bool:
    """Tell whether the value of a key in JSON belongs to the format, as in `"role": "assistant"` or `"index": 0`."""
    if value.isdigit():
        return len(value) < 8 and _KEY_OF_COUNT.fullmatch(key) is not None
    return _KEY_OF_KIND.fullmatch(key) is not None and is_format_word(value)


def is_measurement(key: str, number: str) -> bool:
    """Tell whether a key's number is a response's time, a log probability or a part of an embedding."""
    if _KEY_OF_TIME.fullmatch(key):
        return True
    return bool(_KEY_OF_FRACTIONS.fullmatch(key) and _SMALL_FRACTION.match(number))


def is_date_of_model(key: str, matched: str) -> bool:
    """Tell whether a match in a key's value is the date in a model's name."""
    return key in _KEYS_OF_MODEL and _VERSION_AND_DATE.fullmatch(matched) is not None
