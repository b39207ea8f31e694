"""This module finds what a client sent between two responses."""

from functools import cached_property

from tracekit.core.transcript import Message, Round


class Neighbours:
    """The positions of the messages on either side of each response, up to the next one in its conversation."""

    def __init__(self, rounds: list[Round], messages: list[Message]) -> None:
        self._rounds = rounds
        self._messages = messages

    def before(self, response_position: int) -> list[int]:
        return self._by_response[response_position][0]

    def after(self, response_position: int) -> list[int]:
        return self._by_response[response_position][1]

    @cached_property
    def _by_response(self) -> dict[int, tuple[list[int], list[int]]]:
        responses = {round_.message for round_ in self._rounds}
        by_response = {}
        since_response: dict[int, list[int]] = {}  # by conversation
        for position, message in enumerate(self._messages):
            stretch = since_response.setdefault(message.conversation, [])
            if position in responses:
                since_response[message.conversation] = []
                by_response[position] = (stretch, since_response[message.conversation])
            else:
                stretch.append(position)
        return by_response
