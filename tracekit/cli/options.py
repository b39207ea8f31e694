"""The options that several commands share, so that the same thing always has the same name."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from tracekit.model.errors import TracekitError

ScenarioOption = Annotated[str | None, Option("--scenario", metavar="GLOB", help="Only these scenarios.")]
AllOption = Annotated[bool, Option("--all", help="Count older and stale runs in the totals too.")]
TextOrJson = Annotated[Literal["text", "json"], Option("--format", help="What to write.")]
FORMAT = Option("--format", help="What to write. [default: as the name after -o suggests, or text]")
OutputOption = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", help="Write to this file, not to standard output.")
]
NameOption = Annotated[
    str | None, Option("--name", metavar="NAME", help="The recording's name. One that exists is continued.")
]
RepeatOption = Annotated[int, Option("--repeat", min=1, metavar="N", help="How many trials.")]
JobsOption = Annotated[int, Option("--jobs", "-j", min=1, metavar="J", help="How many trials at a time.")]
TimeoutOption = Annotated[
    float | None, Option("--timeout", min=0.001, metavar="SEC", help="Stop a trial after this long.")
]
UpstreamOption = Annotated[
    list[str] | None,
    Option(
        "--upstream",
        metavar="PROVIDER=URL",
        help="Where a provider is, as its SDK would take it. Repeatable.",
    ),
]
InterceptOption = Annotated[
    bool, Option("--intercept", help="Serve HTTPS_PROXY too, for clients that ignore base URLs or sign requests.")
]
DryRunOption = Annotated[bool, Option("--dry-run", help="Say what it would do, and do nothing.")]
RunsArgument = Annotated[
    list[str] | None, Argument(metavar="[RUN...]", help="Only these runs, each by any unique prefix of its id.")
]
RunArgument = Annotated[str, Argument(metavar="RUN", help="Any unique prefix of a run's id.")]


def pairs(values: list[str] | None, option: str, form: str) -> dict[str, str]:
    split = [value.partition("=") for value in values or ()]
    if any(not (key and equals) for key, equals, _ in split):
        raise TracekitError(f"{option} takes {form}")
    return {key: value for key, _, value in split}


def upstreams(values: list[str] | None) -> dict[str, str]:
    return pairs(values, "--upstream", "PROVIDER=URL, such as openai=http://127.0.0.1:8089/v1")
