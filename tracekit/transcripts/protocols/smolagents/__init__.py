"""This is the protocol `smolagents`, for that library's CodeAgent and ToolCallingAgent.

`prompts` reads what the library writes: its system prompts, and its feedback on each step. `code` finds the calls in a
CodeAgent's Python, with the `values` that can be known without running it. `agents` puts these together.
"""

from tracekit.transcripts.protocols.protocol import RunProtocol
from tracekit.transcripts.protocols.smolagents.agents import read_run

PROTOCOL = RunProtocol(read_run)
