"""Edits to the patterns and mentions that a check looks for in a text."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from tracekit.advice.fix.edits import pattern_parts, phrases
from tracekit.advice.fix.edits.candidate import Candidate, Failure, Style, as_list, in_form_of, shown, without
from tracekit.advice.fix.edits.pattern_parts import Span, escaped, letters, with_choice
from tracekit.advice.fix.edits.phrases import Phrase
from tracekit.checks.patterns import Pattern
from tracekit.checks.scopes import AllText
from tracekit.checks.values import InvalidValue, written
from tracekit.core.transcript import Transcript

_UNRELATED_WORDS = "nothing shows that the runs' words mean the same as the expected ones"
_DROPS_A_MENTION = "runs can agree on leaving something out"

_MAX_WORDS_REPLACED = 2
# The rest of a phrase must have this many letters to show that other words stand in the same place.
_MIN_LETTERS_KEPT = 4
_MIN_LETTERS_OF_A_WORD = 4
_MAX_PATTERN_CHARS = 1000


class _Substitute(NamedTuple):
    """Words that a text has where a pattern wanted others."""

    span: Span
    words: str
    is_alike: bool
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


def _user_text(run: Transcript) -> str:
    return "\n".join(message.text for message in run.messages if message.role == "user")


def _as_in(phrase: str, text: str) -> str:
    excerpt = phrases.excerpt(phrase, text)
    return f", as in {excerpt}" if excerpt else ""


# Patterns


def pattern_edits(failure: Failure) -> Iterator[Candidate]:
    if isinstance(failure.argument, dict):
        return
    source = written(failure.argument)
    text = _searched_text(failure)
    given = _user_text(failure.run)
    yield from widened_patterns(source, text, given)
    for phrase in phrases.own_words(text, given):
        change = f'also accept "{phrase.text}"{_as_in(phrase.text, text)}'
        yield Candidate(f"{source}|{escaped(phrase.text)}", (change,), Style.LOOSEN, _UNRELATED_WORDS)


def widened_patterns(source: str, text: str, given: str = "") -> Iterator[Candidate]:
    """Yield the patterns that differ from this one by a word or two and match a text, the most natural first."""
    if len(source) > _MAX_PATTERN_CHARS:
        return
    substitutes = _substitutes(source, text)
    alike = [substitute for substitute in substitutes if substitute.is_alike]
    others = [substitute for substitute in substitutes if not substitute.is_alike]
    edits = [
        *_with_near_literals(source, text, given),
        *(_with_substitute(source, substitute, text) for substitute in [*alike, *others]),
    ]
    yield from (edit for edit in edits if _find(edit.value, text))


def _with_near_literals(source: str, text: str, given: str) -> Iterator[Candidate]:
    """Correct a number or an id in a pattern, or accept another spelling of one of its words."""
    for span in pattern_parts.literals(source):
        old = source[span.start : span.end].replace("\\", "")
        if old.isalpha() and len(old) < _MIN_LETTERS_OF_A_WORD and not old.isupper():
            continue
        for phrase in phrases.near(old, text, given):
            as_in = _as_in(phrase.text, text)
            if phrase.is_value:
                corrected = source[: span.start] + escaped(phrase.text) + source[span.end :]
                yield Candidate(corrected, (f"expect {phrase.text}, not {old}{as_in}",))
            words = _in_case_for(source, phrase)
            change = f'accept "{words}" as well as "{old}"{as_in}'
            yield Candidate(with_choice(source, span, escaped(words)), (change,), Style.ACCEPT)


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
                    is_alike = phrases.similarity(old, words) >= phrases.MIN_SIMILARITY
                    replaces_too_much = not set(old.casefold().split()).isdisjoint(words.casefold().split())
                    if (is_alike or kept >= _MIN_LETTERS_KEPT) and not replaces_too_much:
                        found.append(_Substitute(span, words, is_alike, kept))
    return sorted(found, key=lambda substitute: -substitute.letters_kept)


def _words_between(before: str, after: str, count: int, text: str) -> Iterator[str]:
    # Only between other words can more of them be told from those that merely come before or after.
    for length in (count, count + 1) if before and after else (count,):
        match = _find(rf"{before}\b(?P<words>{phrases.WORD}(?: {phrases.WORD}){{{length - 1}}})\b{after}", text)
        if match:
            yield match["words"]


def _with_substitute(source: str, substitute: _Substitute, text: str) -> Candidate:
    words = _in_case_for(source, Phrase(substitute.words))
    old = source[substitute.span.start : substitute.span.end]
    change = f'accept "{words}" as well as "{old}"{_as_in(words, text)}'
    return Candidate(with_choice(source, substitute.span, escaped(words)), (change,), Style.ACCEPT)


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
    terms = as_list(failure.argument)
    for position, edit in _term_edits(failure, range(len(terms))):
        kept = terms if edit.style else terms[:position]
        after = [] if edit.style else terms[position + 1 :]
        yield edit._replace(value=in_form_of(failure.argument, [*kept, edit.value, *after]))


def every_mention_edits(failure: Failure) -> Iterator[Candidate]:
    """Edit the first term that the text lacks."""
    terms = as_list(failure.argument)
    missing = [position for position, term in enumerate(terms) if not failure.passes_with([term])][:1]
    for position, edit in _term_edits(failure, missing):
        term = terms[position]
        if edit.style:
            is_a_choice = isinstance(term, dict) and list(term) == ["$one_of"]
            term = {"$one_of": [*(as_list(term["$one_of"]) if is_a_choice else [term]), edit.value]}
        else:
            term = edit.value
        yield edit._replace(value=in_form_of(failure.argument, [*terms[:position], term, *terms[position + 1 :]]))
    if missing and len(terms) > 1:
        change = f"no longer expect {shown(terms[missing[0]])}"
        yield Candidate(without(terms, missing[0]), (change,), Style.LOOSEN, _DROPS_A_MENTION)


def _term_edits(failure: Failure, positions: "range | list[int]") -> Iterator[tuple[int, Candidate]]:
    """Yield terms that the text has, each with the position of the one that it corrects, or else may stand beside."""
    terms = as_list(failure.argument)
    text = _searched_text(failure)
    given = _user_text(failure.run)
    expected_already = {written(term).casefold() for term in terms}
    for position in positions:
        for edit in _other_terms(terms[position], text, given):
            if written(edit.value).casefold() not in expected_already:
                yield position, edit
    for position in positions[:1]:
        for phrase in phrases.own_words(text, given):
            change = f'also accept "{phrase.text}"{_as_in(phrase.text, text)}'
            yield position, Candidate(phrase.text, (change,), Style.LOOSEN, _UNRELATED_WORDS)


def _other_terms(term: Any, text: str, given: str) -> Iterator[Candidate]:
    if isinstance(term, dict):
        for option in as_list(term.get("$one_of", [])):
            yield from (edit for edit in _other_terms(option, text, given) if edit.style)
        if list(term) == ["$matches"] and not isinstance(term["$matches"], dict):
            # The new pattern takes the old one's place, since it matches all that the old one did.
            for edit in widened_patterns(written(term["$matches"]), text, given):
                yield edit._replace(value={"$matches": edit.value}, style=Style.CORRECT)
        return

    wanted = written(term)
    for phrase in phrases.near(wanted, text, given):
        as_in = _as_in(phrase.text, text)
        if phrase.is_value:
            yield Candidate(phrase.value, (f"expect {phrase.text}, not {wanted}{as_in}",))
        value = phrase.value if phrase.is_value else phrase.text.lower()
        yield Candidate(value, (f'accept "{value}" as well as "{wanted}"{as_in}',), Style.ACCEPT)
    source = escaped(wanted)
    for (start, end), words, _, _ in _substitutes(source, text):
        other = re.sub(r"\\(.)", r"\1", source[:start] + escaped(words.lower()) + source[end:])
        yield Candidate(other, (f'accept "{other}" as well as "{wanted}"{_as_in(other, text)}',), Style.ACCEPT)


def forbidden_mention_edits(failure: Failure) -> Iterator[Candidate]:
    """Edit the first forbidden term that the text has."""
    terms = as_list(failure.argument)
    for position, term in enumerate(terms):
        if failure.passes_with([term]):
            continue
        whole_word = {"$matches": rf"\b{escaped(written(term))}\b"}
        if isinstance(term, str) and failure.passes_with([whole_word]):
            change = f"forbid {shown(term)} only as a whole word"
            yield Candidate([*terms[:position], whole_word, *terms[position + 1 :]], (change,))
        if len(terms) > 1:
            yield Candidate(without(terms, position), (f"no longer forbid {shown(term)}",), Style.LOOSEN)
        return
