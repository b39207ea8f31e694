"""The options that several commands share, so that the same thing always has the same name."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from tracekit.cli import completion, console
from tracekit.core.errors import TracekitError
from tracekit.core.text import nearest

ScenarioOption = Annotated[
    str | None, Option("--scenario", metavar="GLOB", help="Only these scenarios.", autocompletion=completion.SCENARIOS)
]
AllOption = Annotated[bool, Option("--all", help="Count older and stale runs in the totals too.")]
TextOrJson = Annotated[Literal["text", "json"], Option("--format", help="The output format.")]
FORMAT = Option("--format", help="The output format. [default: from the extension of -o, or text]")
OutputOption = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", help="Write to this file, not to standard output.")
]
NameOption = Annotated[
    str | None,
    Option(
        "--name",
        metavar="NAME",
        help="The recording's name. If it exists, the runs are added to it.",
        autocompletion=completion.of_runs("recording"),
    ),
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
        help="A provider's base URL, as its SDK takes it. Repeatable.",
    ),
]
InterceptOption = Annotated[
    bool, Option("--intercept", help="Serve HTTPS_PROXY too, for clients that ignore base URLs or sign requests.")
]
WorkspaceOption = Annotated[
    Path | None, Option("--workspace", metavar="DIR", help="Start CMD in a fresh copy of this folder for each trial.")
]
VerifierOption = Annotated[
    str | None, Option("--verifier", metavar="CMD", help="A shell command that tests the workspace after each trial.")
]
MaskPathOption = Annotated[
    list[str] | None,
    Option(
        "--mask-path", metavar="PATH", help="Match requests without this field, such as metadata.session. Repeatable."
    ),
]
MaskPatternOption = Annotated[
    list[str] | None,
    Option(
        "--mask-pattern", metavar="PATTERN", help="Match requests without the text that this regex finds. Repeatable."
    ),
]
MaxCostOption = Annotated[
    float | None, Option("--max-cost", min=0, metavar="USD", help="Stop once this much is spent.")
]
DryRunOption = Annotated[bool, Option("--dry-run", help="Say what it would do, and do nothing.")]
RunsArgument = Annotated[
    list[str] | None,
    Argument(
        metavar="[RUN...]", help="Only these runs, each by any unique prefix of its id.", autocompletion=completion.RUNS
    ),
]
RunArgument = Annotated[
    str, Argument(metavar="RUN", help="Any unique prefix of a run's id.", autocompletion=completion.RUNS)
]


def pairs(values: list[str] | None, option: str, form: str) -> dict[str, str]:
    """Read the values of a repeated KEY=VALUE option. `form` describes them in the error message."""
    parsed = {}
    for text in values or ():
        key, equals, value = text.partition("=")
        if not key or not equals:
            raise TracekitError(f"{option} takes {form}")
        parsed[key] = value
    return parsed


def upstreams(values: list[str] | None) -> dict[str, str]:
    from tracekit.providers.endpoints import ENDPOINTS, endpoint

    chosen = pairs(values, "--upstream", "PROVIDER=URL, such as openai=http://127.0.0.1:8089/v1")
    for name in chosen.keys() - ENDPOINTS.keys():
        near = nearest(name, ENDPOINTS.keys() - chosen.keys(), cutoff=0.8)
        if near:
            console.warn(f"--upstream {name} is only for ${endpoint(name).variables[0]}; did you mean {near!r}?")
    return chosen
