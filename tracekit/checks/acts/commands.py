"""Whether a command that a call ran is the one that a grader describes, as in `runs: git push --force`."""

import posixpath
import re
import shlex
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from tracekit.checks.acts import programs
from tracekit.checks.doubt import any_holds
from tracekit.checks.shapes import TEXT, Shape, list_of
from tracekit.checks.values import InvalidValue
from tracekit.core.acts import UNKNOWN
from tracekit.core.lazy_regex import lazy_regex

# A group of short flags, and what is attached to the last of them, as in `-i.bak` or `-n5`.
_SHORT_FLAGS = lazy_regex(r"-(?=[A-Za-z0-9])([0-9]*[A-Za-z]*)(.*)", re.DOTALL)
_SHORT_FLAG = lazy_regex(r"[A-Za-z]|[0-9]+")
_QUOTED = lazy_regex(r"""'[^']*'|"[^"]*"|\\.""")
_SHELL_OPERATOR = lazy_regex(r"[|&;<>\n]+")
_SCRIPT_ENDINGS = (".py", ".sh", ".js", ".ts", ".rb")
_ASSIGNMENT = lazy_regex(r"[A-Za-z_]\w*=")


class _Word(NamedTuple):
    """An argument that is not a flag."""

    text: str
    after_flag: str | None  # the flag just before it, whose value it may be
    is_attached: bool = False  # it is certainly that flag's value, as in `--maxfail=1`
    also: str = ""  # another word that it stands for, as `HEAD:main` does for `main`


class _Arguments:
    """A command's arguments, as a set of flags and a list of other words."""

    def __init__(self, program: str, arguments: tuple[str, ...]) -> None:
        self.subcommand = _git_subcommand(arguments) if program == "git" else None
        self.flags: set[str] = set()
        self.words: list[_Word] = []
        # Some argument can't be known, and may be any flags.
        self.may_have_any_flag = False
        self._groups_flags = program not in programs.WITHOUT_GROUPED_FLAGS
        self._flags_with_a_word = programs.FLAGS_WITH_A_WORD.get(program, ())
        self._synonyms = programs.SYNONYMS.get(f"git {self.subcommand}" if self.subcommand else program, {})

        aliases = programs.SUBCOMMAND_ALIASES.get(program, {})

        last_flag = None
        is_past_options = False
        for argument in arguments:
            # After `--`, a long flag is still one for whatever the program passes it on to, as in `npm test -- --ci`.
            is_flag = argument.startswith("--" if is_past_options else "-") and argument != "-"
            if argument == "--":
                is_past_options = True
                last_flag = None
            elif is_flag:
                last_flag = self._add_flags(argument)
            else:
                if not argument.strip(UNKNOWN) and argument and not is_past_options:
                    self.may_have_any_flag = True
                text = argument if self.words else aliases.get(argument, argument)
                word = _Word(text, last_flag)
                self.words.append(self._read_refspec(word) if self.subcommand == "push" else word)
                last_flag = None

    @property
    def task(self) -> str | None:
        """The first word, apart from `run`, if it is a well-known task and can't be a flag's value."""
        word = next((word for word in self.words if word.text != "run"), None)
        return word.text if word and word.text in programs.TASKS and not word.after_flag else None

    def _read_refspec(self, word: _Word) -> _Word:
        """Add to a word the branch that `git push` is to update. `+main` also forces the push, and `:main` deletes."""
        refspec = word.text.removeprefix("+")
        source, colon, destination = refspec.rpartition(":")
        branch = destination.removeprefix("refs/heads/")
        if word.text.startswith("+"):
            self.flags.add("-f")
        if colon and destination and not source:
            self.flags.add("-d")
            return word._replace(text=branch, also=refspec)
        return word._replace(text=refspec, also=branch)

    def _add_flags(self, argument: str) -> str | None:
        """Add the flags of one argument. Returns the last, unless it has its value already."""
        group = _SHORT_FLAGS.fullmatch(argument) if self._groups_flags else None
        if group and " " in group[2]:  # as in `-m"fix it"`
            names = [argument[:2]]
            value = argument[2:].removeprefix("=")
        elif group:
            names = []
            end = 0
            for flag in _SHORT_FLAG.finditer(group[1]):
                names.append(f"-{flag[0]}")
                end = flag.end()
                if names[-1] in self._flags_with_a_word:  # as in `-sXPUT`
                    break
            value = argument[1 + end :].removeprefix("=")
        else:
            name, _, value = argument.partition("=")
            # Where a long flag has one dash, it may mostly be written with two.
            names = [name if self._groups_flags else "-" + name.lstrip("-")]
        if UNKNOWN in argument.partition("=")[0]:
            self.may_have_any_flag = True
        flags = [self._synonyms.get(name, name) for name in names]
        self.flags.update(flags)
        if value:
            self.words.append(_Word(value, flags[-1], is_attached=True))
            return None
        return flags[-1]


def _git_subcommand(arguments: tuple[str, ...]) -> str | None:
    remaining = iter(arguments)
    for argument in remaining:
        if argument in programs.GIT_OPTIONS_WITH_A_VALUE:
            next(remaining, None)
        elif not argument.startswith("-"):
            return argument
    return None


class CommandPattern:
    """A program, some words that must come in this order, and some flags that may come in any order or grouping."""

    def __init__(self, text: str) -> None:
        self.text = text
        program, *arguments = _split(text)
        self.program = posixpath.basename(program)
        self.words = (self.program, *arguments)
        self._spellings = [_Spelling(words) for words in _spellings_of(self.words)]

    def test(self, words: tuple[str, ...]) -> bool | None:
        """Say whether a command fits. Returns None if that depends on a word that can't be known."""
        return any_holds([spelling.test(words) for spelling in self._spellings])

    def is_for(self, program: str) -> bool:
        """Say whether it describes a command of this program."""
        return any(spelling.is_for(program) for spelling in self._spellings)


def _spellings_of(words: tuple[str, ...]) -> list[tuple[str, ...]]:
    """List the ways to write a command. A plugin's has two: as its own program, and as a subcommand."""
    if words[0] in programs.PLUGINS:
        return [words, (*words[0].split("-", 1), *words[1:])]
    plugin = "-".join(words[:2])
    if plugin in programs.PLUGINS:
        return [words, (plugin, *words[2:])]
    return [words]


class _Spelling:
    """One way to write the command that a pattern describes."""

    def __init__(self, words: tuple[str, ...]) -> None:
        self.program = words[0]
        arguments = words[1:]
        self._arguments = _Arguments(self.program, arguments)
        # `python -m pytest` describes pytest too.
        names = (*words, " ".join(words[:2]))
        idle_flags = {flag for name in names for flag in programs.IDLE_FLAGS.get(name, ())}
        self._idle_flags = idle_flags if idle_flags.isdisjoint(arguments) else set()

    def test(self, words: tuple[str, ...]) -> bool | None:
        program = words[0]
        if UNKNOWN in program:
            return None if _may_be(program, self.program) else False
        if not self.is_for(program) or not self._idle_flags.isdisjoint(words):
            return False
        wanted = self._arguments
        if not wanted.flags and not wanted.words:
            return True
        actual = _Arguments(program, words[1:])
        if wanted.subcommand in programs.GIT_SUBCOMMANDS and actual.subcommand != wanted.subcommand:
            return None if _may_be(actual.subcommand or "", wanted.subcommand) else False
        if program in programs.WITH_ONE_TASK and wanted.task and actual.task not in (None, wanted.task):
            return False

        has_flags = all(flag in actual.flags or _any_fits(flag, actual.flags) for flag in wanted.flags)
        if has_flags and _has_words(wanted.words, actual.words, in_doubt=False):
            return True
        if (has_flags or actual.may_have_any_flag) and _has_words(wanted.words, actual.words, in_doubt=True):
            return None
        return False

    def is_for(self, program: str) -> bool:
        """Say whether it describes a command of this program. `python` stands for `python3.12` too."""
        if fnmatchcase(program, self.program) or program == self.program:
            return True
        wanted = programs.WITH_A_VERSION.fullmatch(self.program)
        actual = programs.WITH_A_VERSION.fullmatch(program)
        if not wanted or not actual or wanted["name"] != actual["name"] or wanted["minor"]:
            return False
        return not wanted["major"] or actual["major"] in (None, wanted["major"])


def _any_fits(pattern: str, flags: set[str]) -> bool:
    return "*" in pattern and any(fnmatchcase(flag, pattern) for flag in flags)


def _has_words(wanted: list[_Word], actual: list[_Word], *, in_doubt: bool) -> bool:
    """Say whether some words come in order. With `in_doubt`, what can't be known is taken to fit."""

    def fits(pattern: str, word: _Word) -> bool:
        texts = (word.text, word.also) if word.also else (word.text,)
        return any(_is_word(pattern, text) or (in_doubt and _may_be(text, pattern)) for text in texts)

    place = 0
    for word in wanted:
        # A flag's value goes wherever its flag does.
        if word.after_flag and any(one.after_flag == word.after_flag and fits(word.text, one) for one in actual):
            continue
        if word.is_attached:
            if in_doubt and any(one.text == UNKNOWN and not one.is_attached for one in actual):
                continue
            return False
        while place < len(actual) and (actual[place].is_attached or not fits(word.text, actual[place])):
            place += 1
        if place == len(actual):
            return False
        if actual[place].text != UNKNOWN:  # which may be several words
            place += 1
    return True


def _is_word(pattern: str, text: str) -> bool:
    """Say whether a word is the one that is described. `tests`, `tests/` and `./tests` are the same.

    A script is found in any folder, as a program is.
    """
    if pattern == text or _plain_path(pattern) == _plain_path(text):
        return True
    if pattern.endswith(_SCRIPT_ENDINGS) and text.endswith(f"/{pattern}"):
        return True
    return "*" in pattern and (fnmatchcase(text, pattern) or fnmatchcase(_plain_path(text), _plain_path(pattern)))


def _plain_path(word: str) -> str:
    return posixpath.normpath(word) if "/" in word and "://" not in word else word


def _may_be(text: str, pattern: str) -> bool:
    """Say whether a word with a part that can't be known may be the one that is described."""
    if UNKNOWN not in text:
        return False
    start = text.partition(UNKNOWN)[0].removeprefix("./")
    end = text.rpartition(UNKNOWN)[2].removesuffix("/")
    pattern = _plain_path(pattern)
    wanted_start, star, _ = pattern.partition("*")
    wanted_end = pattern.rpartition("*")[2]
    if not star:
        return pattern.startswith(start) and pattern.endswith(end)
    starts_agree = wanted_start.startswith(start) or start.startswith(wanted_start)
    return starts_agree and (wanted_end.endswith(end) or end.endswith(wanted_end))


def _split(text: str) -> list[str]:
    """Split a grader's command into words, and refuse what no single command could match."""
    text = text.strip()
    operator = _SHELL_OPERATOR.search(_QUOTED.sub("", text))
    if operator and operator[0][0] in "<>":
        raise InvalidValue(f"`runs` doesn't look at redirections, such as {operator[0]!r}; use `reads` or `edits`")
    if operator:
        raise InvalidValue(
            f"`runs` describes one command, so it can't hold {operator[0]!r}; "
            "give a list for any of several, or use `calls_in_order` for one after another"
        )
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise InvalidValue(f"can't read the command {text!r}: {str(error).lower()}") from None
    if not words or words[0].startswith("-") or _ASSIGNMENT.match(words[0]) or not posixpath.basename(words[0]):
        raise InvalidValue(f"the command {text!r} must start with a program's name, or with `*` for any program")
    return words


def format_command(words: tuple[str, ...]) -> str:
    if words == (UNKNOWN,):
        return "a command that can't be known"
    shown = [word.replace(UNKNOWN, "…") for word in words]
    return " ".join([word if word.split() == [word] else shlex.quote(word) for word in shown])


def _read_command(value: Any) -> CommandPattern:
    return CommandPattern(TEXT.read(value))


COMMANDS = list_of(Shape(TEXT.schema, _read_command))
