"""The readers for what SWE-agent and the first tau-bench say about a run, under `info` beside its messages."""

from tracekit.core import jsonish
from tracekit.core.gaps import Gap
from tracekit.core.jsonish import Json, as_dict, as_dicts, as_str
from tracekit.core.text import clip
from tracekit.importers import fields
from tracekit.transcripts.logs import Log

# The exit statuses with which SWE-agent and mini-SWE-agent stop an agent, and those with which they fail.
_STOPPED = (
    "exit_cost",
    "exit_context",
    "exit_format",
    "exit_command_timeout",
    "exit_total_execution_time",
    "LimitsExceeded",
)
_FAILED = ("exit_error", "exit_api", "exit_environment_error")


def apply_swe_agent_info(log: Log, info: Json) -> None:
    log.facts |= {key: info[key] for key in ("exit_status", "submission") if key in info}
    stats = as_dict(info.get("model_stats"))
    if stats.get("tokens_sent"):
        log.usage = fields.make_usage(stats["tokens_sent"], stats.get("tokens_received"))
    log.cost = fields.as_amount(stats.get("instance_cost")) or None
    # It submits what there is on the agent's behalf, and then writes "submitted (exit_cost)".
    status = as_str(info.get("exit_status")).removeprefix("submitted (").removesuffix(")")
    if status in _FAILED:
        log.incomplete = f"the run ended with an error ({status})"
    elif status in _STOPPED:
        log.add_gap(Gap("cut-short", f"the agent was stopped early ({status})"))


def apply_tau_bench_info(log: Log, info: Json) -> None:
    task = as_dict(info.get("task"))
    if "actions" in task:
        log.facts["expected_calls"] = [
            {"name": action.get("name"), "arguments": action.get("kwargs")}
            for action in as_dicts(task["actions"])
            if action.get("name") != "respond"  # which stands for speaking to the user
        ]
    if info.get("error"):
        log.incomplete = f"the simulation ended with an error ({clip(jsonish.as_text(info['error']))})"
    elif "reward_info" in info and info["reward_info"] is None:  # only a simulation that ends is scored
        log.add_gap(Gap("cut-short", "the simulation was stopped at its limit of steps"))
