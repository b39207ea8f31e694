"""The proxy's handler for a fork: stored responses first, and then the upstream's."""

from aiohttp import WSMsgType, web
from multidict import CIMultiDict

from tracekit.core.errors import TracekitError
from tracekit.core.exchange import WEBSOCKET, Exchange, Headers, replayed_model
from tracekit.forking.command.edits import LiveEdits
from tracekit.forking.command.following import Follower, Strayed
from tracekit.forking.command.inheritance import Inheritance
from tracekit.project.project import Project
from tracekit.providers.endpoints import upstream_url
from tracekit.record.launch import Launch, Target
from tracekit.record.proxy.responses import end_to_end, error_response
from tracekit.record.proxy.server import Handler
from tracekit.record.proxy.websocket import is_websocket
from tracekit.record.recorder import Recorder
from tracekit.replay.responder import StoredSender
from tracekit.scenarios.spending_cap import SpendingCap

_REFUSED = 400  # SDKs don't retry this
_UPGRADE_REQUIRED = 426


class ForkHandler(StoredSender, Handler):
    """Answers each launch as its follower says, and keeps what goes live under the spending cap."""

    def __init__(
        self, project: Project, recorder: Recorder, inheritance: Inheritance, edits: LiveEdits, max_cost: float | None
    ) -> None:
        super().__init__(recorder, body_limit=recorder.body_limit, paced=False)
        self.followers: dict[Launch, Follower] = {}
        self.cap = SpendingCap(recorder, max_cost, project.settings.prices)
        self._relay = self.cap.relay
        self._inheritance = inheritance
        self._edits = edits
        self._warn = recorder.warn
        recorder.on_exchange = self._count_if_live  # in place of the cap's own count

    def open(self) -> None:
        self._relay.open()

    async def close(self) -> None:
        await self._relay.close()

    async def answer(self, request: web.BaseRequest, target: Target) -> web.StreamResponse:
        parent = self._inheritance.parent.run
        label = target.label
        if label.scenario not in (None, parent.scenario) or label.trial not in (None, parent.trial):
            problem = f"a fork of {parent.title} answers no other run; have the command run only $TRACEKIT_SCENARIO"
            self._warn(problem)
            return _refusal(target, problem)
        headers = end_to_end(request.headers)
        if is_websocket(request):
            return await self._answer_websocket(request, target, headers)

        body = await request.content.read()
        sent = _as_exchange(target, request.method, headers, self._decompress(body, headers))
        try:
            stored = await self.followers[target.launch].answer(sent)
        except Strayed as strayed:
            return _refusal(target, str(strayed))
        if stored is None:
            return await self._go_live(request, target, sent, body)
        async with self._capturing(target, request.method, headers, body) as capture:
            return await self._send_response(request, stored, capture)

    async def _go_live(
        self, request: web.BaseRequest, target: Target, sent: Exchange, body: bytes
    ) -> web.StreamResponse:
        if self.cap.stop_reason:
            return await self.cap.answer(request, target)
        try:
            edited = self._edits.apply(sent)
        except TracekitError as error:
            self._warn(str(error))
            return _refusal(target, str(error))
        if edited is sent:
            return await self._relay.answer(request, target, body)
        headers = CIMultiDict(request.headers)
        headers.popall("Content-Encoding", None)
        headers["Content-Length"] = str(len(edited.request_body))
        url = upstream_url(target.provider, target.upstream, edited.path) if edited.path != sent.path else target.url
        return await self._relay.answer(
            request.clone(headers=headers), target._replace(path=edited.path, url=url), edited.request_body
        )

    async def _answer_websocket(self, request: web.BaseRequest, target: Target, headers: Headers) -> web.StreamResponse:
        """Give the inherited rounds over a WebSocket, as the parent had them, and then hang up.

        The upstream knows nothing of those rounds. A client that is refused sends its whole history over HTTP.
        """
        follower = self.followers[target.launch]
        used_websocket = any(exchange.method == WEBSOCKET for exchange in self._inheritance.kept)
        if follower.is_live or follower.problem or not used_websocket:
            return error_response(target.provider, _UPGRADE_REQUIRED, "tracekit fork: live rounds go over HTTP")
        socket = web.WebSocketResponse(max_msg_size=self._body_limit)
        await socket.prepare(request)
        async for message in socket:
            if message.type not in (WSMsgType.TEXT, WSMsgType.BINARY):
                break
            body = message.data.encode() if message.type == WSMsgType.TEXT else message.data
            try:
                stored = await follower.answer(_as_exchange(target, WEBSOCKET, headers, body))
            except Strayed:
                break
            if stored is None:
                break
            async with self._capturing(target, WEBSOCKET, headers, body) as capture:
                await self._send_events(socket, stored, capture)
        await socket.close()
        return socket

    def _count_if_live(self, exchange: Exchange) -> None:
        if replayed_model(exchange) is None:
            self.cap.count(exchange)


def _as_exchange(target: Target, method: str, headers: Headers, body: bytes) -> Exchange:
    """Describe a request that has no response yet."""
    return Exchange(
        started_at=0,
        provider=target.provider,
        method=method,
        path=target.path,
        request_headers=headers,
        request_pieces=[body],
    )


def _refusal(target: Target, problem: str) -> web.Response:
    response = error_response(target.provider, _REFUSED, f"tracekit fork: {problem}")
    response.headers["x-should-retry"] = "false"
    return response
