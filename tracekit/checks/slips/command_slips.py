"""The slips in a command under `runs`, and in a tool's name that stands for a command or a permission rule."""

import re
import shlex
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise

from tracekit.checks.acts import globs
from tracekit.checks.acts.commands import CommandPattern
from tracekit.checks.acts.programs import GIT_SUBCOMMANDS, TASKS
from tracekit.checks.memo import once_per_run
from tracekit.checks.slips import yaml_traps
from tracekit.checks.slips.act_slips import acts_of, list_in_one_text, unfilled_placeholder
from tracekit.checks.slips.corrections import (
    Correction,
    EvidentSlip,
    SlipIfSeen,
    Spot,
    Suspect,
    new_entry,
    new_value,
    shown,
)
from tracekit.checks.slips.names import closest, is_near_miss
from tracekit.checks.slips.tool_slips import has_tool
from tracekit.checks.values import InvalidValue
from tracekit.core.lazy_regex import lazy_regex
from tracekit.core.transcript import Transcript

_BETWEEN_ITEMS = lazy_regex(r"\s*,\s+(?:or )?| or ")
# What a word processor makes of a flag's dashes.
_LONG_DASH = lazy_regex(r"(?<= )[–—−]+(\w+)")
_PATTERN_IN_A_COMMAND = lazy_regex(r"^\^|\\s[*+]?|\\b|\.[*+](?= ?-)|(?<=\w)\.[*+](?=\w)")
# A rule in Claude Code's permissions, such as `Bash(git push:*)` or `Read(./.env)`.
_PERMISSION_RULE = lazy_regex(r"(Bash|Read|Edit|Write)\((.+)\)")
_KEYS_BY_RULE = {"Bash": "runs", "Read": "reads", "Edit": "edits", "Write": "edits"}
_ANY_ARGUMENTS = lazy_regex(r"[: ]\*$")
_SHELL_TOOL = lazy_regex(r"bash|shell|exec|command|cmd|terminal", re.IGNORECASE)
# Many short names of real programs are a letter apart, as `pip` and `pipx` are.
_MIN_MISSPELT_PROGRAM = 5
_LONG_FLAG = lazy_regex(r"--[A-Za-z][A-Za-z-]+")
# The subcommands of git that are also common programs.
_PROGRAMS_TOO = ("diff", "mv", "rm")


def rule_as_tool_suspects(call: Spot) -> Iterator[Suspect]:
    """Find a permission rule under a call pattern's `tool`."""
    tool = call.value.get("tool")
    if isinstance(tool, str):
        for key, value in _call_of_rule(tool).items():
            yield EvidentSlip(new_entry(call, ["tool"], key, value, _rule_as_a_name(tool)))


def command_suspects(spot: Spot) -> Iterator[Suspect]:
    """List the suspects in a command, or in a list of them."""
    for position, item in enumerate(spot.items()):
        if not isinstance(item.value, str):
            continue
        text = item.value
        yield from map(EvidentSlip, yaml_traps.comment_trap(item))
        if not {"'", '"'} & set(text):
            yield from list_in_one_text(spot, position, _BETWEEN_ITEMS, "command")
            yield from map(EvidentSlip, _mistyped_commands(item))
        for correction in _possible_meanings(item):
            yield SlipIfSeen(correction._replace(is_tentative=True), lambda run: bool(acts_of(run, "run")))
        yield from unfilled_placeholder(item, "*", "command")
        command = CommandPattern(text)
        yield _ProgramName(item, command)
        keywords = _keywords_of(command)
        if keywords:
            yield _Keywords(item, command, keywords)


def _possible_meanings(spot: Spot) -> Iterator[Correction]:
    """List other readings of a command that may well be meant as it is written."""
    text = spot.value
    # These end a permission rule and a pattern, but may also be globs, as in `npm run test:*` and `rm main.*`.
    if text.endswith((":*", ".*")):
        problem = f"a command needs no `{text[-2:]}` to match more arguments"
        yield new_value(spot, text[:-2].rstrip(), problem)
    first_word = text.split()[0]
    if first_word in GIT_SUBCOMMANDS and first_word not in _PROGRAMS_TOO:
        yield new_value(spot, f"git {text}", f"{shown(first_word)} is read as a program, and not as a part of git")


def _mistyped_commands(spot: Spot) -> Iterator[Correction]:
    text = spot.value
    command = _call_of_rule(text).get("runs")
    if command:
        yield new_value(spot, command, f"{shown(text)} is read as a command, and not as a permission rule")
    if _LONG_DASH.search(text):
        # A long word was a long flag, and a few letters were short ones.
        meant = _LONG_DASH.sub(lambda flag: f"--{flag[1]}" if len(flag[1]) > 3 else f"-{flag[1]}", text)
        yield new_value(spot, meant, f"{shown(text)} has a long dash where a flag has hyphens")
    if _PATTERN_IN_A_COMMAND.search(text):
        meant = " ".join(_PATTERN_IN_A_COMMAND.sub(" ", text).removesuffix("$").split())
        yield new_value(spot, meant, f"{shown(text)} is read as a command, and not as a pattern")


def _call_of_rule(text: str) -> dict[str, str]:
    """Describe the call that a permission rule is for. The result is empty if the text is no such rule."""
    rule = _PERMISSION_RULE.fullmatch(text)
    if not rule:
        return {}
    return {_KEYS_BY_RULE[rule[1]]: _ANY_ARGUMENTS.sub("", rule[2])}


def _rule_as_a_name(rule: str) -> str:
    return f"{shown(rule)} is read as a tool's name, and not as a permission rule"


class _ProgramName(Suspect):
    """A command's program, which is a slip on a run that never ran it but ran one of nearly that name."""

    def __init__(self, spot: Spot, command: CommandPattern) -> None:
        self._spot = spot
        self._command = command

    def corrections(self, run: Transcript, thorough: bool) -> Sequence[Correction]:
        program = self._command.program
        is_long = len(program) >= _MIN_MISSPELT_PROGRAM
        if (program.islower() and not is_long) or self._is_in(run):
            return ()
        corrections = []
        for other in _programs_run(run):
            if other == program.lower() or (is_long and _may_be_misspelt(program, other)):
                problem = f"no program named {shown(program)} was run, but one named {shown(other)} was"
                correction = new_value(self._spot, self._spot.value.replace(program, other, 1), problem)
                corrections.append(correction._replace(is_refuted_by=self._is_in, name=program))
        return corrections

    def is_cleared_by(self, runs: list[Transcript]) -> bool:
        return any(map(self._is_in, runs))

    def _is_in(self, run: Transcript) -> bool:
        return any(map(self._command.is_for, _programs_run(run)))


def _may_be_misspelt(program: str, other: str) -> bool:
    # Many programs are named by putting a letter before another's name, as `pkill`, `egrep` and `cmake` are.
    return is_near_miss(program, other) and program[1:] != other and other[1:] != program


def _keywords_of(command: CommandPattern) -> list[str]:
    """List a command's long flags, and its subcommand unless that is a well-known one."""
    arguments = command.words[1:]
    keywords = [word for word in arguments if _LONG_FLAG.fullmatch(word)]
    subcommand = arguments[0] if arguments else ""
    if subcommand.isalpha() and subcommand not in GIT_SUBCOMMANDS | TASKS:
        keywords.append(subcommand)
    return keywords


class _Keywords(Suspect):
    """A command's subcommand and long flags. One is a slip on a run that gave its program only a near miss of it."""

    def __init__(self, spot: Spot, command: CommandPattern, keywords: list[str]) -> None:
        self._spot = spot
        self._command = command
        self._keywords = keywords

    def corrections(self, run: Transcript, thorough: bool) -> Sequence[Correction]:
        commands = [act.words for act in acts_of(run, "run") if self._command.is_for(act.words[0])]
        given = {word for words in commands for word in words[1:]}
        flags = [word for word in given if word.startswith("-")]
        subcommands = {word for words in commands for word in _possible_subcommands(words)}
        corrections = []
        for keyword in self._keywords:
            alike = flags if keyword.startswith("-") else subcommands
            other = None if keyword in given else closest(keyword, alike)
            if other:
                meant = shlex.join([other if word == keyword else word for word in self._command.words])
                problem = f"{shown(self._command.program)} was never given {shown(keyword)}, but {shown(other)}"
                corrections.append(new_value(self._spot, meant, problem)._replace(is_tentative=True))
        return corrections


def _possible_subcommands(words: tuple[str, ...]) -> Iterator[str]:
    """Yield a command's words, other than flags, up to the first that can't be a flag's value."""
    for previous, word in pairwise(words):
        if not word.startswith("-"):
            yield word
            if not previous.startswith("-"):
                return


def command_as_tool_suspects(spot: Spot) -> Iterator[Suspect]:
    """List the calls, of one or a list, that are given by a bare name which may be a command or a rule."""
    for item in spot.items():
        if not isinstance(item.value, str):
            continue
        call = _call_of_rule(item.value)
        if call:
            yield EvidentSlip(new_value(item, call, _rule_as_a_name(item.value)))
        elif " " in item.value or not globs.has_wildcard(item.value):
            yield _CommandAsTool(item)


class _CommandAsTool(Suspect):
    """A tool's name, which is a slip on a run that has no such tool but ran it as a command."""

    def __init__(self, spot: Spot) -> None:
        self._spot = spot
        self.concerns_tool = lambda tool: bool(_SHELL_TOOL.search(tool))

    def corrections(self, run: Transcript, thorough: bool) -> Sequence[Correction]:
        text = self._spot.value
        commands = acts_of(run, "run")
        if not commands:
            return ()
        try:
            command = CommandPattern(text)
        except InvalidValue:
            return ()
        if not any(command.test(act.words) for act in commands) or has_tool(text, run):
            return ()
        problem = f"no tool is named {shown(text)}, but such a command was run"
        correction = new_value(self._spot, {"runs": text}, problem)
        return [correction._replace(is_refuted_by=partial(has_tool, text), name=text)]

    def is_cleared_by(self, runs: list[Transcript]) -> bool:
        return any(call.name == self._spot.value for run in runs for call in run.calls)


@once_per_run
def _programs_run(run: Transcript) -> list[str]:
    return list(dict.fromkeys([act.words[0] for act in acts_of(run, "run")]))
