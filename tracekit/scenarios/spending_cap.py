"""The spending cap is enforced at the proxy, so that it binds a user's command as it does a script."""

import threading
from collections.abc import Mapping

from aiohttp import web

from tracekit.core.exchange import Exchange
from tracekit.core.settings import Price
from tracekit.core.text import dollars
from tracekit.providers import prices
from tracekit.providers.decoding import decode
from tracekit.record.launch import Launch, Target
from tracekit.record.proxy.relay import Relay
from tracekit.record.proxy.responses import error_response
from tracekit.record.proxy.server import Handler
from tracekit.record.recorder import Recorder


class SpendingCap(Handler):
    """The handler that passes requests to the relay until `max_cost` is spent, and refuses them from then on.

    Calls that are under way when the cap is reached still finish, so it can be passed by that much.
    """

    def __init__(self, recorder: Recorder, max_cost: float | None, own_prices: Mapping[str, Price]) -> None:
        """It relays through `recorder`, and counts each exchange that the recorder stores."""
        self.stop_reason = "the cap is $0" if max_cost == 0 else None
        self.refused_launches: set[Launch] = set()
        self.relay = Relay(recorder)
        self._max_cost = max_cost
        self._own_prices = own_prices
        self._spent = 0.0
        self._lock = threading.Lock()  # large exchanges are counted from other threads
        recorder.on_exchange = self.count

    def open(self) -> None:
        self.relay.open()

    async def close(self) -> None:
        await self.relay.close()

    async def answer(self, request: web.BaseRequest, target: Target) -> web.StreamResponse:
        if not self.stop_reason:
            return await self.relay.answer(request, target)
        self.refused_launches.add(target.launch)
        return error_response(target.provider, 400, f"tracekit: {self.stop_reason}")

    def count(self, exchange: Exchange) -> None:
        """Add the cost of an exchange that is over, if it was a model call."""
        if self._max_cost is None:
            return
        try:
            self._count(exchange, self._max_cost)
        except Exception:
            self.stop_reason = "a model call could not be priced, so the cap can't be kept"
            raise

    def _count(self, exchange: Exchange, max_cost: float) -> None:
        decoded = decode(exchange)
        request = decoded.request
        response = decoded.response
        if not request or not response:
            return
        if not response.usage and decoded.ended != "whole":
            return
        cost = prices.cost(response.usage, (response.model, request.model), self._own_prices, exchange.upstream)
        if cost is None:
            model = request.model or response.model
            self.stop_reason = f"{model} is not priced, or reported no usage, so the cap can't be kept"
            return
        with self._lock:
            self._spent += cost
            if self._spent >= max_cost:
                self.stop_reason = f"{dollars(self._spent)} was spent, and the cap is {dollars(max_cost)}"
