"""Applying `--model` and `--replace` to the requests that an agent sends once its fork is live."""

from typing import Any
from urllib.parse import quote

from msgspec.structs import replace

from tracekit.core import jsonish
from tracekit.core.errors import TracekitError
from tracekit.core.exchange import Exchange, header
from tracekit.core.jsonish import Json, as_dict
from tracekit.forking.command.histories import HISTORY_FIELDS, MODEL_IN_PATH
from tracekit.forking.command.inheritance import Inheritance
from tracekit.forking.command.reasoning import drop_reasoning, reasoning_sent_in
from tracekit.forking.plan import ForkPlan
from tracekit.providers.decoding import decode
from tracekit.providers.dialect import Request
from tracekit.providers.requests.editing import replace_in_body
from tracekit.record.proxy import signing


class LiveEdits:
    """The changes that a fork makes to the agent's model calls. A role, such as a simulated user, is left alone."""

    def __init__(self, plan: ForkPlan, inheritance: Inheritance) -> None:
        """Refuse what can't be applied to this agent's requests."""
        self.unapplied = {old for old, _ in plan.replacements}
        self._plan = plan
        self._later_exchanges = [exchange for exchange in inheritance.exchanges if not inheritance.is_kept(exchange)]
        if inheritance.forked_exchange:
            _check_applicable(plan, inheritance.forked_exchange)

        parent = inheritance.parent
        detail = parent.detail
        own = detail.conversation(inheritance.forked_step)
        own_models = {conversation.model for conversation in detail.conversations if conversation.line == own.line}
        # A cheaper model that the agent uses for its side work stays as it is.
        self._other_models = {conversation.model for conversation in detail.conversations} - {None, *own_models}
        prompts = [
            (detail.conversation(step).role, parent.messages[step.prompt[0][0]].text)
            for step in detail.model_calls
            if step.prompt
        ]
        self._role_prompts = {text for role, text in prompts if role} - {text for role, text in prompts if not role}
        is_another_model = plan.model is not None and own_models != {plan.model.name}
        self._foreign_reasoning = reasoning_sent_in(inheritance.exchanges) if is_another_model else set()

    def text_not_found(self, first_live: Exchange) -> str | None:
        """Return text to be replaced that is neither in the first live request nor in the parent's later ones."""
        missing = set(self.unapplied)
        for exchange in [first_live, *self._later_exchanges]:
            if missing:
                missing -= self._replace_text(as_dict(jsonish.loads_or(exchange.request_body)))
        return min(missing, default=None)

    def apply(self, sent: Exchange) -> Exchange:
        """Return a request with its edits, or the same object if it has none."""
        if not self._plan.model and not self._plan.replacements:
            return sent
        request = decode(sent).request
        body = jsonish.loads_or(sent.request_body)
        if request is None or not isinstance(body, dict) or self._is_from_a_role(request):
            return sent
        is_to_the_forked_model = request.model not in self._other_models
        if is_to_the_forked_model:
            _check_applicable(self._plan, sent)
        self.unapplied -= self._replace_text(body)
        path = sent.path
        if self._plan.model and is_to_the_forked_model:
            name = self._plan.model.name
            if "model" in body:
                body["model"] = name
            path = MODEL_IN_PATH.sub(lambda match: match[1] + quote(name, safe="@"), path)
            for history in _histories(_fields(body)):
                drop_reasoning(history, self._foreign_reasoning)
        return replace(sent, path=path, request_pieces=[jsonish.dumps(body).encode()])

    def _replace_text(self, body: Json) -> set[str]:
        """Edit a body in place, and return the old texts that it had."""
        fields = _fields(body)
        found = set()
        for old, new in self._plan.replacements:
            replaced, count = replace_in_body(fields, old, new)
            fields.update(replaced)
            if count:
                found.add(old)
        return found

    def _is_from_a_role(self, request: Request) -> bool:
        return bool(request.messages) and request.messages[0].text in self._role_prompts


def _check_applicable(plan: ForkPlan, exchange: Exchange) -> None:
    """Raise TracekitError if the plan's changes can't be made to a request."""
    if not (plan.model or plan.replacements):
        return
    if header(exchange.request_headers, "authorization").startswith(signing.SCHEME):
        raise TracekitError("the agent signs its requests for AWS, so --model and --replace can't change them")
    if plan.model and plan.model.provider != exchange.provider:
        raise TracekitError(
            f"the agent's own client calls {exchange.provider}, so with a command --model can't be {plan.model};"
            f" choose {exchange.provider}/MODEL, or fork without the command"
        )


def _fields(body: Json) -> Json:
    return as_dict(body.get("request")) or body  # Gemini CLI wraps its request


def _histories(fields: Json) -> list[list[Any]]:
    return [fields[name] for name in HISTORY_FIELDS if isinstance(fields.get(name), list)]
