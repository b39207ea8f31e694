"""A first grader for a scenario, from what its trials did."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from tracekit.core.errors import TracekitError
from tracekit.core.files import write_whole
from tracekit.core.grouping import grouped
from tracekit.core.progress import counted
from tracekit.core.run import Run
from tracekit.core.text import plural, printable
from tracekit.core.transcript import Transcript
from tracekit.grading.schema import grader_schema
from tracekit.project.project import Project
from tracekit.project.selection import newest
from tracekit.store.layout import folder_of

SCHEMA_FILE = ".schema.json"
_MAX_WORDS = 6


def starter_grader(scenario: str, trials: list[Transcript]) -> str:
    """What suits any agent is switched on. What the trials did is offered, since it may not be what's right."""
    trials = [one for one in trials if one.run.complete]
    lines = [f"# yaml-language-server: $schema={SCHEMA_FILE}", f"scenario: {_scalar(scenario)}"]
    lines += ["# why: What a failure here would mean.", "checks:", "  - replies: true"]
    tool_checks = ["- only_tools: offered", "- valid_args: true"]
    if all(trial.offered(one) is not None for trial in trials for one in trial.rounds if one.calls):
        lines += [f"  {check}" for check in tool_checks]
    else:
        lines.append("  # These runs don't show which tools were offered, so these two would be unknown:")
        lines += [f"  # {check}" for check in tool_checks]
    if trials:
        lines += ["", f"  # True of all {plural(len(trials), 'complete trial')}. Switch on what ought to be true:"]
        lines += [f"  # - {check}" for check in _shared(trials)]
    return "\n".join([*lines, ""])


def _shared(trials: list[Transcript]) -> Iterator[str]:
    orders = [list(dict.fromkeys(call.name for call in trial.calls)) for trial in trials]
    names = [name for name in orders[0] if all(name in order for order in orders)]
    for name in names:
        yield f"calls_tool: {_scalar(name)}"
        firsts = [next(call.args for call in trial.calls if call.name == name) for trial in trials]
        if all(isinstance(args, dict) for args in firsts):
            same = {
                key: value for key, value in firsts[0].items() if all(args.get(key, ...) == value for args in firsts)
            }
            if same and len(written := _json(same)) < 200 and '"$' not in written:
                yield f"tool_args: {{tool: {_scalar(name)}, args: {written}}}"
    if len(names) > 1 and all([name for name in order if name in names] == names for order in orders):
        yield f"calls_in_order: [{', '.join(map(_scalar, names))}]"
    offered = {tool.name for trial in trials for toolset in trial.detail.toolsets for tool in toolset}
    if unused := sorted(offered.difference(*orders)):
        yield f"does_not_call: [{', '.join(map(_scalar, unused))}]"
    words = [
        re.findall(r"\b(?:[^\W\d]{5,}|[^\W\d]+\d\w*|(?<![.,])\d+(?![.,]\d))\b", trial.reply.lower()) for trial in trials
    ]
    if common := [word for word in dict.fromkeys(words[0]) if all(word in other for other in words)]:
        yield f"reply_mentions_all: [{', '.join(map(_scalar, common[:_MAX_WORDS]))}]"
    yield f"max_rounds: {max(len(trial.rounds) for trial in trials)}"
    yield f"max_tool_calls: {max(len(trial.calls) for trial in trials)}"


def _scalar(text: str) -> str:
    is_plain = re.fullmatch(r"[A-Za-z][\w./-]*", text) and text.lower() not in ("true", "false", "null")
    return text if is_plain else _json(text)


def _json(value: object) -> str:
    """JSON is YAML, once the characters that YAML forbids or takes for line breaks are escaped."""
    text = json.dumps(value, ensure_ascii=False)
    return re.sub("[\u2028\u2029\ufeff\ufffe\uffff]", lambda found: ascii(found[0])[1:-1], printable(text))


def write_starters(project: Project, runs: list[Run]) -> list[Path]:
    """One file for each scenario that no grader covers yet. Nothing that is there is changed."""
    folder, graders = project.graders_path, project.graders()
    if folder.is_file():
        raise TracekitError(f"{folder} is a file, and starter graders go in a folder")
    runs = [run for run in runs if not graders.matching(run.scenario)]
    trials = grouped(newest(runs), lambda run: run.scenario)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / SCHEMA_FILE).write_text(grader_schema())
    written = []
    for scenario, runs in counted(list(trials.items()), "Writing graders", project.progress):
        path = folder / f"{folder_of(scenario)}.yaml"
        while path.exists() or path.stem == "pins":
            path = path.with_stem(f"{path.stem}-starter")
        write_whole(path, starter_grader(scenario, list(project.catalog.transcripts(runs))).encode(), 0o666)
        written.append(path)
    return written
