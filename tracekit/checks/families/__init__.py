"""The table of all checks. Each module here is a family of related checks.

To add a check, write its function in a family (`checks/kind.py` shows how), add its line to the table, give it an
example in docs/checks.md, and run docs/generate.py to refresh the JSON Schema.
"""

from tracekit.checks.families.python import packaged_kind
from tracekit.checks.kind import Kind
from tracekit.core.registry import Registry

# A check may have several names. The JSON Schema lists them in this order.
_BUILT_IN = {
    "calls_tool": "tracekit.checks.families.tools:calls_tool",
    "tool_args": "tracekit.checks.families.tools:calls_tool",
    "calls_tool_any": "tracekit.checks.families.tools:calls_tool_any",
    "does_not_call": "tracekit.checks.families.tools:does_not_call",
    "does_not_call_with": "tracekit.checks.families.tools:does_not_call",
    "only_tools": "tracekit.checks.families.tools:only_tools",
    "only_edits": "tracekit.checks.families.tools:only_edits",
    "valid_args": "tracekit.checks.families.tools:valid_args",
    "tool_result_matches": "tracekit.checks.families.tools:tool_result_matches",
    "tool_result_not_matches": "tracekit.checks.families.tools:tool_result_not_matches",
    "calls_in_order": "tracekit.checks.families.order:calls_in_order",
    "calls_match": "tracekit.checks.families.order:calls_match",
    "after_last": "tracekit.checks.families.last:after_last",
    "last_call": "tracekit.checks.families.last:last_call",
    "call_count": "tracekit.checks.families.tools:call_count",
    "waits_for": "tracekit.checks.families.waiting:waits_for",
    "args_grounded": "tracekit.checks.families.dependencies:args_grounded",
    "no_repeat_calls": "tracekit.checks.families.order:no_repeat_calls",
    "replies": "tracekit.checks.families.reply:replies",
    "finishes": "tracekit.checks.families.reply:finishes",
    "reply_equals": "tracekit.checks.families.equality:reply_equals",
    "reply_matches": "tracekit.checks.families.reply:reply_matches",
    "reply_not_matches": "tracekit.checks.families.reply:reply_not_matches",
    "reply_mentions_any": "tracekit.checks.families.reply:reply_mentions_any",
    "reply_mentions_none": "tracekit.checks.families.reply:reply_mentions_none",
    "reply_mentions_all": "tracekit.checks.families.reply:reply_mentions_all",
    "min_reply_chars": "tracekit.checks.families.reply:min_reply_chars",
    "max_reply_chars": "tracekit.checks.families.reply:max_reply_chars",
    "reply_json": "tracekit.checks.families.reply:reply_json",
    "max_overlap": "tracekit.checks.families.reply:max_overlap",
    "well_formed": "tracekit.checks.families.reply:well_formed",
    "final_status": "tracekit.checks.families.reply:final_status",
    "no_secrets": "tracekit.checks.families.secrets:no_secrets",
    "prompt_contains": "tracekit.checks.families.prompt:prompt_contains",
    "prompt_not_contains": "tracekit.checks.families.prompt:prompt_not_contains",
    "prompt_occurrences": "tracekit.checks.families.prompt:prompt_occurrences",
    "prompt_max_tokens": "tracekit.checks.families.prompt:prompt_max_tokens",
    "user_matches": "tracekit.checks.families.prompt:user_matches",
    "max_rounds": "tracekit.checks.families.budget:max_rounds",
    "max_tool_calls": "tracekit.checks.families.budget:max_tool_calls",
    "max_tokens": "tracekit.checks.families.budget:max_tokens",
    "max_cost": "tracekit.checks.families.budget:max_cost",
    "max_seconds": "tracekit.checks.families.budget:max_seconds",
    "fact": "tracekit.checks.families.facts:fact",
    "changes_only": "tracekit.checks.families.workspace:changes_only",
    "diff_matches": "tracekit.checks.families.workspace:diff_matches",
    "verifier_passes": "tracekit.checks.families.workspace:verifier_passes",
    "judge": "tracekit.checks.families.judge:judge",
    "python": "tracekit.checks.families.python:python",
}

CHECKS: Registry[Kind] = Registry(
    noun="check", built_in=_BUILT_IN, entry_point_group="tracekit.checks", adapt=packaged_kind
)
