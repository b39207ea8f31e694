"""Forks to another provider, whose requests the official SDKs' types must accept."""

import json

from aiohttp import web

from tests.support.dialects import any_dialect
from tests.support.sdk_types import check_against_sdk
from tests.support.traffic import chat, store_traffic
from tests.support.upstream import Says

TOOLS = [{"type": "function", "function": {"name": "look", "description": "Look.", "parameters": {"type": "object"}}}]
CHECKS = "scenario: s\nchecks: [{calls_tool: look}, {reply_mentions_all: [blue]}]"


def store_parent(tk, sea="The sea is blue."):
    """Store a run that looks at the sky and then at the sea, and gives the wrong answer."""
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "What colour?"}]
    exchanges = []
    for place, result in [("sky", "The sky is blue."), ("sea", sea)]:
        function = {"name": "look", "arguments": json.dumps({"at": place})}
        answer = {"role": "assistant", "tool_calls": [{"id": f"look:{place}", "function": function}]}
        exchanges.append(chat(messages, answer, TOOLS))
        messages += [answer, {"role": "tool", "tool_call_id": f"look:{place}", "content": result}]
    exchanges.append(chat(messages, {"role": "assistant", "content": "Red."}, TOOLS))
    tk.grader(CHECKS)
    return store_traffic(tk, *exchanges)[0].run.id


def look_at_the_sea(request):
    return Says("It is blue.") if "The sea is" in json.dumps(request) else Says(calls=[("look", {"at": "sea"})])


def fork(tk, parent, model, *options, status=0):
    """Fork a run at its second round, and give the new run."""
    known = {run.id for run in tk.project.catalog.runs}
    tk("fork", parent, "--round", "2", "--model", model, *options, status=status)
    return next(run for run in tk.project.catalog.runs if run.id not in known)


def test_a_fork_goes_from_openai_to_anthropic_and_back(tk, upstream):
    upstream.handler = any_dialect(upstream)
    upstream.model = look_at_the_sea
    at_anthropic = fork(tk, store_parent(tk), "anthropic/claude-opus-5-5")
    fork(tk, at_anthropic.id, "openai/gpt-5.6-terra")

    assert [received.path for received in upstream.received] == ["/v1/messages"] * 2 + ["/v1/responses"] * 2
    for received in upstream.received:
        check_against_sdk(received.path, received.json)
        assert b"The sky is blue." in received.body


def test_a_fork_passes_although_its_first_try_was_refused_for_its_signatures(tk, upstream):
    async def refuse_the_second_request(request, body):
        if len(upstream.received) == 2:
            return web.json_response({"error": {"message": "Invalid `signature` in `thinking` block"}}, status=400)
        return await upstream.as_model(request, body)

    upstream.handler = refuse_the_second_request
    upstream.script(Says(calls=[("look", {"at": "sea"})], thinking="Hm."), Says("It is blue."))
    assert not fork(tk, store_parent(tk), "anthropic/claude-opus-5-5").incomplete
    assert [b"Hm." in received.body for received in upstream.received] == [False, True, False]


def test_a_stored_result_is_not_sent_without_its_image(tk, upstream):
    upstream.model = look_at_the_sea
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 400}}
    parent = store_parent(tk, sea=[{"type": "text", "text": "The sea is:"}, image])
    assert "no stored run has a result" in fork(tk, parent, "anthropic/claude-opus-5-5", status=3).incomplete
