"""Tests of `export --to atif`. With Harbor installed, its models check every trajectory that these tests export."""

import json
from importlib import import_module
from importlib.util import find_spec

import pytest

from tests.exporting import test_exported_gaps
from tests.exporting.test_exports import evidence, exported, record_awkward_runs
from tests.importers.samples import SAMPLES, imported
from tests.support.chat import asks, offered, result, run, said, system, used, user
from tests.support.environment import SHARED, needs_shared
from tracekit.exporting.atif import atif_line
from tracekit.importing.files import import_files


def trajectories(tk):
    written = [json.loads(atif_line(transcript)) for transcript in tk.transcripts()]
    if find_spec("harbor"):
        for trajectory in written:
            import_module("harbor.models.trajectories").Trajectory.model_validate(trajectory)
    return written


def assert_comes_back_the_same(tk):
    assert trajectories(tk)
    other = exported(tk, "atif")
    assert evidence(other) == evidence(tk.project)
    assert test_exported_gaps.evidence(other) == test_exported_gaps.evidence(tk.project)


def test_recorded_runs_come_back_the_same(tk):
    record_awkward_runs(tk)
    assert_comes_back_the_same(tk)


def test_every_import_comes_back_the_same(tk):
    for number, content in enumerate(SAMPLES.values()):
        imported(tk, content, scenario=f"s{number}")
    assert_comes_back_the_same(tk)


@needs_shared
def test_other_projects_files_come_back_the_same(tk):
    import_files(tk.project, [path for path in sorted(SHARED.glob("data/formats/*")) if path.is_dir()])
    assert trajectories(tk)
    assert test_exported_gaps.evidence(exported(tk, "atif")) == test_exported_gaps.evidence(tk.project)


@pytest.mark.parametrize("arguments", ["{", "[1]", '{"a":' * 500 + "1" + "}" * 500], ids=["broken", "list", "deep"])
def test_arguments_that_the_format_cannot_hold_are_kept_as_text(tk, arguments):
    tk.add(run(user("Go"), asks(("wipe", arguments)), result("ok"), said("Done.")))
    [call] = trajectories(tk)[0]["steps"][1]["tool_calls"]
    assert (call["arguments"], call["extra"]) == ({}, {"raw_arguments": arguments})
    assert_comes_back_the_same(tk)


def test_the_formats_own_fields_tell_the_run(tk):
    messages = [system("Help."), user("Hi"), used("look", {"id": 1}, "found"), said("Done.")]
    tk.add(run(*messages, tools=[offered("look")], facts={"reward": 1}))
    trajectory = json.loads(tk("export", "--to", "atif", status=0).stdout)
    assert trajectory["agent"]["tool_definitions"] == [offered("look")]
    assert trajectory["extra"]["reward"] == 1
    assert trajectory["steps"] == [
        {"step_id": 1, "source": "system", "message": "Help."},
        {"step_id": 2, "source": "user", "message": "Hi"},
        {
            "step_id": 3,
            "source": "agent",
            "message": "",
            "tool_calls": [{"tool_call_id": "c1", "function_name": "look", "arguments": {"id": 1}}],
            "observation": {"results": [{"source_call_id": "c1", "content": "found"}]},
        },
        {"step_id": 4, "source": "agent", "message": "Done."},
    ]


def test_a_sub_agent_is_embedded_and_a_simulated_user_is_no_step(tk):
    record_awkward_runs(tk)
    trajectory = trajectories(tk)[0]
    [sub_agent] = trajectory["subagent_trajectories"]
    assert sub_agent["steps"][-1]["tool_calls"][0]["function_name"] == "grep"
    assert "customer" not in json.dumps(trajectory["steps"])


def test_the_notes_say_what_the_steps_may_lack(tk):
    tk.add(run(user("Go"), said("Hal") | {"finish_reason": "length"}))
    assert "stopped at a limit" in trajectories(tk)[0]["notes"]


def test_a_run_with_no_messages_has_the_step_that_the_format_requires(tk):
    tk.add(run())
    assert len(trajectories(tk)[0]["steps"]) == 1
    assert_comes_back_the_same(tk)


def test_edited_steps_are_never_graded_as_the_original_run(tk):
    tk.add(run(user("Hi"), said("Yes.")))
    [trajectory] = trajectories(tk)
    trajectory["steps"][1]["message"] = "No."
    tk.write("edited.json", json.dumps(trajectory))
    assert "remove `extra.tracekit`" in tk("import", "edited.json", status=2).stderr
    del trajectory["extra"]["tracekit"]
    import_files(tk.project, [tk.write("edited.json", json.dumps(trajectory))])
    assert sorted(transcript.reply for transcript in tk.transcripts()) == ["No.", "Yes."]
