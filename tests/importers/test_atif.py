import shutil

import pytest

from tests.importers.coding_agents import call_names, gap_kinds, import_folder
from tests.importers.samples import document


def trajectory(name, *, refers_to=None, total=10, **more):
    """Make a file's one record: an agent that calls a tool of its own name."""
    result = {"source_call_id": "c", "content": "ok", "extra": {"exit_code": 1}}
    if refers_to:
        result["subagent_trajectory_ref"] = [{"trajectory_path": refers_to}]
    step = {
        "source": "agent",
        "message": name,
        "tool_calls": [{"tool_call_id": "c", "function_name": name, "arguments": {}}],
        "observation": {"results": [result]},
        "metrics": {"prompt_tokens": 10},
    }
    steps = [{"source": "user", "message": "Go."}, step]
    totals = {"total_prompt_tokens": total}
    return [{"schema_version": "ATIF-v1.7", "agent": {"name": name}, "steps": steps, "final_metrics": totals, **more}]


@pytest.mark.parametrize("named", [(), ("z.json",)])
@pytest.mark.parametrize("last_total", [10, 40])
def test_referred_files_are_part_of_the_run(tk, named, last_total):
    files = {
        "z.json": trajectory("root", refers_to="sub/a.json", continued_trajectory_ref="rest.json"),
        "sub/a.json": trajectory("child", refers_to="../b.json"),
        "b.json": trajectory("grandchild"),
        "rest.json": trajectory("rest", total=last_total),
    }
    import_folder(tk, files, *named)
    shutil.rmtree(tk.project.root / "logs")
    shutil.rmtree(tk.project.store.cache)
    [read] = tk.transcripts()
    assert (call_names(read), read.reply, read.gaps) == (["root", "child", "grandchild", "rest"], "rest", [])
    assert [conversation.agent for conversation in read.detail.conversations[1:]] == ["child", "grandchild"]
    assert (read.run.input_tokens, read.calls[0].exit_code) == (40, 1)


@pytest.mark.parametrize("reference", ["../out.json", "ABSOLUTE", "link.json", "file:out.json", "gone.json", "a\0b"])
def test_nothing_outside_the_folder_is_read(tk, reference):
    outside = tk.write("out.json", document(trajectory("outside")[0]))
    (tk.project.root / "logs").mkdir()
    (tk.project.root / "logs/link.json").symlink_to(outside)
    reference = reference.replace("ABSOLUTE", str(outside))
    files = {"a.json": trajectory("root", refers_to=reference, continued_trajectory_ref=reference)}
    [read] = import_folder(tk, files, "a.json")
    assert (call_names(read), gap_kinds(read)) == (["root"], ["missing", "missing"])


def test_a_cycle_ends(tk):
    files = {"a.json": trajectory("a", refers_to="b.json"), "b.json": trajectory("b", refers_to="a.json")}
    [read] = import_folder(tk, files)
    assert call_names(read) == ["a", "b"]


def test_a_file_that_appears_later_grows_the_run(tk):
    [before] = import_folder(tk, {"a.json": trajectory("a", continued_trajectory_ref="b.json")})
    [after] = import_folder(tk, {"b.json": trajectory("b")})
    assert (after.run.id, after.reply, after.gaps) == (before.run.id, "b", [])


@pytest.mark.parametrize(
    "step",
    [
        "text",
        {"source": "novelty", "message": "Hi."},
        {"source": "agent", "message": "Hi.", "actions": [{"name": "rm"}]},
        {"source": "agent", "message": "Hi.", "tool_calls": [{"name": "rm"}]},
        {"source": "agent", "message": "Hi", "extra": {"stop_reason": "max_tokens"}},
    ],
)
def test_a_step_that_is_not_understood_is_a_gap(tk, step):
    [record] = trajectory("a")
    [read] = import_folder(tk, {"a.json": [record | {"steps": [*record["steps"], step]}]})
    assert ["calls" in gap.hides for gap in read.gaps] == [True]
