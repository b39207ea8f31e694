"""An imported run that has no scenario is titled by its first prompt."""

import pytest

from tests.support.chat import run, said, user


@pytest.mark.parametrize(
    ("typed", "title"),
    [
        ("<system-reminder>Be good.</system-reminder>\nFix\n  add", "“Fix add” #1"),
        ("<command-name>/review</command-name>\n<command-args>the patch</command-args>", "“/review the patch” #1"),
        ("long " * 30, f"“{'long ' * 12}…” #1"),
        ("<system-reminder>Be good.</system-reminder>", "unlabelled #1"),
    ],
)
def test_the_title_is_what_the_user_typed(tk, typed, title):
    [stored] = tk.add(run(user(typed), said("Done."), scenario=None))
    assert (stored.title, stored.scenario) == (title, "unlabelled")


def test_programs_still_know_it_by_its_scenario(tk):
    tk.add(run(user("Fix add"), said("Done."), scenario=None))
    tk.grader("{scenario: unlabelled, checks: [replies: true]}")
    assert "“Fix add”" in tk("list").stdout
    assert 'name="unlabelled #1"' in tk("grade", "--format", "junit").stdout
    assert tk.rows("select scenario, first_prompt from runs") == [("unlabelled", "Fix add")]
