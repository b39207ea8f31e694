"""A stored run that is asked in this process, with messages as Claude Code writes them."""

import json

from tests.support.traffic import exchange
from tracekit.core.settings import SecretSettings
from tracekit.replay.masks import Masks
from tracekit.replay.stored import StoredResponses
from tracekit.store.pieces import cut
from tracekit.store.redaction.secrets import Secrets

PATH = "/v1/messages"
CLAUDE_CODE = "claude-cli/2.1.0 (external, sdk-cli)"


def called(call_id, **arguments):
    return {"role": "assistant", "content": [{"type": "tool_use", "id": call_id, "name": "Bash", "input": arguments}]}


def result(call_id, content, **more):
    return {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call_id, "content": content, **more}]}


def body_of(messages, **fields):
    return json.dumps({"model": "m", "messages": messages, **fields}, ensure_ascii=False).encode()


def stored_exchange(messages, answer):
    stored = exchange(PATH, b"", {"text": answer})
    stored.request_pieces = cut(body_of(messages))
    return stored


def masks_of(patterns=()):
    return Masks.parse(Secrets(SecretSettings(), {}), (), patterns)


class Run:
    def __init__(self, rounds, local_names=None, patterns=(), client=CLAUDE_CODE):
        """Each round is a request's messages and the text of its answer."""
        exchanges = [stored_exchange(messages, answer) for messages, answer in rounds]
        for stored in exchanges:
            stored.request_headers = [("user-agent", client)]
        self.responses = StoredResponses("s #1", exchanges, masks_of(patterns), local_names)

    def answer(self, messages):
        request = self.responses.canonical("POST", PATH, [], body_of(messages))
        stored = self.responses.take(request) or self.responses.repeat_answer("POST", PATH, [])
        assert stored, "\n".join(self.responses.explain_miss(request))
        return json.loads(stored.response_body)["text"]

    def miss(self, messages, **fields):
        """Return the explanation of a request that must miss."""
        request = self.responses.canonical("POST", PATH, [], body_of(messages, **fields))
        assert not self.responses.take(request)
        assert not self.responses.repeat_answer("POST", PATH, [])
        return "\n".join(self.responses.explain_miss(request))
