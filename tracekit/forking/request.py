"""Rebuilding the request of the forked round, or saying why it can't be rebuilt."""

from typing import NamedTuple

from tracekit.core import jsonish
from tracekit.core.errors import TracekitError
from tracekit.core.exchange import Exchange
from tracekit.core.jsonish import Json
from tracekit.core.text import quote
from tracekit.core.transcript import PLACEHOLDER
from tracekit.forking.plan import ForkPlan
from tracekit.project.project import Project
from tracekit.providers.client import Model
from tracekit.providers.requests import build_request
from tracekit.providers.requests.prompt import Prompt
from tracekit.providers.requests.stored import stored_prompt


class ForkRequest(NamedTuple):
    """The first live request of a fork with no command."""

    model: Model
    prompt: Prompt


def request_to_resend(plan: ForkPlan, project: Project) -> ForkRequest:
    """Return the round's request with the plan's changes, and warn of how else it differs from the original."""
    exchanges = project.catalog.exchanges(plan.parent)
    try:
        prompt = stored_prompt(plan.parent, plan.step, exchanges)
        _replace_texts(prompt, plan)
        model = plan.model or _model_of_parent(plan, exchanges)
        body = build_request(model, prompt).body
    except TracekitError as error:
        raise TracekitError(f"can't fork {plan.parent.run.short_id} at round {plan.fork.round}: {error}") from None

    for warning in [*_differences(plan, body), *prompt.losses(model)]:
        project.warn(warning)
    return ForkRequest(model, prompt)


def _replace_texts(prompt: Prompt, plan: ForkPlan) -> None:
    """Make the replacements. One that changes nothing is refused, since the fork would seem to have tried it."""
    for old, new in plan.replacements:
        if not prompt.replace(old, new):
            raise TracekitError(
                f"{quote(old)} is in neither the system prompt nor a tool's description; "
                f"`tracekit show {plan.parent.run.short_id} --requests` prints the requests"
            )


def _model_of_parent(plan: ForkPlan, exchanges: list[Exchange]) -> Model:
    """Return the model that the round's request named. Only recorded traffic says whose that is."""
    name = plan.parent.detail.conversation(plan.step).model or plan.step.model
    for exchange in exchanges:
        if exchange.number == plan.step.number and name:
            return Model.parse(f"{exchange.provider}/{name}")
    raise TracekitError(f"the run doesn't say which provider answered; give --model PROVIDER/{name or 'MODEL'}")


def _differences(plan: ForkPlan, body: Json) -> list[str]:
    parent = plan.parent
    positions = parent.request(plan.step)
    sent = {None, *positions}  # a gap with no message may lie in any
    gaps = [gap for gap in parent.gaps if gap.message in sent and "prompt" in gap.hides]
    differences = [f"the request may differ from the original: {gap.detail}" for gap in gaps]
    if PLACEHOLDER in jsonish.dumps(body):
        differences.append(f"the request is sent with {PLACEHOLDER} in place of a secret")
    if plan.step.number is None and all(parent.messages[position].role != "system" for position in positions):
        differences.append("the imported run has no system prompt, so none is sent")
    return list(dict.fromkeys(differences))
