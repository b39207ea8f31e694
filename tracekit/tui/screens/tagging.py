"""The prompt that tags a run or a group of runs."""

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from tracekit.core.run import Run
from tracekit.core.text import plural, some_of
from tracekit.store.tags import check_tag_name
from tracekit.tui.screens.dialogs import Prompt
from tracekit.upkeep.tagging import tag_runs, untag_runs

if TYPE_CHECKING:
    from tracekit.tui.screens.base import BaseScreen


class _Answer(NamedTuple):
    """What was typed at the prompt: `TAG a note`, or `-TAG`."""

    name: str
    note: str
    removes: bool


def _read_answer(text: str) -> _Answer:
    word, _, note = text.strip().partition(" ")
    name = word.removeprefix("-").removeprefix("#")
    check_tag_name(name)
    return _Answer(name, note.strip(), removes=word.startswith("-"))


async def prompt_for_tag(screen: "BaseScreen", title: str, runs: list[Run]) -> None:
    app = screen.browse_app

    def write(answer: _Answer) -> str:
        if answer.removes:
            return f"Removed #{answer.name} from {plural(len(untag_runs(app.project, runs, answer.name)), 'run')}."
        tag_runs(app.project, runs, answer.name, answer.note)
        return f"Tagged {plural(len(runs), 'run')} as #{answer.name}."

    def announce(message: str) -> None:
        app.tell(message)
        app.reload()

    def apply(text: str | None) -> None:
        if text:
            screen.run_in_background(f"tag {title} {text}", partial(write, _read_answer(text)), then=announce)

    hint = "TAG and any note, as in `fixture-bug no such order`. -TAG removes it."
    in_use = sorted({name for notes in app.state.grading.tags.values() for name in notes}) if app.state else []
    if in_use:
        hint += f"\nIn use: {some_of(in_use, limit=8)}"
    await app.push_screen(Prompt(f"Tag {title}", hint, validate=_read_answer), apply)
