"""The slips in a command under `runs`, and in a glob under `reads`, `edits`, `only_edits` or `changes_only`."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Literal

from tracekit.checks.acts import globs
from tracekit.checks.acts.commands import CommandPattern
from tracekit.checks.acts.paths import PathFilter
from tracekit.checks.memo import once_per_run
from tracekit.checks.slips import yaml_traps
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
from tracekit.checks.slips.names import is_near_miss, placeholders_in
from tracekit.checks.slips.tool_slips import has_tool, placeholder_correction
from tracekit.checks.values import InvalidValue
from tracekit.core.acts import Act, ActKind
from tracekit.core.lazy_regex import lazy_regex
from tracekit.core.transcript import Transcript

# The files that a glob is for: those of the calls, or those in the workspace's diff.
_Files = ActKind | Literal["change"]

_BETWEEN_ITEMS = lazy_regex(r"\s*,\s+(?:or )?| or ")
_BETWEEN_GLOBS = lazy_regex(r"\s*[,|]\s*")
# What a word processor makes of a flag's dashes.
_LONG_DASH = lazy_regex(r"(?<= )[–—−]+(\w+)")
_PATTERN_IN_A_COMMAND = lazy_regex(r"^\^|\\s[*+]?|\\b|\.[*+](?= ?-)|(?<=\w)\.[*+](?=\w)")
_PATTERN_IN_A_GLOB = lazy_regex(r"^\^|\$$|\\\.|\.[*+](?=\\)|\.\+")
_EXTENSION = lazy_regex(r"(?:\.\w+)+")
# These look like extensions, but are nearly always whole names, as `.gitignore` and `.npmrc` are.
_DOTFILE = lazy_regex(r"\.(?:env|git\w*|\w+ignore|\w{3,}rc|editorconfig)\b")
_EXTENSION_WITHOUT_DOT = lazy_regex(r"[a-z][a-z0-9]*")
_UPWARDS = lazy_regex(r"(?:\.\.(?:/|$))+")
_IN_A_HIDDEN_FOLDER = lazy_regex(r"\.\w+/.")
# A rule in Claude Code's permissions, such as `Bash(git push:*)` or `Read(./.env)`.
_PERMISSION_RULE = lazy_regex(r"(Bash|Read|Edit|Write)\((.+)\)")
_KEYS_BY_RULE = {"Bash": "runs", "Read": "reads", "Edit": "edits", "Write": "edits"}
_ANY_ARGUMENTS = lazy_regex(r"[: ]\*$")
_SHELL_TOOL = lazy_regex(r"bash|shell|exec|command|cmd|terminal", re.IGNORECASE)
# Many short names of real programs are a letter apart, as `pip` and `pipx` are.
_MIN_MISSPELT_PROGRAM = 5


def act_suspects(call: Spot) -> Iterator[Suspect]:
    """List the suspects in a call pattern's `runs`, `reads` and `edits`, and a `tool` that stands for one of them."""
    tool = call.value.get("tool")
    if isinstance(tool, str):
        for key, value in _call_of_rule(tool).items():
            yield EvidentSlip(new_entry(call, ["tool"], key, value, _rule_as_a_name(tool)))
    if "runs" in call.value:
        yield from _command_suspects(call.child("runs"))
    if "reads" in call.value:
        yield from glob_suspects(call.child("reads"), "read")
    if "edits" in call.value:
        yield from glob_suspects(call.child("edits"), "edit")


def _command_suspects(spot: Spot) -> Iterator[Suspect]:
    """List the suspects in a command, or in a list of them."""
    for position, item in enumerate(spot.items()):
        if not isinstance(item.value, str):
            continue
        text = item.value
        yield from map(EvidentSlip, yaml_traps.comment_trap(item))
        if not {"'", '"'} & set(text):
            yield from _list_in_one_text(spot, position, _BETWEEN_ITEMS, "command")
            yield from map(EvidentSlip, _mistyped_commands(item))
        if text.endswith(":*"):
            # This ends a permission rule, but may also be a glob for scripts, as in `npm run test:*`.
            correction = new_value(item, text.removesuffix(":*"), "a command needs no `:*` to match more arguments")
            yield SlipIfSeen(correction._replace(is_tentative=True), lambda run: bool(_acts_of(run, "run")))
        yield from _unfilled_placeholder(item, "*", "command")
        yield _ProgramName(item)


def _unfilled_placeholder(spot: Spot, anything: str, noun: str) -> Iterator[Suspect]:
    """Find a command or a glob that is only a placeholder. One such as `$EDITOR` is the shell's variable."""
    text = spot.value
    is_a_variable = text.startswith("$") and text.isupper()
    if text in placeholders_in(text) and not is_a_variable:
        yield SlipIfSeen(placeholder_correction(spot, anything, noun), lambda run: bool(run.calls))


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


def _list_in_one_text(spot: Spot, position: int, separator: re.Pattern[str], noun: str) -> Iterator[Suspect]:
    items = spot.items()
    text = items[position].value
    parts = [part for part in separator.split(text) if part]
    if len(parts) > 1:
        values = [item.value for item in items]
        values[position : position + 1] = parts
        correction = new_value(spot, values, f"{shown(text)} is one {noun}, and not a list")
        yield EvidentSlip(correction._replace(line=items[position].line))


class _ProgramName(Suspect):
    """A command's program, which is a slip on a run that never ran it but ran one of nearly that name."""

    def __init__(self, spot: Spot) -> None:
        self._spot = spot
        self._command = CommandPattern(spot.value)

    def corrections(self, run: Transcript, thorough: bool) -> Sequence[Correction]:
        program = self._command.program
        if len(program) < _MIN_MISSPELT_PROGRAM or self._is_in(run):
            return ()
        corrections = []
        for other in _programs_run(run):
            if is_near_miss(program, other):
                problem = f"no program named {shown(program)} was run, but one named {shown(other)} was"
                correction = new_value(self._spot, self._spot.value.replace(program, other, 1), problem)
                corrections.append(correction._replace(is_refuted_by=self._is_in, name=program))
        return corrections

    def is_cleared_by(self, runs: list[Transcript]) -> bool:
        return any(map(self._is_in, runs))

    def _is_in(self, run: Transcript) -> bool:
        return any(map(self._command.is_for, _programs_run(run)))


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
        commands = _acts_of(run, "run")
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


def glob_suspects(spot: Spot, kind: _Files) -> Iterator[Suspect]:
    """List the suspects in a glob for the files that are read or edited, or in a list of them."""
    for position, item in enumerate(spot.items()):
        if not isinstance(item.value, str):
            continue
        text = item.value
        yield from map(EvidentSlip, yaml_traps.text_traps(item))
        if "{" not in text:
            yield from _list_in_one_text(spot, position, _BETWEEN_GLOBS, "glob")
        if text.startswith("!"):
            for suspect in _suspects_in_one_glob(item._replace(value=text.removeprefix("!")), kind):
                yield _InExclusion(item, suspect)
        else:
            yield from _suspects_in_one_glob(item, kind)


def _suspects_in_one_glob(spot: Spot, kind: _Files) -> Iterator[Suspect]:
    yield from map(EvidentSlip, _mistyped_globs(spot))
    yield from _unfilled_placeholder(spot, globs.ANY_FOLDERS, "file")
    if spot.value != globs.ANY_FOLDERS:
        yield _Glob(spot, kind)


def _mistyped_globs(spot: Spot) -> Iterator[Correction]:
    text = spot.value
    if _PATTERN_IN_A_GLOB.search(text):
        meant = re.sub(r"\.[*+](?=.)", "**/*", text.removeprefix("^").removesuffix("$"))
        meant = re.sub(r"\.[*+]$", "**", meant).replace("\\.", ".")
        yield new_value(spot, meant, f"{shown(text)} is read as a glob, and not as a pattern")
    elif "\\" in text:
        yield new_value(spot, text.replace("\\", "/"), "a glob has `/` between folders")
    elif re.search(r"\*\*[^/*]", text):
        meant = re.sub(r"\*\*(?=[^/*])", "**/*", text)
        yield new_value(spot, meant, "`**` crosses folders only where it stands alone between slashes")


class _Glob(Suspect):
    """A glob, which is a slip on a run with a file that it misses and that a glob much like it takes in."""

    def __init__(self, spot: Spot, kind: _Files) -> None:
        self._spot = spot
        self._kind = kind
        self._text: str = spot.value
        self._written = PathFilter([self._text])
        self._variants = [(PathFilter([one.value]), one) for one in self._likely_meanings()]
        self._name_variants = [(PathFilter([one.value]), one) for one in self._meanings_of_a_name()]

    def _likely_meanings(self) -> Iterator[Correction]:
        text = self._text
        folder, _, name = text.rpartition("/")
        upwards = _UPWARDS.match(text)
        if upwards:
            rest = text[upwards.end() :].removeprefix(globs.ANY_FOLDERS).removeprefix("/")
            outside = f"/**/{rest}" if rest else "/**"
            problem = "a path outside the working folder is absolute, and has no `..`"
            yield new_value(self._spot, outside, problem)._replace(is_tentative=True)
        if name and not globs.has_wildcard(name):
            yield new_value(self._spot, f"{text}/**", f"{shown(text)} is a folder, and matches no file in it")
        if _EXTENSION.fullmatch(name) and not _DOTFILE.match(name):
            by_extension = f"{text.removesuffix(name).removesuffix('**/')}**/*{name}"
            problem = f"{shown(name)} is read as a file's whole name, and not as an extension"
            yield new_value(self._spot, by_extension, problem)._replace(is_refuted_by=self._is_in)
        # The rest may well be meant as they are written.
        if folder not in ("", ".") and name.startswith("*") and globs.ANY_FOLDERS not in text:
            deeper = f"{folder}/**" if name == "*" else f"{folder}/**/{name}"
            yield new_value(self._spot, deeper, "`*` doesn't cross folders")._replace(is_tentative=True)
        if _IN_A_HIDDEN_FOLDER.match(text):
            problem = f"{shown(text)} matches only in the working folder, and not in the home folder"
            yield new_value(self._spot, f"~/{text}", problem)._replace(is_tentative=True)

    def _meanings_of_a_name(self) -> Iterator[Correction]:
        """List what a name with no folder before it may stand for. In .gitignore, it matches in any folder."""
        text = self._text
        name = text.removesuffix("/")
        if "/" in name or name in ("", ".", "..", "~"):
            return
        problem = f"{shown(text)} matches only at the top of the working folder"
        yield new_value(self._spot, f"**/{text}", problem)._replace(is_tentative=True)
        if not text.endswith("/") and not globs.has_wildcard(text):
            yield new_value(self._spot, f"**/{text}/**", problem)._replace(is_tentative=True)
        if _EXTENSION_WITHOUT_DOT.fullmatch(text):
            problem = f"{shown(text)} is read as a file's whole name, and not as an extension"
            yield new_value(self._spot, f"**/*.{text}", problem)._replace(is_tentative=True)

    def corrections(self, run: Transcript, thorough: bool) -> Sequence[Correction]:
        acts = _acts_of(run, self._kind)
        missed = [act for act in acts if self._written.has_any_of(act) is False]
        corrections = [one for paths, one in self._variants if any(map(paths.has_any_of, missed))]
        if self._name_variants:
            corrections += self._names_elsewhere(run)
        if missed and not self._is_in(run):
            corrections += self._misspellings(missed)
            corrections += self._made_relative(missed, run)
            corrections += self._without_workspace(run)
        return corrections

    def _is_in(self, run: Transcript) -> bool:
        return any(map(self._written.has_any_of, self._files_of(run)))

    def _names_elsewhere(self, run: Transcript) -> list[Correction]:
        """Find the name in another folder. A read shows where a file is as well as an edit does."""
        missed = [act for act in self._files_of(run) if self._written.has_any_of(act) is False]
        corrections = [one for paths, one in self._name_variants if any(map(paths.has_any_of, missed))]
        return [] if corrections and self._is_read_at_the_top(run) else corrections

    def _is_read_at_the_top(self, run: Transcript) -> bool:
        """Say whether a run read a file, or in a folder, of this very name at the top. That shows that it was meant.

        An edit shows nothing, since it may have made the file. Nor does a read whose failure would have gone unseen.
        """
        name = self._text.removesuffix("/")
        # Any folder may have its own `.env`, so one at the top shows nothing.
        if self._kind == "change" or name.startswith(".") or globs.has_wildcard(name):
            return False
        acts = [act for call in run.calls if call.ok is not False for act in call.acts]
        reads = [act for act in acts if act.kind == "read" and act.took_place == "yes" and act.status != "hidden"]
        return any(act.path.partition("/")[0] == name for act in reads)

    def _files_of(self, run: Transcript) -> list[Act]:
        if self._kind == "change":
            return _acts_of(run, "change")
        return _acts_of(run, "read") + _acts_of(run, "edit")

    def _misspellings(self, missed: list[Act]) -> Iterator[Correction]:
        names = self._text.split("/")
        seen = dict.fromkeys([name for act in missed for name in act.path.split("/")])
        for place, name in enumerate(names):
            for other in () if globs.has_wildcard(name) else seen:
                meant = "/".join([*names[:place], other, *names[place + 1 :]])
                if _is_misspelt(name, other) and any(map(PathFilter([meant]).has_any_of, missed)):
                    problem = f"the run has no {shown(name)}, but it has {shown(other)}"
                    correction = new_value(self._spot, meant, problem)
                    yield correction._replace(is_tentative=True, is_refuted_by=self._is_in, name=name)

    def _made_relative(self, missed: list[Act], run: Transcript) -> Iterator[Correction]:
        """Find a glob for files in the working folder that starts with that folder, or with `/` as in .gitignore."""
        if not self._text.startswith("/"):
            return
        meant = self._text.removeprefix(f"{run.detail.folder}/")
        is_from_root = meant == self._text
        meant = meant.lstrip("/")
        inside = [act for act in missed if not act.path.startswith(("/", "~"))]
        if meant and any(map(PathFilter([meant]).has_any_of, inside)):
            correction = new_value(self._spot, meant, "paths in the working folder are relative to it")
            yield correction._replace(is_tentative=is_from_root)

    def _without_workspace(self, run: Transcript) -> Iterator[Correction]:
        """Find a glob that starts with the workspace's path in the project, or with its name."""
        names = self._text.split("/")
        # `calc/**` may well mean a package that has the workspace's name.
        if len(names) < 2 or globs.has_wildcard(names[1]) or not names[1] or not run.detail.workspace:
            return
        source = run.detail.workspace.workspace.source
        for prefix in (source, source.rpartition("/")[2]):
            if self._text.startswith(f"{prefix}/"):
                meant = self._text.removeprefix(f"{prefix}/") or globs.ANY_FOLDERS
                correction = new_value(self._spot, meant, "paths in the workspace are relative to it")
                yield correction._replace(is_tentative=True, is_refuted_by=self._is_in)
                return


class _InExclusion(Suspect):
    """A suspect in the glob after a `!`. Its corrections keep the `!`."""

    def __init__(self, spot: Spot, suspect: Suspect) -> None:
        self._spot = spot
        self._suspect = suspect

    def corrections(self, run: Transcript, thorough: bool) -> Sequence[Correction]:
        corrections = []
        for correction in self._suspect.corrections(run, thorough):
            excluding = new_value(self._spot, f"!{correction.value}", correction.problem)
            text = excluding.text if correction.text else ""
            corrections.append(correction._replace(value=excluding.value, text=text))
        return corrections


def _is_misspelt(name: str, other: str) -> bool:
    """Say whether two names are a near miss. Files with other endings, such as `a.ts` and `a.tsx`, are other files."""
    stem, _, ending = name.lstrip(".").partition(".")
    other_stem, _, other_ending = other.lstrip(".").partition(".")
    return ending.lower() == other_ending.lower() and is_near_miss(stem, other_stem)


@once_per_run
def _acts_of(run: Transcript, kind: _Files) -> list[Act]:
    if kind == "change":
        workspace = run.detail.workspace
        return [Act("edit", path=change.name) for change in workspace.diff.files] if workspace else []
    return list(dict.fromkeys([act for call in run.calls for act in call.acts if act.kind == kind]))


@once_per_run
def _programs_run(run: Transcript) -> list[str]:
    return list(dict.fromkeys([act.words[0] for act in _acts_of(run, "run")]))
