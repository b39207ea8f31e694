"""The clock of a recording."""

import time

# Both go on while the machine sleeps: the first on Linux, and the second on macOS.
_ELAPSED = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


class SteadyClock:
    """The time of day, which is read once and then counted on. Setting the system's clock changes no duration."""

    def __init__(self) -> None:
        self._offset = time.time() - time.clock_gettime(_ELAPSED)

    def now(self) -> float:
        return self._offset + time.clock_gettime(_ELAPSED)
