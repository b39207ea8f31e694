"""One trace's spans, as the model calls that were made and the tools that were run."""

from collections import Counter
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from msgspec import Struct

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, as_dict, as_str
from tracekit.core.transcript import Call, Message
from tracekit.importers import fields
from tracekit.importers.formats.otel import messages
from tracekit.importers.formats.otel.messages import Events, nested
from tracekit.providers.dialect import Request
from tracekit.providers.drafts import arguments
from tracekit.transcripts.logs import Log, Measures, Observed

_MODEL_OPERATIONS = ("chat", "text_completion", "generate_content", "completion", "llm")
_MAX_ANCESTORS, _MAX_AT_ONCE = 200, 16

# What each convention calls a thing, most specific first.
_INPUT_TOKENS = ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt")
_OUTPUT_TOKENS = ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion")
_CACHE_READS = (
    *("gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_read_input_tokens"),
    "llm.token_count.prompt_details.cache_read",
)
_CACHE_WRITES = (
    *("gen_ai.usage.cache_creation.input_tokens", "gen_ai.usage.cache_creation_input_tokens"),
    "llm.token_count.prompt_details.cache_write",
)
_COSTS = ("llm.cost.total", "gen_ai.usage.cost", "operation.cost")
_TOOL_NAMES = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name", "traceloop.entity.name")
_CALL_IDS = ("gen_ai.tool.call.id", "tool_call.id", "tool.id", "ai.toolCall.id")
_ARGUMENTS = (
    *("gen_ai.tool.call.arguments", "gcp.vertex.agent.tool_call_args", "ai.toolCall.args", "tool_arguments"),
    *("input.value", "traceloop.entity.input"),
)
_RESULTS = (
    *("gen_ai.tool.call.result", "gcp.vertex.agent.tool_response", "ai.toolCall.result", "tool_response"),
    *("output.value", "traceloop.entity.output"),
)


class Span(Struct):
    id: str
    parent: str
    name: str
    start: float | None
    end: float | None
    attributes: Json
    events: Events
    error: str

    def get(self, *names: str) -> Any:
        for name in names:
            try:
                if (value := jsonish.lookup(self.attributes, name)) is not None:
                    return value
            except LookupError:
                continue
        return None

    @property
    def kind(self) -> str:
        names = ("openinference.span.kind", "gen_ai.operation.name", "llm.request.type", "traceloop.span.kind")
        return as_str(self.get(*names)).lower()

    @property
    def is_tool(self) -> bool:
        if self.kind:
            # Google's kit adds a span that sums up parallel calls.
            return self.kind in ("tool", "execute_tool") and "(merged" not in self.name
        return bool(self.get("gen_ai.tool.name", "ai.toolCall.name"))

    @property
    def is_model_call(self) -> bool:
        if self.kind:
            return self.kind in _MODEL_OPERATIONS
        return bool(self.get("gen_ai.request.model", "llm.model_name")) and not self.is_tool


def is_relevant(span: Span) -> bool:
    return span.is_model_call or span.is_tool or span.kind in ("agent", "invoke_agent")


def _flattened(attributes: Json) -> Json:
    """Phoenix nests attributes by the parts of their names."""
    flat: Json = {}
    for key, value in attributes.items():
        is_namespace = isinstance(value, dict) and key in ("llm", "gen_ai", "input", "output")
        flat |= {f"{key}.{name}": item for name, item in _flattened(value).items()} if is_namespace else {key: value}
    return flat


class _Trace:
    def __init__(self, spans: list[Span]) -> None:
        self.spans = sorted(spans, key=lambda span: (span.start or 0, -(span.end or 0)))
        self._by_id = {span.id: span for span in spans}

    def ancestors(self, span: Span) -> Iterator[Span]:
        """Nearest first. A broken file can make a span its own."""
        seen = {span.id}
        while (parent := self._by_id.get(span.parent)) and parent.id not in seen and len(seen) < _MAX_ANCESTORS:
            seen.add(parent.id)
            yield (span := parent)

    def wrappers(self, span: Span) -> Iterator[Span]:
        """The model call spans around this one, as far out as the tool call that it is inside."""
        for ancestor in self.ancestors(span):
            if ancestor.is_tool:
                return
            if ancestor.is_model_call:
                yield ancestor

    def inside(self, span: Span) -> str | None:
        return next((ancestor.id for ancestor in self.ancestors(span) if ancestor.is_tool), None)

    def model_calls(self) -> list[list[Span]]:
        """One call can have a span from each layer that it passed through. The innermost comes first."""
        calls = [[span, *self.wrappers(span)] for span in self.spans if span.is_model_call]
        wrapping = Counter(wrapper.id for layers in calls for wrapper in layers[1:2])
        distinct: list[list[Span]] = []
        for first, *outer in (layers for layers in calls if layers[0].id not in wrapping):
            # A span around several calls has their totals.
            layers = [first, *takewhile(lambda wrapper: wrapping[wrapper.id] == 1, outer)]
            if twin := next((one for one in distinct[: -_MAX_AT_ONCE - 1 : -1] if _is_twin(first, one[0])), None):
                twin[:0] = layers
            else:
                distinct.append(layers)
        return distinct


def _is_twin(span: Span, earlier: Span) -> bool:
    """A framework and its client may each have a span for a call, with neither the other's parent."""
    if span.name == earlier.name or not (span.start and span.start < (earlier.end or 0)):
        return False
    ours, theirs = (messages.read_output(one.attributes, one.events) for one in (span, earlier))
    if ours is None or theirs is None:
        return (response := span.get("gen_ai.response.id")) is not None and response == earlier.get(
            "gen_ai.response.id"
        )
    return ours.text == theirs.text and [one.identity for one in ours.calls] == [one.identity for one in theirs.calls]


def _observe(layers: list[Span], is_nested: bool) -> Observed:
    first = layers[0]
    merged = Span("", "", "", None, None, {k: v for span in layers[::-1] for k, v in span.attributes.items()}, [], "")
    inputs = (messages.read_input(span.attributes, span.events) for span in layers)
    outputs = (messages.read_output(span.attributes, span.events) for span in layers)
    reply = next((one for one in outputs if one and (one.text or one.calls)), Message("assistant"))
    asked_for = merged.get("gen_ai.request.model") or as_dict(
        nested(merged.attributes, "llm.invocation_parameters")
    ).get("model")
    answered_by = as_str(merged.get("gen_ai.response.model", "llm.model_name") or asked_for) or None
    usage = fields.usage(
        *(merged.get(*names) for names in (_INPUT_TOKENS, _OUTPUT_TOKENS, _CACHE_READS, _CACHE_WRITES))
    )
    ms = fields.milliseconds(first.start, first.end)
    tools = messages.read_tools(merged.attributes)
    return Observed(
        Request(next(filter(None, inputs), []), tools, as_str(asked_for) or answered_by),
        reply,
        Measures(usage, fields.amount(merged.get(*_COSTS)), answered_by, first.start, ms),
        first.error,
        is_nested,
    )


def _tool_call(span: Span) -> Call:
    name = as_str(span.get(*_TOOL_NAMES)) or span.name.removeprefix("execute_tool ")
    result = span.get(*_RESULTS)
    text = span.error or None if result is None else messages.result_text(result)
    return Call(name, arguments(span.get(*_ARGUMENTS)), jsonish.as_text(span.get(*_CALL_IDS)), result=text)


def _asked_for(ran: Call, waiting: list[Call]) -> Call | None:
    """The call in a model's output that a tool's span is the running of."""
    same_name = [call for call in waiting if call.name == ran.name]
    candidates = (
        *(call for call in waiting if ran.id and call.id == ran.id),
        *(call for call in same_name if call.identity == ran.identity),
        *same_name,
        # A framework may give the span a name of its own, with a prefix or in another case.
        *(call for call in waiting if _letters(call.name) in _letters(ran.name)),
    )
    return next(iter(candidates), None)


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


def read_trace(spans: list[Span]) -> Log:
    for span in spans:
        span.attributes = _flattened(span.attributes)
    trace, log = _Trace(spans), Log([])
    # With no span for its model calls, an agent's own span still has what went in and came out.
    agents = [[span] for span in trace.spans if span.kind in ("agent", "invoke_agent")][:1]
    calls = {layers[0].id: layers for layers in trace.model_calls() or agents}
    latest: dict[str | None, Observed] = {}  # by the tool call that it was made inside
    waiting: list[Call] = []
    for span in trace.spans:
        inside = trace.inside(span) if span.id in calls or span.is_tool else None
        if span.id in calls:
            log.observed.append(one := _observe(calls[span.id], inside is not None))
            latest[inside], waiting = one, [*one.reply.calls, *waiting]
        elif span.is_tool:
            ran, outer = _tool_call(span), next((one for one in trace.ancestors(span) if one.is_tool), None)
            if outer and inside not in latest and _letters(ran.name) in _letters(_tool_call(outer).name):
                continue  # the same call, seen by another layer
            if call := _asked_for(ran, waiting):
                call.result, waiting = ran.result, [one for one in waiting if one is not call]
                continue
            if span.name.startswith("handoff") and not span.get(*_TOOL_NAMES):
                continue  # what a call to transfer_to_… led to
            # No output shows it, as where message content isn't captured.
            if inside not in latest:
                latest[inside] = Observed(Request(), Message("assistant"), Measures(), nested=inside is not None)
                log.observed.append(latest[inside])
            latest[inside].reply.calls += (ran,)
    log.started_at, log.seconds = fields.extent(at for span in spans for at in (span.start, span.end))
    if not any(one.request.messages or one.reply.text for one in log.observed):
        log.incomplete = "its spans hold no messages; the instrumentation must be told to capture content"
    return log
