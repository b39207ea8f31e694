"""The errors that a user can cause. Their text says what failed, where, and what to do next."""


class TracekitError(Exception):
    """An error that the user can correct: the command line, a grader or an input file is wrong."""


class ReplayMiss(TracekitError):
    """A replayed program made a request that wasn't stored."""


class FileError(TracekitError):
    """A mistake at a known place in a file."""

    def __init__(self, path: str, line: int | None, problem: str) -> None:
        super().__init__(path, line, problem)
        self.path = path
        self.line = line
        self.problem = problem

    def __str__(self) -> str:
        place = self.path if self.line is None else f"{self.path}:{self.line}"
        return f"{place}: {self.problem}"


class WorkerDied(TracekitError):
    """A worker process ended before it had finished its job."""
