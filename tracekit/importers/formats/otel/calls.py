"""The reader that turns the spans of one trace into the model calls that were made and the tools that were run."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from tracekit.core import jsonish
from tracekit.core.gaps import EVERYTHING, MODEL_CALL, Gap, unknown_content
from tracekit.core.jsonish import Json, as_dict, as_str
from tracekit.core.transcript import Call, Message, Usage
from tracekit.importers import fields
from tracekit.importers.formats.otel import messages
from tracekit.importers.formats.otel.parts import HIDDEN_CONTENT, UNCAPTURED_ARGUMENTS, result_text
from tracekit.importers.formats.otel.raw_responses import add_what_was_left_out
from tracekit.importers.formats.otel.spans import Span, first_attribute
from tracekit.importers.formats.otel.usage import read_usage
from tracekit.providers.dialect import Request
from tracekit.providers.drafts import arguments_text
from tracekit.transcripts.logs import CallDetails, Log, ObservedCall

_MAX_ANCESTORS = 200
# A second span of the same model call is looked for among this many of the latest calls.
_MAX_CONCURRENT_CALLS = 16
# Phoenix nests the attributes under these names, where others join the names with dots.
_NESTED_NAMESPACES = ("llm", "gen_ai", "input", "output")

# The attribute names that the conventions have for each thing, the most specific first.
_COSTS = ("llm.cost.total", "gen_ai.usage.cost", "operation.cost")
_TOOL_NAMES = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name", "traceloop.entity.name")
_CALL_IDS = ("gen_ai.tool.call.id", "tool_call.id", "tool.id", "ai.toolCall.id")
_ARGUMENTS = (
    "gen_ai.tool.call.arguments",
    "gcp.vertex.agent.tool_call_args",
    "ai.toolCall.args",
    "tool_arguments",
    "input.value",
    "traceloop.entity.input",
)
_RESULTS = (
    "gen_ai.tool.call.result",
    "gcp.vertex.agent.tool_response",
    "ai.toolCall.result",
    "tool_response",
    "output.value",
    "traceloop.entity.output",
)

_NO_OUTPUT = Gap("missing", "a model call's span doesn't hold its response")
_NO_INPUT = Gap("missing", "a model call's span doesn't hold its prompt", ("prompt",))
_NO_MODEL_SPAN = Gap("missing", "the agent's model calls have no spans", MODEL_CALL)
_DROPPED_CONTENT = Gap("missing", "a span lost attributes or events at a limit of the SDK's", EVERYTHING)

# The spans of one model call, one from each layer of instrumentation that it passed through. The innermost is first.
_Layers = list[Span]


def read_trace(spans: list[Span]) -> Log:
    for span in spans:
        span.attributes = _flatten(span.attributes)
    tree = _SpanTree(spans)
    model_calls = tree.model_calls()
    gaps = tree.gaps()
    if not model_calls:
        gaps.append(_NO_MODEL_SPAN)
        # The first agent's own span still has what went in and what came out.
        model_calls = [[span] for span in tree.spans if span.is_agent][:1]
    layers_by_id = {layers[0].id: layers for layers in model_calls}

    collector = _CallCollector()
    for span in tree.spans:
        if span.id in layers_by_id:
            collector.add_model_call(layers_by_id[span.id], tree.enclosing_tool(span))
        elif span.is_tool:
            collector.add_tool_span(span, tree.enclosing_tool(span))

    for model_call in collector.model_calls:
        _flag_uncaptured_arguments(model_call.reply)
        if not model_call.request.messages and not model_call.error:
            gaps.append(_NO_INPUT)

    log = Log([], observed_calls=collector.model_calls, gaps=list(dict.fromkeys(gaps)))
    if not any(read_usage(span.attributes) for span in spans if span.is_model_call):
        log.usage = tree.summed_usage()
    timestamps = [span.start for span in spans] + [span.end for span in spans]
    log.started_at, log.seconds = fields.start_and_duration(timestamps)
    if not any(model_call.request.messages or model_call.reply.text for model_call in log.observed_calls):
        log.incomplete = "its spans hold no messages; the instrumentation must be told to capture content"
    return log


def _flag_uncaptured_arguments(reply: Message) -> None:
    for call in reply.calls:
        if call.arguments == UNCAPTURED_ARGUMENTS:
            call.arguments = "{}"
            reply.gaps += (Gap("missing", f"no span holds the arguments of {call.name}", ("arguments",)),)


def _flatten(attributes: Json) -> Json:
    """Give dotted names to the attributes that Phoenix nests."""
    flat: Json = {}
    for key, value in attributes.items():
        if isinstance(value, dict) and key in _NESTED_NAMESPACES:
            for inner_key, inner_value in _flatten(value).items():
                flat[f"{key}.{inner_key}"] = inner_value
        else:
            flat[key] = value
    return flat


class _SpanTree:
    """The spans of one trace, in the order in which they started, with the links to their parents."""

    def __init__(self, spans: list[Span]) -> None:
        self.spans = sorted(spans, key=lambda span: (span.start or 0, -(span.end or 0)))
        self._by_id = {span.id: span for span in spans}

    def enclosing_tool(self, span: Span) -> Span | None:
        """Return the nearest tool span around a span, or None."""
        for ancestor in self._ancestors(span):
            if ancestor.is_tool:
                return ancestor
        return None

    def model_calls(self) -> list[_Layers]:
        """Group the model call spans by the call that they describe."""
        chains = [(span, self._wrappers(span)) for span in self.spans if span.is_model_call]
        # For each model call span, the number of others that are directly inside it.
        wrapped_counts = Counter(wrappers[0].id for _, wrappers in chains if wrappers)
        calls: list[_Layers] = []
        for span, wrappers in chains:
            if span.id in wrapped_counts:
                continue
            layers = [span]
            for wrapper in wrappers:
                if wrapped_counts[wrapper.id] != 1:  # a span around several calls has their totals
                    break
                layers.append(wrapper)
            same_call = _find_same_call(span, calls)
            if same_call:
                same_call[:0] = layers
            else:
                calls.append(layers)
        return calls

    def gaps(self) -> list[Gap]:
        """Return the gaps of spans that aren't understood, or that lost content."""
        gaps = []
        understood = [span for span in self.spans if span.is_model_call or span.is_tool]
        for span in understood:
            gaps += messages.gaps_of_events(span)
            if span.has_dropped_content:
                gaps.append(_DROPPED_CONTENT)
        unknown = [span for span in self.spans if span.is_of_unknown_kind]
        if unknown:
            # Frameworks have their own names for the spans that only group others.
            grouping_ids = {ancestor.id for span in understood for ancestor in self._ancestors(span)}
            gaps += [
                unknown_content("span kind", span.kind, MODEL_CALL) for span in unknown if span.id not in grouping_ids
            ]
        return gaps

    def summed_usage(self) -> Usage | None:
        """Add up the outermost spans that have usage, since a span around others has their totals."""
        usages = {span.id: read_usage(span.attributes) for span in self.spans if span.is_agent or span.is_model_call}
        return fields.total_usage(
            usages[span.id]
            for span in self.spans
            if span.id in usages and not any(usages.get(ancestor.id) for ancestor in self._ancestors(span))
        )

    def _ancestors(self, span: Span) -> Iterator[Span]:
        """Yield a span's ancestors, the nearest first. In a broken file, a span can be its own ancestor."""
        seen = {span.id}
        parent = self._by_id.get(span.parent_id)
        while parent and parent.id not in seen and len(seen) < _MAX_ANCESTORS:
            seen.add(parent.id)
            yield parent
            parent = self._by_id.get(parent.parent_id)

    def _wrappers(self, span: Span) -> list[Span]:
        """Return the model call spans around a span, as far out as the tool call that it is inside."""
        wrappers = []
        for ancestor in self._ancestors(span):
            if ancestor.is_tool:
                break
            if ancestor.is_model_call:
                wrappers.append(ancestor)
        return wrappers


def _find_same_call(span: Span, earlier_calls: list[_Layers]) -> _Layers | None:
    """Find a recent model call that a span describes again.

    A framework and its client may each have a span for a call, with neither span the parent of the other.
    """
    for layers in reversed(earlier_calls[-_MAX_CONCURRENT_CALLS:]):
        if _is_same_call(span, layers[0]):
            return layers
    return None


def _is_same_call(span: Span, earlier: Span) -> bool:
    overlaps = span.start and span.start < (earlier.end or 0)
    if not overlaps:
        return False
    response_id = span.get("gen_ai.response.id")
    has_same_id = response_id is not None and response_id == earlier.get("gen_ai.response.id")
    if span.name == earlier.name and not has_same_id:
        return False
    output = messages.read_output(span)
    earlier_output = messages.read_output(earlier)
    if output is None or earlier_output is None:
        return has_same_id
    if output.text != earlier_output.text:
        return False
    return [call.identity for call in output.calls] == [call.identity for call in earlier_output.calls]


class _CallCollector:
    """The model calls of a trace, collected in order. Each tool span gives its result to the call that asked for it."""

    def __init__(self) -> None:
        self.model_calls: list[ObservedCall] = []
        # The latest model call inside each tool span, by the id of that span, or None for the top level.
        self._latest: dict[str | None, ObservedCall] = {}
        self._unanswered: list[Call] = []  # those of the latest response first

    def add_model_call(self, layers: _Layers, enclosing_tool: Span | None) -> None:
        model_call = _read_model_call(layers, is_nested=enclosing_tool is not None)
        self.model_calls.append(model_call)
        self._latest[enclosing_tool.id if enclosing_tool else None] = model_call
        self._unanswered = [*model_call.reply.calls, *self._unanswered]

    def add_tool_span(self, span: Span, enclosing_tool: Span | None) -> None:
        executed = _read_tool_call(span)
        scope = enclosing_tool.id if enclosing_tool else None
        if enclosing_tool and scope not in self._latest and _is_named_in(executed, _read_tool_call(enclosing_tool)):
            return  # the same call, seen by another layer
        requested = _find_requested_call(executed, self._unanswered)
        if requested:
            requested.result = requested.result if executed.result is None else executed.result
            requested.ok = executed.ok
            if requested.arguments == UNCAPTURED_ARGUMENTS:
                requested.arguments = executed.arguments
            self._unanswered = [call for call in self._unanswered if call is not requested]
            return
        if span.name.startswith("handoff") and not span.get(*_TOOL_NAMES):
            return  # the handoff that a call to transfer_to_… led to
        # No model's output shows this call, as happens where message content isn't captured.
        if scope not in self._latest:
            placeholder = ObservedCall(
                Request(), Message("assistant", gaps=(_NO_MODEL_SPAN,)), CallDetails(), nested=scope is not None
            )
            self._latest[scope] = placeholder
            self.model_calls.append(placeholder)
        self._latest[scope].reply.calls += (executed,)


def _read_model_call(layers: _Layers, is_nested: bool) -> ObservedCall:
    innermost = layers[0]
    attributes: Json = {}
    for span in reversed(layers):  # where layers disagree, the inner one wins
        attributes |= span.attributes
    requested_model = first_attribute(attributes, "gen_ai.request.model")
    if not requested_model:
        requested_model = as_dict(messages.read_attribute(attributes, "llm.invocation_parameters")).get("model")
    model = as_str(first_attribute(attributes, "gen_ai.response.model", "llm.model_name") or requested_model) or None
    stop_reasons = [messages.read_stop_reason(span) for span in layers]
    details = CallDetails(
        usage=read_usage(attributes),
        stop_reason=next(filter(None, stop_reasons), None),
        cost=fields.as_amount(first_attribute(attributes, *_COSTS)),
        model=model,
        started_at=innermost.start,
        ms=fields.elapsed_ms(innermost.start, innermost.end),
    )
    request = Request(
        messages=_first_input(layers),
        tools=messages.read_tools(attributes),
        model=as_str(requested_model) or model,
        forces_call=messages.forces_call(attributes),
    )
    reply = _first_reply(layers)
    add_what_was_left_out(reply, attributes)
    return ObservedCall(request=request, reply=reply, details=details, error=innermost.error, nested=is_nested)


def _first_input(layers: _Layers) -> list[Message]:
    for span in layers:
        input_messages = messages.read_input(span)
        if input_messages:
            return input_messages
    return []


def _first_reply(layers: _Layers) -> Message:
    """Return the response from the innermost layer that says anything, or else from any that has one."""
    replies = [reply for reply in map(messages.read_output, layers) if reply is not None]
    for reply in replies:
        if reply.text or reply.calls:
            return reply
    if replies:
        return replies[0]
    return Message("assistant", gaps=() if layers[0].error else (_NO_OUTPUT,))


def _read_tool_call(span: Span) -> Call:
    arguments = _read_arguments(span)
    result = span.get(*_RESULTS)
    call = Call(
        name=as_str(span.get(*_TOOL_NAMES)) or span.name.removeprefix("execute_tool "),
        arguments=UNCAPTURED_ARGUMENTS if arguments in (None, *HIDDEN_CONTENT) else arguments_text(arguments),
        id=jsonish.as_text(span.get(*_CALL_IDS)),
        result=(span.error or None) if result in (None, *HIDDEN_CONTENT) else result_text(result),
    )
    if span.error:
        call.ok = False
    elif span.is_marked_ok or result is not None:
        call.ok = True
    return call


def _read_arguments(span: Span) -> Any:
    """Read a tool span's arguments. For smolagents they are those of a Python call, some of them by position."""
    written = span.get(*_ARGUMENTS)
    wrapper = as_dict(messages.read_attribute(span.attributes, "input.value"))
    if not wrapper.keys() >= {"args", "kwargs", "sanitize_inputs_outputs"}:
        return written
    names = as_dict(messages.read_attribute(span.attributes, "tool.parameters"))
    values = fields.as_list(wrapper["args"])
    if len(values) > len(names):
        return written
    return dict(zip(names, values, strict=False)) | as_dict(wrapper["kwargs"])


def _find_requested_call(executed: Call, unanswered: list[Call]) -> Call | None:
    """Find the call in a model's output that a tool span executed, by the best evidence that there is."""
    same_id = [call for call in unanswered if executed.id and call.id == executed.id]
    same_name = [call for call in unanswered if call.name == executed.name]
    same_arguments = [call for call in same_name if call.identity == executed.identity]
    similar_name = [call for call in unanswered if _is_named_in(call, executed)]
    candidates = same_id or same_arguments or same_name or similar_name
    return candidates[0] if candidates else None


def _is_named_in(call: Call, other: Call) -> bool:
    """Tell whether a call's name is within another's. A framework may add a prefix to a name, or change its case."""
    return _letters_and_digits(call.name) in _letters_and_digits(other.name)


def _letters_and_digits(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))
