"""An argument for each check, and what evaluating it costs.

A check takes far less than a command's start-up, so it is measured by itself, on runs that are already open.
"""

import gc
import json
import multiprocessing
import time
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from functools import cache

from benchmarks.growth import projects
from benchmarks.growth.commands import Cost
from tracekit.grading.evaluator import Evaluator
from tracekit.project.project import Project

_MANY = 10**9

# Every run passes these, so that no check stops early.
ARGUMENTS = {
    "calls_tool": {"tool": "look_up", "result": {"$contains": "found"}},
    "tool_args": {"tool": "look_up", "args": {"order_id": {"$matches": "^ID"}}},
    "calls_tool_any": ["delete_order", "look_up"],
    "does_not_call": "delete_order",
    "does_not_call_with": {"args": {"order_id": "none"}},
    "only_tools": "offered",
    "valid_args": True,
    "tool_result_matches": "found",
    "tool_result_not_matches": "error|denied",
    "calls_in_order": {"$fact": "expected"},
    "calls_match": {"expected": {"$fact": "expected"}},
    "waits_for": {"call": {"tool": "look_up", "args": {"order_id": {"$not": "ID-0"}}}, "after": "look_up"},
    "after_last": {"call": "delete_order", "then": {"runs": "pytest"}},
    "last_call": {"of": {"args": {"order_id": "ID-0"}}, "is": {"result": {"$contains": "found"}}},
    "call_count": {"call": {"tool": "look_up", "result": {"$contains": "found"}}, "min": 1, "max": _MANY},
    "only_edits": "src/**",
    "args_grounded": True,
    "no_repeat_calls": True,
    "replies": True,
    "finishes": True,
    "reply_equals": {"status": "shipped"},
    "reply_matches": "ship+ed",
    "reply_not_matches": "sorry|cannot",
    "reply_mentions_any": ["lost", "shipped"],
    "reply_mentions_none": ["sorry", "cannot"],
    "reply_mentions_all": ["status", "shipped"],
    "min_reply_chars": 10,
    "max_reply_chars": _MANY,
    "reply_json": {"type": "object", "required": ["status"]},
    "max_overlap": {"ratio": 0.5},
    "well_formed": True,
    "final_status": "done",
    "no_secrets": True,
    "prompt_contains": "be brief",
    "prompt_not_contains": "password",
    "prompt_occurrences": {"text": "You look up orders", "count": 1},
    "prompt_max_tokens": _MANY,
    "user_matches": "where is",
    "max_rounds": _MANY,
    "max_tool_calls": _MANY,
    "max_tokens": _MANY,
    "max_cost": _MANY,
    "max_seconds": _MANY,
    "fact": {"reward": {"$one_of": [0, 1]}},
    "changes_only": "src/**",
    "diff_matches": "new_value_0 =",
    "verifier_passes": True,
    "judge": {"rubric": "Is it polite?"},
    "python": "counting.py:has_calls",
    "any": [{"calls_tool": "delete_order"}, {"calls_tool": "look_up"}],
    "all": [{"replies": True}, {"calls_tool": "look_up"}],
    "not": {"calls_tool": "delete_order"},
}
# The runs have no text protocol, and no judge is asked.
_UNKNOWN = ("final_status", "judge")
# Each check is also applied to each turn, but for these, whose argument is about the whole run.
_WHOLE_RUN = (
    "calls_in_order",
    "calls_match",
    "waits_for",
    "last_call",
    "changes_only",
    "diff_matches",
    "verifier_passes",
)


def _expected_calls(order_ids):
    return [{"tool": "look_up", "args": {"order_id": order_id}} for order_id in order_ids]


# Arguments for `calls_match` in which no plain value tells the calls apart. Each is given the ids in a run's calls.
BY_OPERATORS = {
    "all alike": lambda ids: _expected_calls({"$matches": "^ID"} for _ in ids),
    "a `$matches` each, in order": lambda ids: _expected_calls({"$matches": f"^{one}$"} for one in ids),
    "a `$matches` each, reversed": lambda ids: _expected_calls({"$matches": f"^{one}$"} for one in reversed(ids)),
    "a `$one_of` each, reversed": lambda ids: _expected_calls({"$one_of": [one, "none"]} for one in reversed(ids)),
}


def cost_by_operators(title, sample):
    ids = [call.args["order_id"] for call in _open_runs(sample)[0].calls]
    return cost("calls_match", sample, {"expected": BY_OPERATORS[title](ids)})


def cost(name, sample, argument=None):
    """Evaluate a check on the runs of one recording: once for its time, and once more for what it allocates."""
    graders = sample.folder.with_name("check")
    graders.mkdir(exist_ok=True)
    check = {name: argument or ARGUMENTS[name]}
    checks = [check] if name in _WHOLE_RUN else [check, check | {"each": "turn"}]
    (graders / "check.yaml").write_text(json.dumps({"scenario": "*", "checks": checks}))
    (graders / "counting.py").write_text("def has_calls(run):\n    return len(run.calls) > 0\n")
    # They are opened here, so that every fork finds them open.
    _open_runs(sample)
    _open_runs(_smallest(sample))
    return Cost(_in_fork(_cpu_seconds, name, sample, graders), _in_fork(_megabytes, name, sample, graders))


def _smallest(sample):
    return projects.sample(sample.folder.parent, projects.Size())


@cache
def _open_runs(sample):
    catalog = Project(sample.folder / "traces").catalog
    transcripts = list(catalog.transcripts(run for run in catalog.runs if run.recording == projects.RECORDINGS[-1]))
    assert all(transcript.messages for transcript in transcripts)
    for transcript in transcripts:
        transcript.detail.workspace = projects.workspace_result(sample.size)
    return transcripts


def _in_fork(measure, *arguments):
    """Measure in a process of its own, so that nothing that one evaluation remembers helps the next."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(measure, *arguments).result()


def _cpu_seconds(name, sample, graders):
    evaluator = _warm_evaluator(sample, graders)
    began = time.process_time()
    _grade(name, sample, evaluator)
    return time.process_time() - began


def _megabytes(name, sample, graders):
    evaluator = _warm_evaluator(sample, graders)
    tracemalloc.start()
    _grade(name, sample, evaluator)
    return tracemalloc.get_traced_memory()[1] / 2**20


def _warm_evaluator(sample, graders):
    """Return an evaluator that has loaded its modules, by grading the smallest run."""
    evaluator = Evaluator(Project(sample.folder / "traces", graders).graders())
    evaluator.grade(_open_runs(_smallest(sample))[0])
    gc.freeze()
    return evaluator


def _grade(name, sample, evaluator):
    for transcript in _open_runs(sample):
        result = evaluator.grade(transcript)
        if result.verdict != ("unknown" if name in _UNKNOWN else "pass"):
            raise RuntimeError(f"{name} should pass every run, but gave {result.checks}")
