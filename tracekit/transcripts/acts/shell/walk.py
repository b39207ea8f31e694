"""This module goes through a script as a shell would, without running anything, and collects its acts."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile

from msgspec.structs import replace

from tracekit.core.acts import UNKNOWN, UNKNOWN_COMMAND, UNKNOWN_RUN, Act, Occurrence, Status
from tracekit.transcripts.acts.shell import statuses
from tracekit.transcripts.acts.shell.builtins import BUILTINS, DECLARATIONS, assign, assigned_name, set_options
from tracekit.transcripts.acts.shell.expansion import Expander
from tracekit.transcripts.acts.shell.limits import Budget
from tracekit.transcripts.acts.shell.programs.command import Command, Glob, InnerScript, as_copies, file_acts
from tracekit.transcripts.acts.shell.programs.files import acts_on_files
from tracekit.transcripts.acts.shell.programs.inline import acts_of_inline_code
from tracekit.transcripts.acts.shell.programs.outputs import output_of
from tracekit.transcripts.acts.shell.programs.wrappers import run_by
from tracekit.transcripts.acts.shell.state import State
from tracekit.transcripts.acts.shell.statuses import weaker
from tracekit.transcripts.acts.shell.syntax.grammar import parse
from tracekit.transcripts.acts.shell.syntax.nodes import (
    Branches,
    Computed,
    For,
    Function,
    Group,
    Pipeline,
    Redirect,
    Script,
    Simple,
    Stage,
    Statement,
    While,
    Word,
    literal,
)

# These are expected to fail at times. Any other command before `&&` is taken to succeed.
_TESTS = frozenset({"[", "[[", "test", "false", "grep", "which", "command"})
# These seldom fail, and say why if they do.
_ROUTINE = frozenset(
    {"cd", "pushd", "source", ".", "export", "set", "unset", "true", "echo", "printf", "pwd", "ls", "cat", "sed", "nl"}
    | {"head", "tail", "wc", "mkdir", "touch", "cp", "mv", "rm", "chmod", "sleep"}
)
_SUREST_FIRST: tuple[Occurrence, ...] = ("yes", "likely", "if-ok", "maybe")
# These run a command in the shell itself, so that `builtin cd` moves it.
_IN_SAME_SHELL = frozenset({"builtin", "command"})


class Walk:
    """One pass through a shell command.

    Each method takes the status that its commands have at best, and the text on their standard input, which is None
    if nothing is piped in. It returns what they print.
    """

    def __init__(self, folder: str | None, repository: str | None = None) -> None:
        self._repository = repository
        self.acts: list[Act] = []
        self.state = State(folder)
        self._budget = Budget()
        self._exit_traps: list[str] = []
        # Whether the script got this far. A failure may have ended it, through `set -e` or `exit 1`.
        self._goes_on: Occurrence = "yes"

    def text(self, text: str, status: Status = "same", stdin: str | None = None) -> str:
        return self._script(parse(text, self._budget), status, stdin)

    def command(self, command: Command, status: Status = "same") -> str:
        """Add the acts of one command whose words are expanded, and of any that it runs."""
        self._budget.spend(len(command.words), characters=sum(map(len, command.words)) + len(command.stdin or ""))
        if UNKNOWN in command.program:
            self.acts.extend(UNKNOWN_COMMAND)
            return UNKNOWN
        self.acts.append(Act("run", words=command.shown_words(), status=status))
        self._add(acts_on_files(command) + acts_of_inline_code(command), status)
        with self._budget.nested():
            for inner in run_by(command):
                inner_status = weaker(status, inner.status)
                if isinstance(inner, InnerScript):
                    self._inner_script(inner, inner_status)
                elif command.words[0] == "time":  # the keyword, which can time a function
                    self._simple(inner.words, inner_status, inner.stdin)
                elif command.program in _IN_SAME_SHELL:
                    self._in_this_shell(inner, inner_status)
                else:
                    self.command(inner, inner_status)
        return output_of(command, self._repository)

    def run_exit_traps(self) -> None:
        traps, self._exit_traps = self._exit_traps, []
        for trap in traps:
            self.text(trap, "hidden")

    def _add(self, acts: list[Act], status: Status) -> None:
        self._budget.spend(len(acts), characters=sum(len(act.path) for act in acts))
        self.acts.extend(replace(act, status=weaker(status, act.status)) for act in acts)

    def _script(self, script: Script, status: Status, stdin: str | None) -> str:
        outputs = []
        with self._budget.nested():
            for statement in script:
                if statement.in_background:
                    with self._subshell():
                        outputs.append(self._statement(statement, "hidden", stdin, is_last=False))
                else:
                    outputs.append(self._statement(statement, status, stdin, is_last=statement is script[-1]))
        return self._joined(outputs)

    def _statement(self, statement: Statement, status: Status, stdin: str | None, is_last: bool) -> str:
        pipelines = statement.pipelines
        own_statuses = statuses.of_pipelines(pipelines, "errexit" in self.state.options, is_last)
        outputs = []
        follows_test = False
        follows_routine = True
        for pipeline, own_status in zip(pipelines, own_statuses, strict=True):
            may_be_skipped = pipeline.operator == "||" or follows_test
            before = self._saved_state() if may_be_skipped else None
            pipeline_status = weaker(status, own_status)
            with (
                self._without_errexit(pipeline is not pipelines[-1]),
                self._at_best(self._occurrence(pipeline, pipeline_status, follows_routine)),
            ):
                output = self._pipeline(pipeline, pipeline_status, stdin)
            stops_on_failure = "errexit" in self.state.options and pipeline is pipelines[-1]
            if stops_on_failure:
                self._goes_on = _least_sure(self._goes_on, "likely" if _is_routine(pipeline) else "if-ok")
            elif _program(pipeline.stages[0]) == "exit":
                is_guard = pipeline.operator == "||" and follows_routine
                self._goes_on = _least_sure(self._goes_on, "likely" if is_guard else "if-ok")
            follows_routine = follows_routine and _is_routine(pipeline)
            if before is not None and statuses.passes_failure_on(pipeline):
                self.state = before  # the script goes on only if this didn't run
            elif before is not None:
                self.state.keep_common(before)
            outputs.append(UNKNOWN if may_be_skipped and output else output)
            follows_test = follows_test or pipeline.operator == "||" or _is_test(pipeline)
        return self._joined(outputs)

    def _occurrence(self, pipeline: Pipeline, status: Status, follows_routine: bool) -> Occurrence:
        """Say whether a pipeline runs, if its statement is reached."""
        if pipeline.operator == "||" or self.state.may_have_ended:
            return "maybe"
        occurrence = self._goes_on
        if pipeline.operator == "&&":
            occurrence = _least_sure(occurrence, "likely" if follows_routine else "if-ok")
        return "maybe" if occurrence == "if-ok" and status == "hidden" else occurrence

    def _pipeline(self, pipeline: Pipeline, status: Status, stdin: str | None) -> str:
        if self.state.may_have_ended:
            status = "hidden"
        if len(pipeline.stages) == 1:
            return self._stage(pipeline.stages[0], status, stdin)
        start = len(self.acts)
        earlier_status = weaker(status, "if-ok") if "pipefail" in self.state.options else "hidden"
        last_status = weaker(status, "if-ok") if "pipefail" in self.state.options else status
        output = UNKNOWN
        for stage in pipeline.stages:
            is_last = stage is pipeline.stages[-1]
            stage_start = len(self.acts)
            with self._subshell():
                output = self._stage(stage, last_status if is_last else earlier_status, stdin)
            stdin = output
            if _program(stage) == "tee":
                self._open_first(start, stage_start)
        return output

    def _open_first(self, start: int, stage_start: int) -> None:
        """Move the edits of `tee` before its pipeline, so that `pytest | tee log` is like `pytest > log`."""
        own = self.acts[stage_start:]
        edits = [act for act in own if act.kind == "edit"]
        others = [act for act in own if act.kind != "edit"]
        self.acts[start:] = [*edits, *self.acts[start:stage_start], *others]

    def _stage(self, stage: Stage, status: Status, stdin: str | None) -> str:
        self._budget.spend()
        command = stage.command
        words = self._expand_command(command) if isinstance(command, Simple) else []
        start = len(self.acts)
        is_output_moved = False
        for redirect in stage.redirects:
            stdin = self._redirect(redirect, status, stdin)
            is_output_moved |= ">" in redirect.operator and redirect.descriptor in ("", "1")
        output = UNKNOWN
        match command:
            case Simple():
                output = self._simple(words, status, stdin)
            case Group(is_subshell=True):
                with self._subshell():
                    output = self._script(command.script, status, stdin)
            case Group():
                output = self._script(command.script, status, stdin)
            case Branches():
                self._branches(command, stdin)
            case For():
                self._for(command, stdin)
            case While():
                self._repeat(command.body, stdin)
            case Function():
                self.state.functions[literal(command.name) or UNKNOWN] = command.body
                output = ""
        if is_output_moved:
            self.acts[start:] = as_copies(self.acts[start:])
        return UNKNOWN if is_output_moved else output

    def _expand_command(self, simple: Simple) -> list[str]:
        """Return a command's words, and carry out its assignments."""
        expander = self._expander()
        assignments = list(takewhile(assigned_name, simple.words))
        rest = simple.words[len(assignments) :]
        if not rest:
            for word in assignments:
                assign(word, expander)
            return []
        first = rest[0][0]
        if isinstance(first, Computed) and first.is_arithmetic:  # `(( ... ))`, which runs no program
            expander.arguments(rest)
            return []
        for word in assignments:
            expander.text(word)
        words = []
        is_declaration = literal(rest[0]) in DECLARATIONS
        for word in rest:
            if is_declaration and assigned_name(word):
                words.append(assign(word, expander))
            else:
                words.extend(expander.arguments([word]))
        for word in assignments:  # a function would see the new value, and later commands the old one
            self.state.variables.pop(assigned_name(word) or "", None)
        return words

    def _redirect(self, redirect: Redirect, status: Status, stdin: str | None) -> str | None:
        """Add the acts of a redirection, and return what is on standard input after it."""
        operator = redirect.operator
        is_stdin = operator.startswith("<") and redirect.descriptor in ("", "0")
        if operator.startswith("<<"):
            text = self._expander().text(redirect.target)
            return text if is_stdin else stdin
        targets = self._expander().arguments([redirect.target])
        is_descriptor = operator in ("<&", ">&") and all(not target.strip("0123456789-") for target in targets)
        if not is_descriptor:
            self._add(file_acts("edit" if ">" in operator else "read", targets, self.state.folder), status)
        if is_stdin:
            return "" if targets == ["/dev/null"] else UNKNOWN
        return stdin

    def _simple(self, words: list[str], status: Status, stdin: str | None) -> str:
        if not words:
            return ""
        if words[0] not in self.state.functions:
            return self._in_this_shell(Command(words, self.state.folder, stdin), status)
        body = self.state.functions[words[0]]
        if body is None:
            self.acts.extend(UNKNOWN_COMMAND)
            return UNKNOWN
        before = self._saved_state()
        self.state.variables["@"] = tuple(words[1:])
        with self._budget.nested():
            output = self._stage(body, status, stdin)
        self.state.keep_common_variables(before)  # any that it set may have been local
        if "@" in before.variables:
            self.state.variables["@"] = before.variables["@"]
        return output

    def _in_this_shell(self, command: Command, status: Status) -> str:
        output = self.command(command, status)
        builtin = BUILTINS.get(command.words[0])
        if builtin is not None:
            builtin(self.state, command.arguments)
        elif command.words[0] == "trap" and len(command.arguments) > 1 and command.arguments[0] != "-":
            self._exit_traps.append(command.arguments[-2] if command.arguments[0] == "--" else command.arguments[0])
        return output

    def _inner_script(self, inner: InnerScript, status: Status) -> None:
        # Unknown text that is read as a script may hold any command, wherever it stands.
        has_unknown_text = UNKNOWN in inner.text
        if has_unknown_text:
            status = "hidden"
        start = len(self.acts)
        if inner.is_in_same_shell:
            self.text(inner.text, status, inner.stdin)
        else:
            with self._subshell():
                self.state = self.state.of_new_shell(inner.folder, inner.arguments)
                set_options(self.state, inner.options)
                self.text(inner.text, status, inner.stdin)
        if has_unknown_text and UNKNOWN_RUN not in self.acts[start:]:
            self.acts.extend(UNKNOWN_COMMAND)
        if has_unknown_text and inner.is_in_same_shell:
            self.state.variables.clear()

    def _branches(self, choice: Branches, stdin: str | None) -> None:
        for word in choice.words:
            self._expander().text(word)
        self._script(choice.condition, "hidden", stdin)
        before = self._saved_state()
        after = self._saved_state()
        for branch in choice.branches:
            with self._at_best("maybe"):
                self._script(branch, "hidden", stdin)
            after.keep_common(self.state)
            self.state = self._saved_state(before)
        self.state = after

    def _for(self, loop: For, stdin: str | None) -> None:
        name = literal(loop.variable) or UNKNOWN
        values = self._expander().arguments(loop.values)
        is_counted = not any(UNKNOWN in value or isinstance(value, Glob) for value in values)
        start = len(self.acts)
        before = self._saved_state()
        for value in values:
            self._budget.spend()
            self.state.variables[name] = (value,)
            if is_counted:
                self._script(loop.body, "hidden", stdin)
            else:
                self._repeat(loop.body, stdin)
        if any(act.words[:1] in (("break",), ("continue",)) for act in self.acts[start:]):
            self.state.keep_common(before)

    def _repeat(self, body: Script, stdin: str | None) -> None:
        """Go through a body that runs any number of times, knowing only what is the same each time."""
        start = len(self.acts)
        while True:
            before = self._saved_state()
            self._script(body, "hidden", stdin)
            self.state.keep_common(before)
            if (self.state.folder, self.state.variables) == (before.folder, before.variables):
                return
            del self.acts[start:]

    def _expander(self) -> Expander:
        return Expander(self.state, self._budget, self._substitute)

    def _substitute(self, script: Script) -> str:
        with self._subshell():
            return self._script(script, "hidden", None)

    def _joined(self, outputs: list[str]) -> str:
        printed = [output for output in outputs if output]
        self._budget.spend(0, characters=sum(map(len, printed)))
        if len(printed) == 1:
            return printed[0]
        return "".join(UNKNOWN if isinstance(output, Glob) else output for output in printed)

    def _saved_state(self, state: State | None = None) -> State:
        state = state or self.state
        self._budget.spend(characters=len(state.variables) + len(state.functions))
        return state.copy()

    @contextmanager
    def _at_best(self, occurrence: Occurrence) -> Iterator[None]:
        """Mark the acts that are added meanwhile as no surer than this to have taken place."""
        start = len(self.acts)
        yield
        if occurrence == "yes":
            return
        for place in range(start, len(self.acts)):
            act = self.acts[place]
            if act not in UNKNOWN_COMMAND:
                self.acts[place] = replace(act, took_place=_least_sure(act.took_place, occurrence))

    @contextmanager
    def _subshell(self) -> Iterator[None]:
        outer = self.state
        self.state = self._saved_state()
        try:
            yield
        finally:
            self.state = outer

    @contextmanager
    def _without_errexit(self, applies: bool) -> Iterator[None]:
        """Turn `set -e` off for a while, as the shell does inside whatever stands before `&&` or `||`."""
        suspended = self.state.options & {"errexit"} if applies else frozenset()
        self.state.options -= suspended
        yield
        self.state.options |= suspended


def _program(stage: Stage) -> str | None:
    """Return the first word of a simple command, if it is written out."""
    words: list[Word] = stage.command.words if isinstance(stage.command, Simple) else []
    return literal(words[0]) if words else None


def _least_sure(first: Occurrence, second: Occurrence) -> Occurrence:
    return max(first, second, key=_SUREST_FIRST.index)


def _is_routine(pipeline: Pipeline) -> bool:
    stage = pipeline.stages[-1]
    is_silenced = any(literal(redirect.target) == "/dev/null" for redirect in stage.redirects)
    return _program(stage) in _ROUTINE and not pipeline.is_negated and not is_silenced


def _is_test(pipeline: Pipeline) -> bool:
    return pipeline.is_negated or _program(pipeline.stages[-1]) in _TESTS
