"""An act pattern is what a call pattern's `runs`, `reads`, `edits` and `new_file` ask of a call."""

from typing import Any, NamedTuple

from tracekit.checks.acts.commands import COMMANDS, CommandPattern, format_command
from tracekit.checks.acts.paths import PATHS, PathFilter, format_path
from tracekit.checks.doubt import all_hold, any_holds
from tracekit.checks.shapes import FLAG
from tracekit.core.acts import UNKNOWN, Act, ActKind
from tracekit.core.text import clip, some_of
from tracekit.core.transcript import Call

ACT_KEYS = ("runs", "reads", "edits")
ACT_FIELDS = {"runs": COMMANDS, "edits": PATHS, "reads": PATHS, "new_file": FLAG}

_MAX_SHOWN = 160
_MAX_LISTED = 6
_MAX_ALTERNATIVES = 3
_VERBS = {"read": "read", "edit": "edited"}


class Ending(NamedTuple):
    """How a call, or one of its acts, ended. None where the run doesn't say."""

    ok: bool | None
    exit_code: int | None


class ActPattern:
    """Some commands, some files to edit and some files to read. A call must have an act for each that is given.

    The first kind that is given is the *main* one. Such an act gives the call its place in the order, and its ending.
    """

    def __init__(self, fields: dict[str, Any]) -> None:
        self.must_take_place = False  # if set, it is not enough that the model asked for an act
        self.commands: list[CommandPattern] | None = fields.get("runs")
        self.new_file: bool | None = fields.get("new_file")
        self.paths: dict[ActKind, PathFilter] = {}
        if "edits" in fields or self.new_file is not None:
            self.paths["edit"] = fields.get("edits") or PathFilter(["**"])
        if "reads" in fields:
            self.paths["read"] = fields["reads"]
        self.kinds: list[ActKind] = list(self.paths) if self.commands is None else ["run", *self.paths]

    def __str__(self) -> str:
        """What it asks for, in words that follow "a call to"."""
        return " and ".join(map(self._format_kind, self.kinds))

    def _format_kind(self, kind: ActKind) -> str:
        if kind == "run":
            texts = [f"`{clip(command.text, _MAX_SHOWN)}`" for command in self.commands or ()]
            if len(texts) > _MAX_ALTERNATIVES:
                texts = [texts[0], f"one of {len(texts) - 1:,} other commands"]
            return "run " + " or ".join(texts)
        files = clip(str(self.paths[kind]), _MAX_SHOWN)
        if kind == "edit" and self.new_file is not None:
            return f"create {files}" if self.new_file else f"change {files}"
        return f"{kind} {files}"

    def as_met_by(self, act: Act) -> str:
        """Word it with only the one of its commands that an act fits, so that each command has a cause of its own."""
        for command in self.commands or ():
            if act.kind == "run" and command.test(act.words):
                return f"run `{clip(command.text, _MAX_SHOWN)}`"
        return str(self)

    def sum_up(self, acts: list[Act]) -> str:
        """Say what some acts of its main kind did, such as "ran ls, git"."""
        kind = self.kinds[0]
        acts = [act for act in acts if act.kind == kind]
        if not acts:
            return "ran no command" if kind == "run" else f"{_VERBS[kind]} no file"
        if kind != "run":
            return f"{_VERBS[kind]} {some_of(list(dict.fromkeys(map(format_path, acts))), _MAX_LISTED)}"
        # Other commands of the same program say the most.
        alike = [act for act in acts if any(command.is_for(act.words[0]) for command in self.commands or ())]
        if alike:
            return "ran " + some_of(list(dict.fromkeys([f"`{clip(format_command(act.words), 60)}`" for act in alike])))
        return "ran " + some_of(list(dict.fromkeys([format_command(act.words[:1]) for act in acts])), _MAX_LISTED)

    def test(self, act: Act) -> bool | None:
        """Say whether an act is one that it asks for."""
        fits = self._describes(act)
        if not self.must_take_place:
            return fits
        if act.took_place == "no" or act.is_copy:
            return False
        return fits if act.took_place == "yes" else all_hold([fits, None])

    def _describes(self, act: Act) -> bool | None:
        if act.kind == "run":
            return any_holds([command.test(act.words) for command in self.commands or ()])
        if act.kind not in self.paths:
            return False
        fits = self.paths[act.kind].has_any_of(act)
        if act.kind == "edit" and self.new_file is not None:
            return all_hold([fits, None if act.creates is None else act.creates == self.new_file])
        return fits

    def why_in_doubt(self, act: Act) -> str:
        """Explain an act for which `test` gives None."""
        if self._describes(act):
            return f"nothing shows whether it really {format_act(act)}"
        if act.kind != "run" and self.paths[act.kind].has_any_of(act):
            return f"it {format_act(act)}, and nothing shows whether that file was there before"
        return why_act_is_in_doubt(act)

    def main_acts(self, call: Call) -> dict[int, bool | None]:
        """Return the places in a call of the acts by which it fits (True) or may fit (None)."""
        if not call.acts:
            return {}
        main_kind, *other_kinds = self.kinds
        has_others = all_hold(
            [any_holds([self.test(act) for act in call.acts if act.kind == kind]) for kind in other_kinds]
        )
        tested = {
            place: all_hold([self.test(act), has_others])
            for place, act in enumerate(call.acts)
            if act.kind == main_kind
        }
        return {place: fits for place, fits in tested.items() if fits is not False}


def ending_of(call: Call, act: Act | None) -> Ending:
    """Say how an act ended, by the ending of its call or else its own output. Without an act, it is the call's."""
    if act is None:
        return Ending(call.ok, call.exit_code)
    has_failed = call.ok is False or bool(call.exit_code)
    is_shown = act.status == "same" or (act.status == "if-ok" and not has_failed)
    if is_shown and (call.ok is not None or call.exit_code is not None):
        return Ending(call.ok, call.exit_code)
    return Ending(act.printed_ok, None)


def why_act_is_in_doubt(act: Act) -> str:
    """Say what is left open about a command's words, or about which files an act is of."""
    if not act.is_known and act.path != UNKNOWN and act.words != (UNKNOWN,):
        return f"it {format_act(act)}, where … can't be known"
    if act.is_unplaced:
        return f"it {format_act(act)}, and the run doesn't show which folder the agent worked in"
    if act.is_tree or act.is_glob:
        return f"it {format_act(act)}, which may take in any number of files"
    return f"it {format_act(act)}"


def format_act(act: Act) -> str:
    """Say what an act did, such as "ran `pytest -q`" or "edited src/calc.py"."""
    if act.kind == "run":
        command = clip(format_command(act.words), _MAX_SHOWN)
        return f"ran {command}" if len(act.words) == 1 and not act.is_known else f"ran `{command}`"
    return f"{_VERBS[act.kind]} {clip(format_path(act), _MAX_SHOWN)}"
