"""Tab completion: the values that a shell offers for options and arguments."""

from collections.abc import Callable, Iterable

from typer import Context

_MAX_OFFERED = 200

Completer = Callable[[Context, str], list[str]]


def one_of(*words: str) -> Completer:
    def complete(ctx: Context, incomplete: str) -> list[str]:
        return _starting_with(incomplete, words)

    return complete


def of_runs(*fields: str, besides: Iterable[str] = ()) -> Completer:
    """Offer the values that the store's runs have in these fields, the newest first."""

    def complete(ctx: Context, incomplete: str) -> list[str]:
        from tracekit.core.errors import TracekitError
        from tracekit.project.project import Project

        try:
            runs = Project(ctx.params.get("store"), warn=lambda _: None).catalog.runs
        except (TracekitError, OSError):  # the command itself will say what is wrong
            runs = []
        values = [getattr(run, field) for field in fields for run in reversed(runs)]
        return _starting_with(incomplete, [*besides, *values])

    return complete


def _starting_with(start: str, words: Iterable[str | None]) -> list[str]:
    # Shells paste these into the line, and bash reads them as patterns first, so only plain ones are offered.
    fitting = [word for word in dict.fromkeys(words) if word and word.startswith(start) and _is_plain(word)]
    return fitting[:_MAX_OFFERED]


def _is_plain(word: str) -> bool:
    return all(character.isalnum() or character in "-_./:@+," for character in word)


RUNS = of_runs("short_id")
SCENARIOS = of_runs("scenario")
MODELS = of_runs("model")
RECORDINGS = of_runs("recording", besides=["latest"])
SIDES = of_runs("recording", "model", besides=["latest"])
