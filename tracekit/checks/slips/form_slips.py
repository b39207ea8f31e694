"""The slip of letters or digits in another of Unicode's forms, as when a keyboard is left in full-width mode."""

from collections.abc import Iterator
from functools import partial

from tracekit.checks.memo import once_per_run
from tracekit.checks.references import is_reference
from tracekit.checks.slips.corrections import Correction, SlipIfSeen, Spot, Suspect, new_entry, new_value, shown
from tracekit.checks.text.characters import has_letters_in_another_form, in_normal_form
from tracekit.checks.text.escapes import unescaped
from tracekit.checks.values import plain_scalar
from tracekit.core import jsonish
from tracekit.core.transcript import Transcript


def form_suspects(spot: Spot) -> Iterator[Suspect]:
    """List the texts and keys, at any depth of a value, that are not in their usual form."""
    value = spot.value
    if isinstance(value, list):
        for item in spot.items():
            yield from form_suspects(item)
    elif isinstance(value, dict) and not is_reference(value):
        for key in value:
            if _is_in_another_form(key):
                yield _unless_seen(key, new_entry(spot, [key], in_normal_form(key), value[key], _problem(key)))
            yield from form_suspects(spot.child(key))
    elif isinstance(value, str) and _is_in_another_form(value):
        yield _unless_seen(value, new_value(spot, plain_scalar(in_normal_form(value)), _problem(value)))


def _is_in_another_form(text: str) -> bool:
    # A pattern's set of such characters is about the form itself.
    return has_letters_in_another_form(text) and "[" not in text


def _problem(text: str) -> str:
    return f"{shown(text)} has characters in another Unicode form, such as full-width, and doesn't match the usual ones"


def _unless_seen(text: str, correction: Correction) -> Suspect:
    """Make the suspect. A run that has those very characters shows that they were meant."""
    unusual = set(text) - set(in_normal_form(text))
    return SlipIfSeen(correction._replace(is_tentative=True), partial(_lacks_any_of, unusual))


def _lacks_any_of(characters: set[str], run: Transcript) -> bool:
    seen = _characters_in(run)
    return any(seen.isdisjoint([character, character.swapcase()]) for character in characters)


@once_per_run
def _characters_in(run: Transcript) -> set[str]:
    """Return the characters of the model's text, its calls and their results, and the run's facts."""
    texts = [run.reply, jsonish.dumps(run.facts), *(round_.all_text for round_ in run.rounds)]
    for call in run.calls:
        texts += [call.name, jsonish.dumps(call.args), unescaped(call.result or "")]
    return set("".join(texts))
