"""The slips in a pattern: it matches everything or nothing, or was meant as plain text, a glob or a list."""

import re
from collections.abc import Iterable, Iterator
from functools import partial

from tracekit.checks.patterns import Pattern
from tracekit.checks.slips import yaml_traps
from tracekit.checks.slips.corrections import EvidentSlip, SlipIfSeen, Spot, Suspect, Texts, new_value, shown
from tracekit.checks.values import InvalidValue
from tracekit.core.lazy_regex import lazy_regex
from tracekit.core.patterns import SPECIAL_CHARACTER, PatternTimeout, escaped
from tracekit.core.transcript import Transcript

# An escape, a set, the opening of a group, or one character.
_TOKEN = lazy_regex(r"\\.|\[\^?\]?(?:\\.|\[:\w+:\]|[^\]\\])*\]|\((?:\?(?:<?[=!]|P?<\w+>|[a-zA-Z-]*:))?|.", re.DOTALL)
_SIGNS_OF_A_PATTERN = lazy_regex(
    # LaTeX's `\boxed` and `\sqrt` are no such signs.
    r"\\[dswDSW](?![a-z]{2})|\\b(?!oxed|egin|eta|inom|ar\{|f\{)|\\[.$]|"
    r"\.[*+]|\(\?[:=!i]|\w\|\w|^\^\w|\[(?:a-z|A-Z|0-9)|\)[?+]|[a-z]{3}\[[a-z]{2}\][a-z]|\[[A-Z][a-z]\][a-z]"
)
_BETWEEN_SLASHES = lazy_regex(r"/((?:\\.|[^/\\])+)/((?!us|ui)[gimsu]{0,4})", re.DOTALL)
_PYTHON_STRING = lazy_regex(r"""r(["'])(.+)\1""")
_FOLDERS = ("api", "bin", "dev", "etc", "home", "lib", "opt", "proc", "root", "src", "sys", "tmp", "usr", "var")
_WORDS_WITH_COMMAS = lazy_regex(r"[a-z][\w'-]*(?:, ?[a-z][\w'-]*)+")
_GLOB = lazy_regex(r"[^\\.^$+?()\[\]{}|]*\*[^\\.^$+?()\[\]{}|]*")
_SYNTAX_IN_PROSE = lazy_regex(r"[(+*?\[]|\d\$")
_SYNTAX_BEYOND_PROSE = lazy_regex(r"[\\|^]|\(\?|\.[*+]|\)[?*+]|\][\w?*+{]")
_BACKSLASH_IN_PROSE = lazy_regex(r"\\[a-z]{3,}\{|^[A-Za-z]:\\\w")  # LaTeX, or a Windows path
FEW_WORDS = lazy_regex(r"[\w'’-]+(?: [\w'’-]+){0,2}")
_PROBABILITY = lazy_regex(r"\bP\(\w+\|\w+\)")
_GLOB_OF_FILES = lazy_regex(r"[\w./-]*[/_-]\*\.\w+")
_DOUBLED_BACKSLASH = lazy_regex(r"(?<![\\:])\\\\(?:[dswDSW](?![a-z]{2})|b(?!oxed|egin|eta|inom|ar|f\b)|[.$])")
# The mark of a heading, an item of a list or a row of a table, which may begin any line.
_MARKDOWN_AT_THE_START = lazy_regex(r"\^(?:\\s[*+]| [*+])?\(?(?:#|- |-\\s|\\\*[ \\]|\[[-*+•]+\]|\\d\+?\\\.|\\\|)")
_SPECIAL_TOKEN = lazy_regex(r"<\|\w+\|>")
_LONE_LOOKAHEAD = lazy_regex(r"\(\?!(?:\.\*)?((?:[^()]|\([^()]*\))+)\)(?:\.\*)?")
_ROMAN_NUMERALS_OR_NOTES = (set("ivx"), set("ivxl"), set("ivxlc"), set("ivxlcdm"), set("abcdefg"))
_TEXT_THAT_NOBODY_MEANS = "\ue000\ue001"


def looks_like_a_pattern(text: str) -> bool:
    if not SPECIAL_CHARACTER.search(text):  # most of a table's cells, which this rules out sooner
        return False
    return bool(_SIGNS_OF_A_PATTERN.search(_PROBABILITY.sub("", text))) and compiled(text) is not None


def compiled(source: str) -> Pattern | None:
    """Compile a pattern. Returns None if it isn't valid."""
    try:
        return Pattern(source)
    except InvalidValue:
        return None


def is_found(pattern: Pattern | None, texts: Iterable[str]) -> bool:
    try:
        return pattern is not None and any(map(pattern.search, texts))
    except PatternTimeout:
        return False


def glob_as_pattern(glob: str) -> str:
    # `**/` stands for any folders, or none.
    parts = [".*".join(map(escaped, re.split(r"\*+", part))) for part in glob.split("**/")]
    return "(.*/)?".join(parts)


def without_delimiters(text: str) -> str | None:
    """Return the pattern inside `/x/i` or `r"x"`. Returns None for any other text, and for a folder's path."""
    python = _PYTHON_STRING.fullmatch(text)
    if python:
        return python[2]
    slashes = _BETWEEN_SLASHES.fullmatch(text)
    if not slashes or (not slashes[2] and slashes[1].lower() in _FOLDERS):
        return None
    return f"(?m){slashes[1]}" if "m" in slashes[2] else slashes[1]


def pattern_suspects(spot: Spot, texts: Texts, *, is_for_a_value: bool = False) -> Iterator[Suspect]:
    """List the suspects in a pattern. One for a value may well be a path, or match any value that is there."""
    source = spot.value
    if not isinstance(source, str):
        return
    if spot.spelling.is_block:
        # Each line of a block is most likely one alternative, or a part of one.
        one_line = re.sub(r"\s*(?<!\\)\|\s*", "|", source.rstrip("\n"))
        lines = one_line.splitlines()
        if len(lines) > 1 and spot.spelling.style == "|" and all(map(FEW_WORDS.fullmatch, lines)):
            as_choices = new_value(spot, "|".join(lines), "the lines of a block are one pattern, and not a list")
            yield EvidentSlip(as_choices._replace(is_refuted_by=partial(_is_in, one_line, texts)))
        if one_line != source and "(?x" not in source:
            yield EvidentSlip(new_value(spot, one_line, "a block keeps its line breaks, which have to match too"))
    else:
        yield from map(EvidentSlip, yaml_traps.text_traps(spot))
    if "(?x" in source or not (SPECIAL_CHARACTER.search(source) or "," in source or "/" in source or '"' in source):
        return

    matches_as_written = partial(_is_in, source, texts)
    for meant, problem in _too_broad(source, is_for_a_value):
        yield EvidentSlip(new_value(spot, meant, problem))
    for meant, problem in _too_narrow(spot, is_for_a_value):
        yield EvidentSlip(new_value(spot, meant, problem)._replace(is_refuted_by=matches_as_written))

    if _MARKDOWN_AT_THE_START.match(source) and not is_for_a_value:
        on_any_line = f"(?m){source}"
        correction = new_value(spot, on_any_line, "`^` matches only at the start of the text, and not of each line")
        yield SlipIfSeen(correction._replace(is_tentative=True), partial(_is_in, on_any_line, texts))

    def has_only_the_plain_text(run: Transcript) -> bool:
        return any(source.casefold() in text.casefold() for text in texts(run)) and not matches_as_written(run)

    is_prose = _SYNTAX_IN_PROSE.search(source) and not _SYNTAX_BEYOND_PROSE.search(source)
    if (is_prose or _BACKSLASH_IN_PROSE.search(source)) and not is_found(compiled(source), [source]):
        problem = f"as a pattern, {shown(source)} doesn't match that very text"
        yield SlipIfSeen(new_value(spot, escaped(source), problem), has_only_the_plain_text)


def _is_in(source: str, texts: Texts, run: Transcript) -> bool:
    return is_found(compiled(source), texts(run))


def _too_broad(source: str, is_for_a_value: bool) -> Iterator[tuple[str, str]]:
    """Yield what was meant, and the problem, for a pattern that matches far more than it seems to."""
    tokens = _TOKEN.findall(source)
    if _matches_everything(source):
        with_dollar_signs = "".join(r"\$" if token == "$" else token for token in tokens)
        repairs = [_without_empty_alternatives(tokens)]
        if "$" in source.split("|"):
            repairs.append(with_dollar_signs)
        if not is_for_a_value:
            repairs.append(_with_nothing_optional(tokens))
        for meant in repairs:
            if meant and compiled(meant) and not _matches_everything(meant):
                yield meant, f"the pattern {shown(source)} matches every text, even an empty one"
                break
    lookahead = _LONE_LOOKAHEAD.fullmatch(source)
    if lookahead:
        yield f"^(?!.*(?:{lookahead[1]}))", f"without `^`, {shown(source)} matches at the end of every text"
    if _SPECIAL_TOKEN.search(source):
        meant = _SPECIAL_TOKEN.sub(lambda token: escaped(token[0]), source)
        yield meant, f"in a pattern, `|` separates alternatives, so {shown(source)} matches a lone `>`"
    if _GLOB.fullmatch(source) and source.endswith("*"):
        yield _as_a_glob(source)
    for position, token in enumerate(tokens):
        is_repeated = tokens[position + 1 : position + 2] in (["+"], ["*"], ["{"])
        meant_token = None if is_repeated else _set_as_meant(token)
        if meant_token:
            meant = "".join([*tokens[:position], meant_token, *tokens[position + 1 :]])
            yield meant, f"in a pattern, {shown(token)} matches any one of those characters"


def _matches_everything(source: str) -> bool:
    if re.search(r"\(\?<?[=!]", source):
        return False
    pattern = compiled(source)
    if not is_found(pattern, [""]) or not is_found(pattern, [_TEXT_THAT_NOBODY_MEANS]):
        return False
    # Between anchors, as in `^[^!]*$`, a pattern that matches those two can still fail.
    return source == "^.*$" or not ("^" in source and source.endswith(("$", r"\Z")))


def _without_empty_alternatives(tokens: list[str]) -> str:
    kept: list[str] = []
    for token, following in zip(tokens, [*tokens[1:], ")"], strict=True):
        follows_nothing = not kept or kept[-1].startswith("(")
        if token != "|" or not (follows_nothing or following in ("|", ")")):
            kept.append(token)
    return "".join(kept)


def _with_nothing_optional(tokens: list[str]) -> str:
    replacements = {"*": "+", "?": ""}
    return "".join(replacements.get(token, token) for token in tokens).replace("{0,", "{1,")


def _set_as_meant(token: str) -> str | None:
    """Return what a set such as `[DONE]` or `[yes|no]` stands for. Returns None for a real set, such as `[ABCD]`."""
    if not token.startswith("["):
        return None
    inside = token[1:-1]
    if re.fullmatch(r"\w[\w ']+(?:\|\w[\w ']+)+", inside):
        return f"({inside})"
    if re.fullmatch(r"\w[\w ']+(?:, \w[\w ']+)+", inside):
        return f"({inside.replace(', ', '|')})"
    if not re.fullmatch(r"/?[A-Za-z]{2,}(?:[ _:]+\w+)*[!.:]?", inside):
        return None
    letters = inside.lower().strip("/!.:")
    has_punctuation = letters != inside.lower() and len(letters) > 3
    # These are words, even where their letters happen to be in the alphabet's order.
    if has_punctuation or letters in ("abort", "begin", "empty", "first", "lost", "no"):
        return escaped(token)
    if set(letters) in _ROMAN_NUMERALS_OR_NOTES:
        return None
    lists_both_cases = set(inside) == set(inside.swapcase())
    has_vowels_and_consonants = re.search("[aeiou]", letters) and re.search("[^aeiouy]", letters)
    is_a_word = has_vowels_and_consonants and list(letters) != sorted(letters) and not lists_both_cases
    if not is_a_word or (len(letters) == 2 and letters != "ok") or set(letters) in (set("nsew"), set("acgt")):
        return None
    return escaped(token)


def _too_narrow(spot: Spot, is_for_a_value: bool) -> Iterator[tuple[str, str]]:
    """Yield what was meant, and the problem, for a pattern that is unlikely ever to match."""
    source = spot.value
    inside = without_delimiters(source)
    may_be_a_path = is_for_a_value and source.endswith("/") and not looks_like_a_pattern(inside or "")
    if inside and not may_be_a_path:
        yield inside, f"a pattern needs nothing around it, so all of {shown(source)} has to match"

    tokens = _TOKEN.findall(source)
    meant = "".join(
        "\\" + token if _is_stray_anchor(tokens, position) else token for position, token in enumerate(tokens)
    )
    if meant != source:
        meant = re.sub(r"(?<=\\\$)\([a-z][\w -]*\)", lambda command: escaped(command[0]), meant)
        yield meant, f"in a pattern, `$` is the end of the text and `^` its start, so {shown(source)} can't match"

    if _DOUBLED_BACKSLASH.search(source) and spot.spelling.style != '"':
        yield source.replace("\\\\", "\\"), "outside double quotes, two backslashes match a backslash in the text"
    if re.fullmatch(r"\w[\w ']*(?:\\\|\w[\w ']*)+", source):
        yield source.replace("\\|", "|"), "`\\|` matches a bar in the text, and `|` separates alternatives"
    if _WORDS_WITH_COMMAS.fullmatch(source) and not spot.spelling.style:
        yield re.sub(", ?", "|", source), f"{shown(source)} is one pattern, with the comma in it"
    if re.search(r"\w \| \w", source):
        yield source.replace(" | ", "|"), "the spaces around `|` have to match too"
    # In `total: *5`, the star is there to repeat the space.
    is_a_glob = _GLOB.fullmatch(source) and not source.endswith("*") and re.search(r"[^ ]\*|\w \* \w", source)
    if is_a_glob or _GLOB_OF_FILES.fullmatch(source):
        yield _as_a_glob(source)


def _as_a_glob(source: str) -> tuple[str, str]:
    return glob_as_pattern(source), f"{shown(source)} is a pattern, in which `*` repeats the character before it"


def _is_stray_anchor(tokens: list[str], position: int) -> bool:
    """Say whether a token is a `$` before a character, or a `^` after one."""
    if tokens[position] == "$":
        following = "".join(tokens[position + 1 : position + 6])
        return bool(
            re.match(r"\(?(?:\?:)?(?:[\w.]|\{[A-Za-z_]|\\d|\[(?:\d|\\d))|(?: \??|\\s[*?]?)(?:\d|\\d)", following)
        )
    if tokens[position] == "^" and position:
        return tokens[position - 1].isalnum() or tokens[position - 1] == r"\d"
    return False
