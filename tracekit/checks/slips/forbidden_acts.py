"""The slips of a forbidden call whose keys narrow it more than was meant, since one call has to match them all."""

from collections.abc import Iterator
from functools import partial

from tracekit.checks.acts.pattern import ACT_KEYS
from tracekit.checks.slips.corrections import EvidentSlip, SlipIfSeen, Spot, Suspect, new_items, new_value, shown
from tracekit.checks.slips.tool_slips import has_tool
from tracekit.core.transcript import Transcript

# Agents use these all the time, so one is hardly ever forbidden except on certain files.
_PROGRAMS_FOR_FILES = ("awk", "cat", "cp", "grep", "head", "mv", "rm", "sed", "sed -i", "tail", "tee", "touch")


def forbidden_act_suspects(spot: Spot) -> Iterator[Suspect]:
    """List the suspects in the argument of `does_not_call`, which is a call or a list of them."""
    for position, call in enumerate(spot.items()):
        if not isinstance(call.value, dict):
            continue
        act_keys = [key for key in call.value if key in ACT_KEYS]
        if len(act_keys) > 1 and not _names_files_of_a_program(call, act_keys):
            yield _several_prohibitions(spot, position, act_keys)
        if act_keys:
            yield from _tool_of_another_agent(call)


def _names_files_of_a_program(call: Spot, act_keys: list[str]) -> bool:
    """Say whether a call is like `{runs: rm, edits: tests/**}`, whose keys plainly describe one command."""
    runs = call.field("runs")
    if runs is None or len(act_keys) > 2:
        return False
    return all(item.value in _PROGRAMS_FOR_FILES for item in runs.items())


def _several_prohibitions(spot: Spot, position: int, act_keys: list[str]) -> Suspect:
    """Read `{runs: git push, edits: tests/**}` as two calls, each of which is forbidden."""
    call = spot.items()[position]
    calls = [_with_one_act_key(call.value, key) for key in act_keys]
    problem = f"this forbids only a single call that matches every key ({', '.join(map(shown, act_keys))})"
    return EvidentSlip(new_items(spot, position, calls, problem))


def _with_one_act_key(call: dict[str, object], act_key: str) -> dict[str, object]:
    left_out = set(ACT_KEYS) - {act_key}
    if act_key != "edits" and "edits" in call:
        left_out.add("new_file")
    return {key: value for key, value in call.items() if key not in left_out}


def _tool_of_another_agent(call: Spot) -> Iterator[Suspect]:
    """Find a name such as `shell` beside `runs`, which lets an agent whose tool is `Bash` run anything."""
    tool = call.field("tool", "name")
    if tool is None or not isinstance(tool.value, str) or not tool.value.isidentifier():
        return
    rest = {key: value for key, value in call.value.items() if key != tool.keys[-1]}
    problem = f"the agent has no tool named {shown(tool.value)}, so the check doesn't see what its own tools did"
    correction = new_value(call, rest, problem)._replace(is_tentative=True)
    yield SlipIfSeen(correction, partial(_lacks_tool, tool.value))


def _lacks_tool(name: str, run: Transcript) -> bool:
    """Say whether a run lists its tools, and neither was offered nor called this one."""
    return not has_tool(name, run) and bool(run.detail.offered_tools)
