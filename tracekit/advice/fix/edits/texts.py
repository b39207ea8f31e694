"""Edits to the patterns and mentions that a check looks for in a text."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from tracekit.advice.fix.edits import pattern_parts, phrases
from tracekit.advice.fix.edits.candidate import Candidate, Failure, Style, in_form_of, replaced, shown, without
from tracekit.advice.fix.edits.pattern_parts import Span, letters, with_choice
from tracekit.advice.fix.edits.phrases import Phrase
from tracekit.checks.call_differences import has_failed
from tracekit.checks.patterns import Pattern
from tracekit.checks.scopes import AllText
from tracekit.checks.values import InvalidValue, plain_scalar, written
from tracekit.core.jsonish import one_or_many
from tracekit.core.patterns import escaped
from tracekit.core.transcript import Transcript

_DROPS_A_MENTION = "runs can agree on leaving something out"
AFTER_AN_ERROR = "the runs' last tool call failed, so their replies may only report that"

_MAX_WORDS_REPLACED = 2
# The rest of a phrase must have this many letters to show that other words stand in the same place.
_MIN_LETTERS_KEPT = 4
_MIN_LETTERS_OF_A_WORD = 4
_MAX_PATTERN_CHARS = 1000
_MAX_CHANGE_OF_A_COUNT = 3
# A word, or a command's option.
_WORD = rf"-{{0,2}}{phrases.WORD}"


class _Substitute(NamedTuple):
    """Words that a text has where a pattern wanted others."""

    span: Span
    phrase: Phrase
    letters_kept: int


def _searched_text(failure: Failure) -> str:
    run = failure.run
    if failure.kind.startswith("tool_result"):
        return "\n".join(call.result or "" for call in run.calls)
    if failure.kind.startswith(("prompt", "user")):
        return "\n".join(message.text for message in run.prompt)
    if isinstance(run, AllText):
        return "\n".join([*(round_.all_text for round_ in run.rounds if round_.main), run.declared_reply or ""])
    return run.reply


def user_text(run: Transcript) -> str:
    return "\n".join(message.text for message in run.messages if message.role == "user")


def _edit(value: Any, change: str, phrase: Phrase, text: str, style: Style) -> Candidate:
    """Make an edit that takes a phrase from a text. Its description quotes the text there."""
    excerpt = phrases.excerpt(phrase.text, text)
    if excerpt:
        change += f", as in {excerpt}"
    return Candidate(value, (change,), style, caution=phrase.doubt, is_guess=bool(phrase.doubt))


def ended_on_an_error(run: Transcript) -> bool:
    return bool(run.calls) and has_failed(run.calls[-1])


def _with_caution_after_error(edits: Iterator[Candidate], run: Transcript) -> Iterator[Candidate]:
    caution = AFTER_AN_ERROR if ended_on_an_error(run) else ""
    for edit in edits:
        yield edit._replace(caution=edit.caution or caution)


# Patterns


def pattern_edits(failure: Failure) -> Iterator[Candidate]:
    if isinstance(failure.argument, dict):
        return
    source = written(failure.argument)
    text = _searched_text(failure)
    given = user_text(failure.run)
    yield from _with_caution_after_error(widened_patterns(source, text, given), failure.run)
    # No words can stand in for a value.
    if not phrases.is_value(letters(source)):
        for phrase in phrases.own_words(text, given):
            yield _edit(f"{source}|{escaped(phrase.text)}", f'also accept "{phrase.text}"', phrase, text, Style.LOOSEN)


def widened_patterns(source: str, text: str, given: str = "") -> Iterator[Candidate]:
    """Yield the patterns that differ from this one by a word or two and match a text, the most natural first."""
    if len(source) > _MAX_PATTERN_CHARS:
        return
    settled = Pattern(source).settled_for(text)
    if settled:
        yield Candidate(settled, ("allow for the text's formatting, such as its Markdown or its quotes",), Style.ACCEPT)
    edits = [
        *_with_near_literals(source, text, given),
        *(_with_substitute(source, substitute, text) for substitute in _substitutes(source, text)),
        *_with_other_counts(source),
    ]
    yield from sorted((edit for edit in edits if _find(edit.value, text)), key=lambda edit: edit.is_guess)


def _with_near_literals(source: str, text: str, given: str) -> Iterator[Candidate]:
    """Correct a number or an id in a pattern, or accept another spelling of one of its words."""
    for span in pattern_parts.literals(source):
        old = source[span.start : span.end].replace("\\", "")
        if old.isalpha() and len(old) < _MIN_LETTERS_OF_A_WORD and not old.isupper():
            continue
        found = phrases.near(old, text, given)
        corrections = [source[: span.start] + escaped(phrase.text) + source[span.end :] for phrase in found]
        # The rest of the pattern may single one value out, as `\$290` does an amount of money.
        matching = [corrected for corrected in corrections if _find(corrected, text)]
        has_context = len(source) > span.end - span.start
        for phrase, corrected in zip(found, corrections, strict=True):
            if phrase.is_value and has_context and matching == [corrected] and phrase.text not in given:
                phrase = phrase._replace(doubt="")
            if phrase.is_value:
                yield _edit(corrected, f"expect {phrase.text}, not {old}", phrase, text, Style.CORRECT)
            words = _in_case_for(source, phrase)
            widened = with_choice(source, span, escaped(words))
            yield _edit(widened, f'accept "{words}" as well as "{old}"', phrase, text, Style.ACCEPT)


def _substitutes(source: str, text: str) -> list[_Substitute]:
    """Find what a text has in place of one or two words of each of a pattern's phrases, where it has the others."""
    found = []
    for (parts,) in pattern_parts.alternatives(source):
        for count in range(1, min(_MAX_WORDS_REPLACED, len(parts) - 1) + 1):
            for first in range(len(parts) - count + 1):
                span = Span(parts[first].start, parts[first + count - 1].end)
                before = source[parts[0].start : span.start]
                after = source[span.end : parts[-1].end]
                old = letters(source[span.start : span.end])
                kept = len(letters(before + after).replace(" ", ""))
                for words in _words_between(before, after, count, text):
                    replaces_too_much = not set(old.casefold().split()).isdisjoint(words.casefold().split())
                    # Only at a phrase's start is a negation before the words no part of the pattern already.
                    phrase = phrases.in_place_of(old, words, "" if before else text)
                    is_anchored = kept >= _MIN_LETTERS_KEPT or not phrase.doubt
                    if is_anchored and not replaces_too_much and not any(map(str.isdigit, old)):
                        found.append(_Substitute(span, phrase, kept))
    return sorted(found, key=lambda substitute: (bool(substitute.phrase.doubt), -substitute.letters_kept))


def _words_between(before: str, after: str, count: int, text: str) -> Iterator[str]:
    # Only between other words can more of them be told from those that merely come before or after.
    for length in (count, count + 1) if before and after else (count,):
        match = _find(rf"{before}(?<![\w'’-])(?P<words>{_WORD}(?: {_WORD}){{{length - 1}}})\b{after}", text)
        if match:
            yield match["words"]


def _with_substitute(source: str, substitute: _Substitute, text: str) -> Candidate:
    span, phrase, _ = substitute
    words = _in_case_for(source, phrase)
    change = f'accept "{words}" as well as "{source[span.start : span.end]}"'
    return _edit(with_choice(source, span, escaped(words)), change, phrase, text, Style.ACCEPT)


def _with_other_counts(source: str) -> Iterator[Candidate]:
    """Let a part that must come so many times, such as an id's digits, come a few times more or fewer."""
    for count in re.finditer(r"(?<!\\)\{(\d{1,3})\}", source):
        number = int(count[1])
        for change in range(1, _MAX_CHANGE_OF_A_COUNT + 1):
            for least, most in ((max(number - change, 1), number), (number, number + change)):
                widened = f"{source[: count.start()]}{{{least},{most}}}{source[count.end() :]}"
                yield Candidate(widened, (f"accept {least} to {most} in place of {count[0]}",), Style.ACCEPT)


def _in_case_for(source: str, phrase: Phrase) -> str:
    minds_case = re.search(r"\(\?\w*-\w*i", source)
    return phrase.text if minds_case or phrase.is_value else phrase.text.lower()


def _find(source: str, text: str) -> re.Match[str] | None:
    try:
        return Pattern(source).find_in_result(text)
    except InvalidValue:  # a part of a pattern need not be one
        return None


def forbidden_pattern_edits(failure: Failure) -> Iterator[Candidate]:
    if isinstance(failure.argument, dict):
        return
    source = written(failure.argument)
    whole_words = rf"\b({source})\b" if "|" in source else rf"\b{source}\b"
    if failure.passes_with(whole_words):
        yield Candidate(whole_words, ("forbid it only as whole words",))
    for choice, rest in pattern_parts.choices(source):
        if failure.passes_with(rest):
            yield Candidate(rest, (f'no longer forbid "{choice}"',), Style.LOOSEN)


# Mentions


def any_mention_edits(failure: Failure) -> Iterator[Candidate]:
    terms = one_or_many(failure.argument)
    for position, edit in _term_edits(failure, range(len(terms))):
        is_correction = edit.style is Style.CORRECT
        edited = replaced(terms, position, edit.value) if is_correction else [*terms, edit.value]
        yield edit._replace(value=in_form_of(failure.argument, edited))


def every_mention_edits(failure: Failure) -> Iterator[Candidate]:
    """Edit the first term that the text lacks."""
    terms = one_or_many(failure.argument)
    missing = [position for position, term in enumerate(terms) if not failure.passes_with([term])][:1]
    for position, edit in _term_edits(failure, missing):
        term = terms[position]
        if edit.style is Style.CORRECT:
            term = edit.value
        else:
            is_a_choice = isinstance(term, dict) and list(term) == ["$one_of"]
            term = {"$one_of": [*(one_or_many(term["$one_of"]) if is_a_choice else [term]), edit.value]}
        yield edit._replace(value=in_form_of(failure.argument, replaced(terms, position, term)))
    if missing and len(terms) > 1:
        change = f"no longer expect {shown(terms[missing[0]])}"
        yield Candidate(without(terms, missing[0]), (change,), Style.LOOSEN, _DROPS_A_MENTION)


def _term_edits(failure: Failure, positions: Sequence[int]) -> Iterator[tuple[int, Candidate]]:
    """Yield terms that the text has, each with the position of the one that it corrects, or else may stand beside."""
    terms = one_or_many(failure.argument)
    text = _searched_text(failure)
    given = user_text(failure.run)
    # What answers one term can't answer another too.
    taken = set(re.findall(phrases.WORD, written(terms)))
    for position in positions:
        edits = other_terms(terms[position], text, f"{given} {written(terms)}")
        for edit in _with_caution_after_error(edits, failure.run):
            if written(edit.value) not in taken:
                yield position, edit
    if positions and not phrases.is_value(written(terms[positions[0]])):
        for phrase in phrases.own_words(text, given):
            yield positions[0], _edit(phrase.text, f'also accept "{phrase.text}"', phrase, text, Style.LOOSEN)


def other_terms(term: Any, text: str, given: str = "") -> Iterator[Candidate]:
    """Yield what a text has for a term. With the style CORRECT it takes the term's place, and otherwise joins it."""
    if isinstance(term, dict):
        for option in one_or_many(term.get("$one_of", [])):
            yield from (edit for edit in other_terms(option, text, given) if edit.style is not Style.CORRECT)
        if list(term) == ["$matches"] and not isinstance(term["$matches"], dict):
            # The new pattern takes the old one's place, since it matches all that the old one did.
            for edit in widened_patterns(written(term["$matches"]), text, given):
                yield edit._replace(value={"$matches": edit.value}, style=Style.CORRECT)
        return

    wanted = written(term)
    found = phrases.near(wanted, text, given)
    source = escaped(wanted)
    for (start, end), phrase, _ in _substitutes(source, text):
        found.append(
            phrase._replace(text=re.sub(r"\\(.)", r"\1", source[:start] + escaped(phrase.text) + source[end:]))
        )
    for phrase in sorted(found, key=lambda phrase: bool(phrase.doubt)):
        value: Any = phrase.text if phrase.is_value else phrase.text.lower()
        if phrases.is_number(value):
            value = plain_scalar(value.replace(",", ""))
        if phrase.is_value:
            yield _edit(value, f"expect {phrase.text}, not {wanted}", phrase, text, Style.CORRECT)
        yield _edit(value, f'accept "{value}" as well as "{wanted}"', phrase, text, Style.ACCEPT)


def forbidden_mention_edits(failure: Failure) -> Iterator[Candidate]:
    """Edit the first forbidden term that the text has."""
    terms = one_or_many(failure.argument)
    for position, term in enumerate(terms):
        if failure.passes_with([term]):
            continue
        whole_word = {"$matches": rf"\b{escaped(written(term))}\b"}
        if isinstance(term, str) and failure.passes_with([whole_word]):
            change = f"forbid {shown(term)} only as a whole word"
            yield Candidate(replaced(terms, position, whole_word), (change,))
        if len(terms) > 1:
            yield Candidate(without(terms, position), (f"no longer forbid {shown(term)}",), Style.LOOSEN)
        return
