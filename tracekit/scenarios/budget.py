"""A spending cap, held at the proxy, so that it binds a user's command as it does a script."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from tracekit.core.exchange import Exchange
from tracekit.core.settings import Price
from tracekit.core.text import dollars
from tracekit.providers import prices
from tracekit.providers.decoding import decode
from tracekit.record.launch import Start, Target

if TYPE_CHECKING:
    from aiohttp import web

    from tracekit.record.proxy.relay import Relay
    from tracekit.record.proxy.server import Answer


class Budget:
    """Calls that are under way when the cap is reached still finish, so it can be passed by that much."""

    def __init__(self, cap: float | None, own_prices: Mapping[str, Price]) -> None:
        self._cap, self._prices = cap, own_prices
        self.spent = 0.0
        self.stopped_by = "the cap is $0" if cap == 0 else None
        self.refused: set[Start] = set()

    def count(self, exchange: Exchange) -> None:
        decoded = decode(exchange)
        if not (decoded.request and decoded.response and (decoded.response.usage or decoded.ended == "whole")):
            return
        models = (decoded.response.model, decoded.request.model)
        cost = prices.cost(decoded.response.usage, models, self._prices, exchange.upstream)
        self.spent += cost or 0
        if cost is None:
            self.stopped_by = f"{models[1] or models[0]} is not priced, or reported no usage, so the cap can't be kept"
        elif self._cap is not None and self.spent >= self._cap:
            self.stopped_by = f"{dollars(self.spent)} was spent, and the cap is {dollars(self._cap)}"

    def guarding(self, relay: "Relay | None") -> "Answer":
        from tracekit.record.proxy.responses import error_response

        async def answer(request: "web.BaseRequest", target: Target) -> "web.StreamResponse":
            assert relay is not None
            if not self.stopped_by:
                return await relay.answer(request, target)
            self.refused.add(target.start)
            return error_response(target.provider, 400, f"tracekit: {self.stopped_by}")

        return answer
