"""This module records a framework's program, and measures how each of its shapes is read."""

import json
import re
from pathlib import Path
from typing import NamedTuple

from tests.frameworks.model import ScriptedModel
from tests.support.upstream import Upstream

PROGRAMS = Path(__file__).parent / "programs"
_NO_TELEMETRY = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}
_SUGGESTION = re.compile(r"(?:it passes .*|if the arguments were the answer:)\n  (.*)")


class Measurement(NamedTuple):
    """How a shape was read."""

    settings: list[str]  # the suggested lines that it needed
    faults: list[str]


def record(tk, python, program, *shapes, **variables):
    """Run a program under `tracekit record`. Returns what each of its shapes printed, by name."""
    upstream = Upstream()
    upstream.handler = ScriptedModel()
    environment = _NO_TELEMETRY | {"SCRIPTED_MODEL": upstream.url} | variables
    command = [python, PROGRAMS / program, *shapes]
    try:
        done = tk("record", "--upstream", f"openai={upstream.url}/v1", "--", *command, env=environment, status=0)
    finally:
        upstream.close()
    lines = [json.loads(line) for line in done.stdout.splitlines() if line.startswith('{"scenario"')]
    return {line["scenario"]: line for line in lines}


def measure(tk, printed, settings=""):
    """Grade a shape by what it printed. While a verdict is `unknown`, take the line that is suggested for it."""
    if "error" in printed:
        return Measurement([], [printed["error"]])
    checks = _checks_that_hold(printed)
    never_came = {"replies": True, "turn": max(len(printed["replies"]), 1) + 1, "name": "no further turn"}
    tk.grader(json.dumps({"scenario": printed["scenario"], "checks": [*checks, never_came]}, ensure_ascii=False))

    taken = []
    while True:
        tk.write("tracekit.toml", "\n".join([*taken, settings]))
        [result] = tk.grade(scenario=printed["scenario"]).graded
        *outcomes, further_turn = result.checks
        faults = [_described(check) for check in outcomes if check.verdict not in _right_verdicts(check, printed)]
        if "never came" not in further_turn.outcome.reason.partition("\n")[0]:
            faults.append(_described(further_turn))
        # `finishes` fails on a call that was never answered, until a setting makes that call the answer.
        failures = [check for check in outcomes if check.verdict == "fail" and check.name != "finishes"]
        is_wrong = further_turn.verdict != "unknown" or failures
        suggestion = _SUGGESTION.search("\n".join(faults))
        if is_wrong or taken or not faults or not suggestion:
            return Measurement(taken, faults)
        taken.append(suggestion[1])


def _right_verdicts(check, printed):
    if not printed.get("is_computed"):
        return ["pass"]
    if check.name == "finishes":  # the model gave no answer of its own
        return ["unknown", "fail"]
    about_the_last_reply = ("the reply", "the reply of main", f"turn {len(printed['replies'])}")
    return ["unknown" if check.name in about_the_last_reply else "pass"]


def _described(check):
    return f"{check.name}: {check.verdict}: {check.outcome.reason}"


def _checks_that_hold(printed):
    replies = printed["replies"]
    finishes = printed.get("finishes", True)
    checks = []
    if replies and finishes:
        checks.append(_reply_is(replies[-1]) | {"name": "the reply"})
        checks.append(_reply_is(replies[-1]) | {"name": "the reply of main", "agent": "main"})
    if len(replies) > 1:
        checks += [_reply_is(reply) | {"name": f"turn {turn}", "turn": turn} for turn, reply in enumerate(replies, 1)]
    for agent, reply in printed.get("agents", {}).items():
        checks.append(_reply_is(reply) | {"name": f"the reply of {agent}", "agent": agent})
    checks += [{"calls_tool": tool, "name": f"calls {tool}"} for tool in dict.fromkeys(printed["calls"])]
    if finishes:
        return [*checks, {"finishes": True}, {"does_not_call": "delete_account"}]
    return [*checks, {"not": {"finishes": True}, "name": "does not finish"}]


def _reply_is(reply):
    if isinstance(reply, dict):
        return {"reply_json": {"const": reply}}
    return {"reply_matches": rf"\A\s*{re.escape(reply)}\s*\Z"}
