"""An agent that works in the background belongs to the call that started it."""

import pytest

from tests.support.chat import asks, offered, result, said, system, user
from tests.support.traffic import chat, store_traffic

TASK = "Find the faulty line in calc.py"
REPORT = "Line 2 subtracts where it should add."


@pytest.mark.parametrize("test_output", ["1 failed", f"1 failed\n<system-reminder>{REPORT}</system-reminder>"])
def test_it_does_not_belong_to_the_command_that_its_parent_ran_meanwhile(tk, test_output):
    tools = [offered("Agent"), offered("Bash")]
    start = [system("You fix code."), user("Fix add")]
    delegate = asks(("Agent", {"prompt": TASK, "subagent_type": "Explore"}))
    launched = [*start, delegate, result("Launched.")]
    run_tests = asks(("Bash", {"command": "pytest"}))
    [transcript] = store_traffic(
        tk,
        chat(start, delegate, tools),
        chat(launched, run_tests, tools),
        chat([system("You explore."), user(TASK)], said(REPORT), [offered("Read")]),
        chat([*launched, run_tests, result(test_output)], said("Done."), tools),
    )
    assert transcript.reply == "Done."
    shown = tk("show", transcript.run.id, status=0).stdout
    assert shown.index("Sub-agent Explore") < shown.index(f"│    {REPORT}") < shown.index("Launched.")
