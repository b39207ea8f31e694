"""Building a log from a stream of events, which doesn't mark where one response ends and the next begins."""

from tracekit.core.transcript import Message
from tracekit.providers.drafts import MessageDraft
from tracekit.transcripts.logs import Log


class StreamedLog:
    """A log with a response that is still being written. A result or a prompt ends that response."""

    def __init__(self) -> None:
        self.log = Log([])
        self.response = MessageDraft("assistant")

    def add(self, message: Message) -> None:
        """Add a result or a prompt."""
        self.end_response()
        self.log.add(message)

    def end_response(self) -> None:
        if self.response.content or self.response.gaps:
            self.log.add(self.response.message())
            self.response = MessageDraft("assistant")
