"""Our own regular expressions, compiled when they are first used.

Every grading loads about a hundred, and uses a few. Start-up is most of a small re-grade.
"""

import re
from typing import Any, cast


def lazy_regex(source: str, flags: int = 0) -> re.Pattern[str]:
    """Stand in for `re.compile`. The result has a pattern's methods, but can't be passed to the functions of `re`."""
    return cast("re.Pattern[str]", _LazyRegex(source, flags))


class _LazyRegex:
    def __init__(self, source: str, flags: int) -> None:
        self.pattern = source
        self._flags = flags

    def __getattr__(self, name: str) -> Any:
        """Python calls this only for a missing attribute, so each method is looked up once."""
        value = getattr(re.compile(self.pattern, self._flags), name)
        setattr(self, name, value)
        return value
