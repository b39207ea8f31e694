"""The slips in the name of a tool, or of an argument that `args_grounded` lists."""

import re
from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache, partial
from typing import Any, NamedTuple

from tracekit.checks.calls import NameFilter
from tracekit.checks.memo import once_per_run
from tracekit.checks.shapes import TRUE_WORDS
from tracekit.checks.slips import yaml_traps
from tracekit.checks.slips.corrections import Correction, EvidentSlip, SlipIfSeen, Spot, Suspect, new_value, shown
from tracekit.checks.slips.names import (
    is_near_miss,
    is_near_tool,
    placeholders_in,
    split_namespace,
    with_double_braces,
    with_wildcards,
    words_of,
)
from tracekit.checks.slips.pattern_slips import compiled, is_found, without_delimiters
from tracekit.checks.slips.tool_schemas import offered_schemas, property_names
from tracekit.core.lazy_regex import lazy_regex
from tracekit.core.transcript import Transcript

_NAME = lazy_regex(r"[\w.*?/:-]+")
_BETWEEN_NAMES = lazy_regex(r"""[\s,|;，、；'"“”‘’]+""")
_LINKS = ("", "or", "and", "&", "+", "/")
_CHOICE_IN_A_GLOB = lazy_regex(r"([\w*]*)[{(]([\w*]+(?:[,|][\w*]+)+)[})]([\w*]*)")
_PATTERN_SYNTAX = lazy_regex(r"\.[*+]|[\\^$|(+]|^/.+/")
_REFUSAL = lazy_regex(r"unknown (?:tool|function)|no such (?:tool|function)|not a valid tool|tool .*not found", re.I)
_REFUSAL_CHARS = 200
# Moonshot's built-in tool. Its `$` starts no placeholder, and is no part of a pattern.
_REAL_NAME_WITH_A_DOLLAR = "$web_search"


class Selector(NamedTuple):
    """How `only` and `expected` of `calls_match` bear on each other, by which a name can matter with no call to it."""

    expected: Collection[str] = ()  # for a name in `only`: the expected tools, which it selects from
    only: NameFilter | None = None  # for an expected name: the tools that count


NO_SELECTOR = Selector()


def tool_suspects(spot: Spot, *, is_a_call: bool = False, selector: Selector = NO_SELECTOR) -> Iterator[Suspect]:
    """List the suspects in a tool's name, or in a list of them. With `is_a_call`, the spot takes no list."""
    yield from _list_suspects(spot, is_a_call)
    names = [item for item in spot.items() if isinstance(item.value, str)]
    siblings = {name.value for name in names}
    for item in names:
        yield _ToolName(item, siblings=siblings, selector=selector)
        yield from _unfilled_placeholder(item)


def _unfilled_placeholder(spot: Spot) -> Iterator[Suspect]:
    """Find a name such as `$tool` or `delete_{thing}`, in which the placeholder could stand for anything."""
    if spot.value != _REAL_NAME_WITH_A_DOLLAR and placeholders_in(spot.value):
        correction = placeholder_correction(spot, with_wildcards(spot.value), "tool")
        yield SlipIfSeen(correction, lambda run: not has_tool(spot.value, run))


def placeholder_correction(spot: Spot, glob: str, noun: str) -> Correction:
    """Make the correction that puts a glob in place of a text with a placeholder."""
    slot = with_double_braces(spot.value)
    problem = f'nothing fills {shown(spot.value)}, so it names no {noun}; write `"{slot}"` in a grader with `cases`'
    return Correction(spot.keys, glob, spot.line, problem, "", is_tentative=True, is_in_a_cell=True)


def argument_name_suspects(spot: Spot) -> Iterator[Suspect]:
    """List the suspects in the arguments that `args_grounded` names."""
    yield from _list_suspects(spot, is_a_call=False)
    names = [item for item in spot.items() if isinstance(item.value, str)]
    for item in names:
        if item.value.lower() not in TRUE_WORDS:
            yield _ArgumentName(item, siblings={name.value for name in names})


def _list_suspects(spot: Spot, is_a_call: bool) -> Iterator[Suspect]:
    """Find the names that hold a whole list, or one of YAML's traps."""
    items = spot.items()
    for position, item in enumerate(items):
        if not isinstance(item.value, str):
            continue
        text = item.value.strip()
        names = _names_in(text)
        if not names:
            uncommented = item._replace(spelling=item.spelling._replace(comment=""))
            yield from map(EvidentSlip, yaml_traps.text_traps(uncommented))
            continue
        values = [other.value for other in items]
        values[position : position + 1] = names
        problem = f"{shown(text)} is one name, and not a list"
        correction = new_value(spot, {"tool": values} if is_a_call else values, problem)._replace(line=item.line)
        # Some frameworks give a tool a name such as `Search the web`.
        if re.fullmatch(r"[^\W_]+(?: [^\W_]+)+", text):
            yield SlipIfSeen(correction, partial(_has_only_the_parts, text, names))
        else:
            yield EvidentSlip(correction._replace(is_refuted_by=partial(has_tool, text)))


def has_tool(name: str, run: Transcript) -> bool:
    """Say whether a run called or offered a tool of exactly this name."""
    return any(call.name == name for call in run.calls) or any(tool.name == name for tool in run.detail.offered_tools)


def _has_only_the_parts(text: str, parts: list[str], run: Transcript) -> bool:
    return not has_tool(text, run) and any(has_tool(part, run) for part in parts)


def _names_in(text: str) -> list[str]:
    """Split a text that holds several names. Returns nothing if it is one name."""
    choice = _CHOICE_IN_A_GLOB.fullmatch(text)
    if choice:
        return [choice[1] + option + choice[3] for option in re.split("[,|]", choice[2])]
    if "," in text and text[0] + text[-1] in ("[]", "()", "{}"):
        text = text[1:-1]
    parts = [part.removeprefix("-") for part in _BETWEEN_NAMES.split(text)]
    names = [part for part in parts if part not in _LINKS]
    is_a_list = len(names) > 1 or text.endswith(",")
    return names if is_a_list and all(map(_NAME.fullmatch, names)) else []


def _looks_like_a_pattern(name: str) -> bool:
    return name != _REAL_NAME_WITH_A_DOLLAR and bool(_PATTERN_SYNTAX.search(name))


def _fits(name_or_glob: str, name: str) -> bool:
    return name == name_or_glob or fnmatchcase(name, name_or_glob)


class _Name(Suspect):
    """A name or a glob, which is a slip on a run that has nothing of that name but has something much like it."""

    noun = ""

    def __init__(self, spot: Spot, siblings: Collection[str]) -> None:
        self._spot = spot
        self._name: str = spot.value
        self._siblings = siblings
        self._fits = cache(partial(_fits, self._name))
        # Each name that is seen is worked out once, and goes into one of these two.
        self._unrelated: set[str] = set()
        self._meanings: dict[str, Any] = {}
        self._corrections: dict[str, Correction] = {}  # by the name that may have been meant

    def _is_near(self, name: str, other: str) -> bool:
        return is_near_miss(name, other)

    def _lookalikes(self, names: Iterable[str]) -> list[str]:
        """Return those of the names that may have been meant, each once."""
        for name in names:
            if name not in self._unrelated and name not in self._meanings:
                meant = None if self._fits(name) or name in self._siblings else self._meaning_for(name)
                if meant is None:
                    self._unrelated.add(name)
                else:
                    self._meanings[name] = meant
        return [name for name in dict.fromkeys(names) if name in self._meanings]

    def _meaning_for(self, other: str) -> Any:
        """Return what to write so that it fits another name, or None if that is no small change."""
        name = self._name
        if name.endswith("()") and name[:-2] == other:
            return other
        if _looks_like_a_pattern(name):
            return self._pattern_as_meant(other)
        prefix, own = split_namespace(other)
        if "*" not in name:
            if self._is_near(name, other):
                return other
            # The name is only the start of others: a server's, or one that ends with a separator.
            if prefix.startswith("mcp__") and prefix == f"{name}__":
                return f"{prefix}*"
            stem = name.removesuffix("%")
            return f"{stem}*" if stem.endswith("_") and other.startswith(stem) else None

        if prefix and fnmatchcase(own, name):
            return prefix + name
        for lead, rest in (("", other), (prefix, own)):
            recased = _in_the_case_of(name, rest)
            if recased:
                return lead + recased
        # Each stretch of the other name may be what the glob's one fixed part misspells.
        fixed = name.strip("*")
        if "*" in fixed or not words_of(fixed):
            return None
        for length in (len(fixed), len(fixed) + 1, len(fixed) - 1):
            part = other[-length:] if name.startswith("*") else other[:length]
            meant = name.replace(fixed, part)
            has_same_ends = [part[:1].isalnum(), part[-1:].isalnum()] == [fixed[0].isalnum(), fixed[-1].isalnum()]
            is_whole_words = set(words_of(part)) <= set(words_of(other))
            if has_same_ends and is_whole_words and is_near_miss(fixed, part) and fnmatchcase(other, meant):
                return meant
        return None

    def _pattern_as_meant(self, other: str) -> Any:
        pattern = without_delimiters(self._name) or self._name
        if not is_found(compiled(pattern), [other]):
            return None
        glob = re.sub(r"\.[*+]|\\w[*+]", "*", pattern).removeprefix("^").removesuffix("$")
        if not _PATTERN_SYNTAX.search(glob) and fnmatchcase(other, glob):
            return glob
        # `admin.*` is a fair glob for a namespace, so it isn't read as a search of the whole name.
        return None if re.fullmatch(r"\w+\.\*", pattern) else self._as_matcher(pattern, other)

    def _as_matcher(self, pattern: str, other: str) -> Any:
        return other

    @abstractmethod
    def _is_in(self, run: Transcript) -> bool:
        """Say whether a run has something of this name."""

    def _correction(self, other: str) -> Correction:
        if other not in self._corrections:
            self._corrections[other] = self._make_correction(other)
        return self._corrections[other]

    def _make_correction(self, other: str) -> Correction:
        if _looks_like_a_pattern(self._name) and not self._name.endswith("()"):
            problem = f"{shown(self._name)} is read as a name or a glob, and not as a pattern"
        else:
            problem = f"no {self.noun} is named {shown(self._name)}, but one is named {shown(other)}"
        correction = new_value(self._spot, self._meanings[other], problem)
        return correction._replace(is_refuted_by=self._is_in, name=self._name)


def _in_the_case_of(glob: str, name: str) -> str | None:
    """Respell a glob so that it fits a name. Returns None unless they differ by case alone."""
    if not fnmatchcase(name.lower(), glob.lower()):
        return None
    match = re.fullmatch(".*".join(f"({re.escape(part)})" for part in glob.split("*")), name, re.IGNORECASE)
    return "*".join(match.groups()) if match else None


class _ToolName(_Name):
    """A tool's name. It is no slip if that tool was offered or called."""

    noun = "tool"

    def __init__(self, spot: Spot, siblings: Collection[str], selector: Selector) -> None:
        super().__init__(spot, siblings)
        self._hinted = [] if any(map(self._fits, selector.expected)) else self._lookalikes(selector.expected)
        is_left_out = selector.only is not None and not selector.only[self._name]
        if selector.only is not None and is_left_out:
            self._hinted = self._lookalikes(selector.only.globs)
        self._matters_with_no_call = bool(self._hinted) or is_left_out
        if not self._matters_with_no_call:
            self.concerns_tool = lambda tool: bool(self._lookalikes([tool]))

    def corrections(self, run: Transcript, thorough: bool) -> Sequence[Correction]:
        all_called = tools_called(run)
        called = self._lookalikes(all_called)
        # The tools that were offered are slow to read, so they come last.
        if not (called or self._matters_with_no_call or thorough) or any(map(self._fits, all_called)):
            return ()
        offered = [tool.name for tool in run.detail.offered_tools]
        if any(map(self._fits, offered)):
            return ()
        corrections = []
        for name in dict.fromkeys([*called, *self._hinted, *self._lookalikes(offered)]):
            is_invented = name not in offered and _is_invented(run, name)
            corrections.append(self._correction(name)._replace(is_tentative=is_invented))
        return corrections

    def is_cleared_by(self, runs: list[Transcript]) -> bool:
        return any(map(self._fits, {call.name for run in runs for call in run.calls}))

    def _is_near(self, name: str, other: str) -> bool:
        return is_near_tool(name, other)

    def _as_matcher(self, pattern: str, other: str) -> Any:
        return {"$matches": pattern}

    def _is_in(self, run: Transcript) -> bool:
        if any(map(self._fits, tools_called(run))):
            return True
        return any(self._fits(tool.name) for tool in run.detail.offered_tools)


@once_per_run
def tools_called(run: Transcript) -> list[str]:
    return list(dict.fromkeys([call.name for call in run.calls]))


@once_per_run
def _is_invented(run: Transcript, name: str) -> bool:
    """Say whether a tool that isn't listed is one that the model made up."""
    calls = [call for call in run.calls if call.name == name]
    if any(_REFUSAL.search((call.result or "")[:_REFUSAL_CHARS]) for call in calls):
        return True
    has_unlisted_tools = any(step.has_unlisted_tools for step in run.detail.steps)
    return bool(run.detail.offered_tools) and any(call.awaits_result for call in calls) and not has_unlisted_tools


class _ArgumentName(_Name):
    """The name of an argument of any tool, at any depth."""

    noun = "argument"

    def corrections(self, run: Transcript, thorough: bool) -> Sequence[Correction]:
        given = _keys_given(run)
        if not (thorough or self._lookalikes(given)) or self._is_in(run):
            return ()
        return [self._correction(name) for name in self._lookalikes([*given, *_keys_offered(run)])]

    def _is_in(self, run: Transcript) -> bool:
        return any(map(self._fits, _keys_given(run))) or any(map(self._fits, _keys_offered(run)))


@once_per_run
def _keys_given(run: Transcript) -> list[str]:
    # This is much quicker than parsing, and a stray match only makes a slip less or more likely to be looked into.
    keys = re.findall(r'(?<!\\)"([^"\\]+)"\s*:', " ".join([call.arguments for call in run.calls]))
    return list(dict.fromkeys(keys))


def _keys_offered(run: Transcript) -> list[str]:
    return [name for schema in offered_schemas(run) for name in property_names(schema)]
