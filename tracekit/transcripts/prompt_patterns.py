"""This module searches prompts for the patterns of `[roles]`, `[agents]` and `reply_from`, with a time limit.

Such a pattern decides how a run is read, so one that runs out of time stops the command, and nothing is cached.
"""

import re
from functools import lru_cache

from tracekit.core.errors import TracekitError
from tracekit.core.patterns import BadPattern, PatternTimeout, compile_search

_WHERE = "it is under [roles] or [agents] in tracekit.toml, or in a `reply_from`"

# The message for each pattern that has run out of time, so that a process which goes on doesn't wait for it again.
_timeouts: dict[str, str] = {}


@lru_cache(maxsize=1024)  # most requests have the prompt of the one before
def is_in_prompt(pattern: str, prompt: str) -> bool:
    """Say whether a pattern is found in a prompt. Raises TracekitError if that can't be told."""
    if pattern not in _timeouts:
        try:
            return compile_search(pattern, re.IGNORECASE | re.DOTALL)(prompt) is not None
        except BadPattern as error:
            raise TracekitError(f"{error} ({_WHERE})") from None
        except PatternTimeout as timeout:
            _timeouts[pattern] = f"can't tell whose prompt is whose: {timeout} ({_WHERE})"
    raise TracekitError(_timeouts[pattern])
