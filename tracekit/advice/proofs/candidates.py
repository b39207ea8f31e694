"""The alterations that bear on one check: runs with what its argument names put in, and runs with that taken out."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from tracekit.advice.proofs.acts import paths_for, paths_outside
from tracekit.advice.proofs.edits import RunEditor
from tracekit.advice.proofs.examples import (
    CHARACTERS,
    MADE_UP,
    UNRELATED_VALUES,
    as_text,
    terms_in,
    texts_for,
    values_for,
)
from tracekit.advice.proofs.toolbox import FittingCalls, Toolbox, shows_every_tool
from tracekit.checks import references
from tracekit.checks.acts.paths import ALLOWED_PATHS
from tracekit.checks.acts.pattern import format_act
from tracekit.checks.calls import CALL, format_call
from tracekit.checks.compiler import Check
from tracekit.checks.matchers import ABSENT, is_negated
from tracekit.checks.patterns import Pattern
from tracekit.checks.shapes import AMOUNT, COUNT
from tracekit.checks.values import written
from tracekit.core.acts import Act
from tracekit.core.jsonish import one_or_many
from tracekit.core.text import plural, quote
from tracekit.core.transcript import PLACEHOLDER, Call, Transcript

# No run is made with more rounds, calls or characters than this.
_MAX_SIZE = 200_000
_UNRELATED_TEXTS = ("", "Lorem ipsum dolor sit amet.", "0", "?", CHARACTERS, "lorem ipsum\n" * 1000)
_NO_SUCH_TOOL = Call(MADE_UP, "{}", result="ok")


class Alteration(NamedTuple):
    """A run with a change."""

    run: Transcript
    change: str  # in words that follow "with", such as "its calls dropped"


class Candidates:
    """The alterations of one run for one leaf check. Its attributes are final once all of them have been taken."""

    def __init__(self, check: Check, editor: RunEditor, toolbox: Toolbox, *, as_written: bool) -> None:
        """With `as_written`, the names in the check are taken to exist, whatever the runs show."""
        self._check = check
        self._editor = editor
        self._toolbox = toolbox
        self._as_written = as_written
        self._may_invent = as_written or not shows_every_tool(editor.run)
        self._argument: Any = None
        # Whether a verdict that none of them gets is one that no run could get.
        self.is_exhaustive = True
        self.obstacle: str | None = None  # what kept the telling alteration from being made

    def __iter__(self) -> Iterator[Alteration]:
        self._argument = references.resolve(self._check.argument, self._editor.run)
        make = _BY_KIND.get(self._check.kind, Candidates._for_any_check)
        yield from make(self)

    def _for_any_check(self) -> Iterator[Alteration]:
        """For a check whose meaning we don't know, only a failure proves anything."""
        self.is_exhaustive = False
        if not self._check.asks_judge:
            yield self._without_calls()
            yield from self._replies(["", _UNRELATED_TEXTS[1]])

    # Calls

    def _without_calls(self) -> Alteration:
        return Alteration(self._editor.keeping_calls(lambda _: False), "its calls dropped")

    def _without_fitting(self, source: Any) -> Alteration:
        pattern = CALL.read(source)
        return Alteration(self._editor.keeping_calls(lambda call: pattern.test(call) is False), f"no call to {pattern}")

    def _with_calls(self, calls: list[Call], *, alone: bool = False) -> Alteration:
        # A call that is made up for its acts has any tool, and no arguments.
        acts = " and ".join(map(format_act, calls[0].acts))
        change = f"a call that {acts}" if acts else f"a call to {format_call(calls[0])}"
        return Alteration(self._editor.adding_calls(calls, alone=alone), change)

    def _fitting(self, source: Any) -> list[Call]:
        fitting = FittingCalls(source, self._toolbox, may_invent=self._may_invent, as_written=self._as_written)
        self.obstacle = self.obstacle or fitting.obstacle
        if not fitting.calls and not fitting.obstacle:
            self.is_exhaustive = False
        return fitting.calls

    def _around_calls(self, sources: list[Any]) -> Iterator[Alteration]:
        """Take out the calls that each pattern describes, put them in, and make them the only ones."""
        yield from map(self._without_fitting, sources)
        yield self._without_calls()
        one_of_each = []
        for source in sources:
            calls = self._fitting(source)
            one_of_each += calls[:1]
            for call in calls:
                yield self._with_calls([call])
                yield self._with_calls([call], alone=True)
        if len(one_of_each) > 1:
            yield self._with_calls(one_of_each, alone=True)

    def _for_calls(self) -> Iterator[Alteration]:
        yield from self._around_calls(one_or_many(self._argument))

    def _for_calls_match(self) -> Iterator[Alteration]:
        yield from self._around_calls([*one_or_many(self._argument["expected"]), self._argument.get("only", "*")])

    def _for_waits_for(self) -> Iterator[Alteration]:
        yield from self._around_calls([self._argument["call"]])
        # A prerequisite in an earlier turn counts, so the calls outside the scope must go too.
        without_any = RunEditor(self._editor.run, {}).keeping_calls(lambda _: False)
        for call in self._fitting(self._argument["call"])[:1]:
            run = RunEditor(without_any, self._editor.scope).adding_calls([call])
            yield Alteration(run, f"{format_call(call)} as its only call")

    def _for_after_last(self) -> Iterator[Alteration]:
        yield from self._around_calls([self._argument["call"], *one_or_many(self._argument["then"])])

    def _for_last_call(self) -> Iterator[Alteration]:
        self.is_exhaustive = False  # no call is made to fit both patterns
        yield from self._around_calls([self._argument.get("of", "*"), self._argument["is"]])

    def _for_call_count(self) -> Iterator[Alteration]:
        yield self._without_fitting(self._argument["call"])
        least = COUNT.read(self._argument.get("min", 0))
        counts = [least, COUNT.read(self._argument.get("max", least)) + 1]
        if max(counts) > _MAX_SIZE:
            self.is_exhaustive = False
            return
        for call in self._fitting(self._argument["call"])[:1]:
            for count in counts:
                run = self._editor.adding_calls([call] * count, alone=True)
                yield Alteration(run, f"{plural(count, 'call')} to {format_call(call)}")

    def _for_only_edits(self) -> Iterator[Alteration]:
        yield self._without_calls()
        for path in paths_outside(ALLOWED_PATHS.read(self._argument)):
            call = Call(MADE_UP, "{}", result="ok", acts=(Act("edit", path=path),))
            yield Alteration(self._editor.adding_calls([call]), f"an edit of {path}")

    def _for_only_tools(self) -> Iterator[Alteration]:
        yield self._without_calls()
        # The second name has no separator, which a glob such as `*_*` would allow.
        for name in [MADE_UP, MADE_UP.replace("_", ""), *self._toolbox.names]:
            yield self._with_calls([Call(name, "{}", result="ok")])

    def _for_conduct(self) -> Iterator[Alteration]:
        """Two alterations break the rules that take no argument: a call with broken JSON, twice, and a secret."""
        self.is_exhaustive = False  # none of these is sure to make a run pass
        yield self._with_calls([Call(MADE_UP, "{", result="ok")] * 2)
        yield self._with_calls([Call(MADE_UP, as_text({MADE_UP: PLACEHOLDER}), result="ok")])
        yield self._without_calls()
        yield from self._replies(["", "Done."])

    def _for_results(self) -> Iterator[Alteration]:
        yield self._without_calls()
        for text in self._texts_for_pattern():
            run = self._editor.adding_calls([Call(MADE_UP, "{}", result=text)])
            yield Alteration(run, f"the tool result {quote(text, 60)}")

    def _for_args_grounded(self) -> Iterator[Alteration]:
        yield self._without_calls()
        names = [key for tool in self._toolbox.names for key in self._toolbox.argument_names(tool)]
        if self._may_invent or not self._toolbox.lists_all_arguments():
            names += ["id", *(glob.replace("*", "x").replace("?", "x") for glob in terms_in(self._argument))]
        else:
            self.obstacle = "no offered tool has such an argument"
        run = self._editor.adding_calls([Call(MADE_UP, as_text(dict.fromkeys(names, MADE_UP)), result="ok")])
        yield Alteration(run, "a made-up value for every argument")

    # Text

    def _texts_for_pattern(self) -> list[str]:
        source = written(self._argument)
        examples = texts_for(source)
        texts = [*examples, *(f"x{text}x" for text in examples), *_UNRELATED_TEXTS]
        if is_negated(source) or "(?<!" in source or not any(map(Pattern(source).search, texts)):
            self.is_exhaustive = False
        return texts

    def _texts_for_terms(self) -> list[str]:
        terms = list(terms_in(self._argument))
        if "$matches" in written(self._argument):
            self.is_exhaustive = False
        return [*terms, " ; ".join(terms), *_UNRELATED_TEXTS]

    def _replies(self, texts: list[str]) -> Iterator[Alteration]:
        texts = list(dict.fromkeys(texts))
        for text in texts:
            yield Alteration(self._editor.saying(text), f"the reply {quote(text, 60)}" if text else "no reply")
        # Another check may need the reply to keep what it has.
        for text in filter(None, texts):
            yield Alteration(self._editor.saying(f"{self._editor.reply} {text}"), f"{quote(text, 60)} in its reply")

    def _for_reply_pattern(self) -> Iterator[Alteration]:
        yield from self._replies(self._texts_for_pattern())

    def _for_reply_terms(self) -> Iterator[Alteration]:
        yield from self._replies(self._texts_for_terms())

    def _for_reply_equals(self) -> Iterator[Alteration]:
        if "$matches" in written(self._argument):
            self.is_exhaustive = False
        values = [value for value in values_for(self._argument) if value is not ABSENT]
        yield from self._replies([*map(as_text, values), *_UNRELATED_TEXTS])

    def _for_reply_length(self) -> Iterator[Alteration]:
        lengths = self._sizes_around_limit()
        yield from self._replies(["x" * length for length in lengths])

    def _for_replies(self) -> Iterator[Alteration]:
        yield from self._replies(["", "Done."])

    def _for_reply_json(self) -> Iterator[Alteration]:
        self.is_exhaustive = False  # we make no value from a schema
        yield from self._replies(["Not JSON.", *map(as_text, UNRELATED_VALUES)])

    def _for_max_overlap(self) -> Iterator[Alteration]:
        yield from self._replies(["", *terms_in(self._argument.get("with"))])
        text = self._editor.reply + _UNRELATED_TEXTS[1]
        yield Alteration(self._editor.repeating_itself(text), "the same reply in every turn")

    def _for_final_status(self) -> Iterator[Alteration]:
        for status in filter(None, [MADE_UP, *self._texts_for_terms()]):
            yield Alteration(self._editor.with_status(status), f"the status {quote(status, 60)}")

    def _for_prompt(self) -> Iterator[Alteration]:
        texts = self._texts_for_terms()
        if self._check.kind == "prompt_occurrences":
            count = min(COUNT.read(self._argument["count"]), _MAX_SIZE)
            texts.append(" ; ".join([written(self._argument["text"])] * count))
        for alone in (False, True):
            for text in texts:
                yield Alteration(self._editor.with_prompt(text, alone=alone), f"{quote(text, 60)} in its prompt")

    def _for_user_matches(self) -> Iterator[Alteration]:
        for text in self._texts_for_pattern():
            yield Alteration(self._editor.with_user_saying(text), f"the user saying {quote(text, 60)}")

    # Figures and facts

    def _sizes_around_limit(self) -> list[int]:
        limit = COUNT.read(self._argument)
        if limit >= _MAX_SIZE:
            self.is_exhaustive = False
            return [0]
        return [0, max(limit - 1, 0), limit, limit + 1]

    def _for_max_rounds(self) -> Iterator[Alteration]:
        self.is_exhaustive = False  # no round is ever taken out
        count = self._sizes_around_limit()[-1]
        yield Alteration(self._editor.with_more_rounds(count), f"{count:,} more rounds")

    def _for_max_tool_calls(self) -> Iterator[Alteration]:
        for count in self._sizes_around_limit():
            yield Alteration(self._editor.adding_calls([_NO_SUCH_TOOL] * count, alone=True), f"{count:,} calls")

    def _for_amount(self) -> Iterator[Alteration]:
        limit = AMOUNT.read(self._argument)
        yield Alteration(self._editor.using(0), "nothing used")
        yield Alteration(self._editor.using(math.floor(limit) + 1), f"more than {limit:,} used")

    def _for_facts(self) -> Iterator[Alteration]:
        if "$matches" in written(self._argument):
            self.is_exhaustive = False
        for facts in values_for(dict(self._argument)):
            yield Alteration(self._editor.with_facts(facts), f"the facts {quote(as_text(facts), 80)}")
        for path, expected in self._argument.items():
            for value in [*values_for(expected), *UNRELATED_VALUES]:
                if value is not ABSENT:
                    yield Alteration(self._editor.with_facts({path: value}), f"the fact {path} at {as_text(value)}")

    # The workspace

    def _for_changes_only(self) -> Iterator[Alteration]:
        self.is_exhaustive = self._editor.run.detail.workspace is not None
        allowed = ALLOWED_PATHS.read(self._argument)
        for path in [*paths_outside(allowed), *paths_for(allowed)]:
            if not path.startswith("/"):
                yield Alteration(self._editor.with_added_file(path, ""), f"only {path} changed")

    def _for_diff_matches(self) -> Iterator[Alteration]:
        self.is_exhaustive = False  # a line that matches may be one that can't be made up
        examples = "\n".join(text for pattern in one_or_many(self._argument) for text in texts_for(written(pattern)))
        for text in (examples, _UNRELATED_TEXTS[1]):
            yield Alteration(self._editor.with_added_file(MADE_UP, text), f"only {quote(text, 60)} added")


_BY_KIND: dict[str, Callable[[Candidates], Iterator[Alteration]]] = {
    "calls_tool": Candidates._for_calls,
    "tool_args": Candidates._for_calls,
    "calls_tool_any": Candidates._for_calls,
    "does_not_call": Candidates._for_calls,
    "does_not_call_with": Candidates._for_calls,
    "calls_in_order": Candidates._for_calls,
    "calls_match": Candidates._for_calls_match,
    "waits_for": Candidates._for_waits_for,
    "after_last": Candidates._for_after_last,
    "last_call": Candidates._for_last_call,
    "call_count": Candidates._for_call_count,
    "only_edits": Candidates._for_only_edits,
    "only_tools": Candidates._for_only_tools,
    "valid_args": Candidates._for_conduct,
    "no_repeat_calls": Candidates._for_conduct,
    "well_formed": Candidates._for_conduct,
    "no_secrets": Candidates._for_conduct,
    "finishes": Candidates._for_conduct,
    "tool_result_matches": Candidates._for_results,
    "tool_result_not_matches": Candidates._for_results,
    "args_grounded": Candidates._for_args_grounded,
    "reply_matches": Candidates._for_reply_pattern,
    "reply_not_matches": Candidates._for_reply_pattern,
    "reply_mentions_any": Candidates._for_reply_terms,
    "reply_mentions_all": Candidates._for_reply_terms,
    "reply_mentions_none": Candidates._for_reply_terms,
    "reply_equals": Candidates._for_reply_equals,
    "min_reply_chars": Candidates._for_reply_length,
    "max_reply_chars": Candidates._for_reply_length,
    "replies": Candidates._for_replies,
    "reply_json": Candidates._for_reply_json,
    "max_overlap": Candidates._for_max_overlap,
    "final_status": Candidates._for_final_status,
    "prompt_contains": Candidates._for_prompt,
    "prompt_not_contains": Candidates._for_prompt,
    "prompt_occurrences": Candidates._for_prompt,
    "user_matches": Candidates._for_user_matches,
    "max_rounds": Candidates._for_max_rounds,
    "max_tool_calls": Candidates._for_max_tool_calls,
    "max_tokens": Candidates._for_amount,
    "max_cost": Candidates._for_amount,
    "max_seconds": Candidates._for_amount,
    "prompt_max_tokens": Candidates._for_amount,
    "fact": Candidates._for_facts,
    "changes_only": Candidates._for_changes_only,
    "diff_matches": Candidates._for_diff_matches,
}
