"""What a fork with no command keeps of its parent. It has its own copy, so it stays whole if the parent is pruned."""

from msgspec.structs import replace

from tracekit.core import jsonish
from tracekit.core.gaps import EVERYTHING, Gap
from tracekit.core.jsonish import Json
from tracekit.core.transcript import Call, Message, Transcript
from tracekit.exporting.chat import chat_line
from tracekit.forking.plan import ForkPlan
from tracekit.index.catalog import Catalog


def inherited_record(plan: ForkPlan, catalog: Catalog) -> bytes:
    """Write the parent in the chat format, up to the round that is forked, whose response is left empty."""
    parent = plan.parent
    end = plan.round.message
    messages = [
        replace(message, calls=tuple(_without_later_result(call, end) for call in message.calls))
        for message in parent.messages[:end]
    ]
    messages.append(Message("assistant", conversation=plan.round.conversation))
    steps = [*parent.detail.steps[: plan.round.seq - 1], replace(plan.step, stop_reason=None, ended="whole")]
    conversations = parent.detail.conversations[: max(message.conversation for message in messages) + 1]
    detail = replace(parent.detail, messages=messages, steps=steps, conversations=conversations, workspace=None)

    # A gap with no place may lie anywhere, so it is kept.
    gaps = [gap for gap in parent.gaps if (gap.message or 0) < end and (gap.seq or 0) < plan.round.seq]
    if _lost_earlier_exchanges(plan, catalog):
        gaps.append(Gap("missing", "some of the parent's earlier exchanges could not be stored or read", EVERYTHING))
    run = replace(
        parent.run, incomplete=None, seconds=None, cost=None, input_tokens=None, output_tokens=None, fork=None
    )
    rounds = parent.rounds[: plan.fork.round]
    return chat_line(Transcript(run, rounds, {}, detail, replace(parent.caveats, gaps=gaps)))


def _lost_earlier_exchanges(plan: ForkPlan, catalog: Catalog) -> bool:
    number = plan.step.number
    if number is None:
        return False
    return sum(exchange.number <= number for exchange in catalog.lane(plan.parent).exchanges) < number


def _without_later_result(call: Call, end: int) -> Call:
    """Take from a call a result that had yet to come, such as that of the sub-agent which is being forked."""
    if call.result_message is None or call.result_message < end:
        return call
    return replace(call, result=None, result_message=None, ok=None, exit_code=None)


def inherited_facts(plan: ForkPlan, catalog: Catalog) -> Json:
    """Return the facts that were posted before the round. A later or imported one may tell how the run ended."""
    facts: Json = {}
    if plan.parent.detail.origin.format is None:
        for record in catalog.lane(plan.parent).facts:
            if record.after < (plan.step.number or 1):  # a round that was itself inherited has no exchange
                facts |= jsonish.loads(record.values)
    # One that changed later is left out, and so is that of another run in a lane of unlabelled traffic.
    return {key: value for key, value in facts.items() if plan.parent.facts.get(key) == value}
