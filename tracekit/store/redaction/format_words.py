"""The words that the formats of traffic and logs are made of. A run can't be read without them, so they are kept."""

import re

_WORDS = frozenset({
    "added", "additional", "agent", "ai", "annotations", "anthropic", "api", "application", "args", "arguments",
    "array", "assistant", "at", "attachment", "attributes", "audio", "azure", "bedrock", "block", "body", "bool",
    "boolean", "cache", "cached", "call", "calls", "cancelled", "candidates", "channel", "chat", "choice", "choices",
    "chunk", "citations", "code", "commentary", "compact", "compaction", "complete", "completed", "completion",
    "completions", "computer", "config", "content", "contents", "context", "conversation", "conversations", "converse",
    "cost", "count", "created", "creation", "custom", "data", "declarations", "definition", "definitions", "delta",
    "description", "details", "developer", "done", "double", "duration", "embeddings", "encoding", "encrypted", "end",
    "entries", "error", "eval", "event", "events", "eventstream", "exception", "executable", "execution", "exit",
    "facts", "failed", "file", "filter", "final", "finish", "function", "functions", "gaps", "gemini", "gen",
    "generate", "generation", "generations", "google", "gzip", "headers", "history", "human", "id", "image", "in",
    "incomplete", "index", "info", "input", "inputs", "instruction", "instructions", "int", "integer", "interaction",
    "interactions", "is", "item", "items", "json", "key", "kind", "kwargs", "length", "llm", "logprobs", "max", "mcp",
    "message", "messages", "meta", "metadata", "mime", "model", "models", "ms", "name", "nano", "number", "object",
    "observation", "observations", "of", "openai", "openinference", "operation", "output", "outputs", "parameters",
    "parent", "part", "partial", "parts", "payload", "progress", "prompt", "properties", "provider", "read", "realtime",
    "reason", "reasoning", "record", "redacted", "refusal", "request", "required", "resource", "response", "responses",
    "result", "results", "role", "safety", "sample", "samples", "scenario", "schema", "scope", "scores", "search",
    "seconds", "seeded", "sequence", "server", "session", "sidechain", "signature", "simulations", "source", "span",
    "spans", "spec", "start", "started", "state", "status", "step", "steps", "stop", "stream", "string", "subagent",
    "subtype", "summary", "system", "task", "text", "thinking", "thought", "thoughts", "time", "timeline", "timestamp",
    "token", "tokens", "tool", "tools", "toolset", "toolsets", "total", "trace", "tracekit", "traj", "trajectory",
    "transcript", "trial", "turn", "type", "unix", "url", "usage", "use", "user", "uuid", "value", "values", "version",
    "vertex", "web",
})  # fmt: skip

_NAME = re.compile(r"[A-Za-z_.-]{1,60}")
_WORD_OF_NAME = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")

# The keys whose value says what a thing is, and those whose value is a position or a count of tokens.
_KEY_OF_KIND = re.compile(r"role|type|subtype|kind|object|event|status|key|\w+(?:_r|R)eason")
_KEY_OF_COUNT = re.compile(r"index|\w+(?:_index|Index|_tokens|Tokens|TokenCount)")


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
