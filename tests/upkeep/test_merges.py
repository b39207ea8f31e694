"""What one branch says about a run survives what another does to the run's file."""

import json

import pytest

from tests.support.chat import run, said, user
from tests.support.traffic import chat, store_traffic
from tracekit.importing.files import import_files
from tracekit.upkeep.copying import copy_runs
from tracekit.upkeep.labelling import label_runs
from tracekit.upkeep.pruning import prune
from tracekit.upkeep.scrubbing import scrub
from tracekit.upkeep.verifying import verify


def merge(tk, ours, theirs, *, faults=0):
    """Do each list of actions on a branch of its own, and merge the two."""
    tk.git("init", "-b", "base")
    tk.git("add", "traces")
    tk.git("commit", "-m", "base")
    for branch, actions in (("ours", ours), ("theirs", theirs)):
        tk.git("checkout", "-b", branch, "base")
        for action in actions:
            action()
        tk.git("add", "--all", "traces")
        tk.git("commit", "-m", branch)
    tk.git("merge", "ours", "-m", "merged")
    assert len(verify(tk.project).findings) == len(tk.project.catalog.faults) == faults


def pruning(tk, *runs):
    return lambda: prune(tk.project, runs)


def labelling(tk, run, scenario=None, **facts):
    return lambda: label_runs(tk.project, [run.id], scenario=scenario, facts=facts)


def facts_of(tk, run):
    return tk.project.catalog.find(run.id).facts


def test_a_label_survives_a_prune_and_all_that_follows(tk):
    first, second, kept = tk.add(*(run(said(text)) for text in "abc"))
    merge(tk, [pruning(tk, first)], [labelling(tk, kept, scenario="renamed", reward=0, note="theirs")])
    assert [(one.id, one.scenario) for one in tk.project.catalog.runs] == [
        (second.id, second.scenario),
        (kept.id, "renamed"),
    ]
    labelling(tk, kept, reward=1)()
    pruning(tk, second)()
    assert facts_of(tk, kept) == {"reward": 1, "note": "theirs"}
    copy_runs(tk.project, [kept], tk.path / "other")
    assert tk.project.with_store(str(tk.path / "other")).catalog.find(kept.id).facts == facts_of(tk, kept)
    pruning(tk, kept)()
    assert not tk.project.store.files()


def test_a_label_of_unlabelled_traffic_survives_a_prune(tk):
    first, kept = (one.run for one in store_traffic(tk, *(chat([user(q)], said(q)) for q in "ab"), scenario=None))
    merge(tk, [pruning(tk, first)], [labelling(tk, kept, scenario="named")])
    assert [(one.id, one.scenario) for one in tk.project.catalog.runs] == [(kept.id, "named")]


def test_labels_survive_a_prune_on_each_branch(tk):
    first, second, kept = tk.add(*(run(said(text)) for text in "abc"))
    labelling(tk, kept, reward=2)()
    merge(
        tk,
        [labelling(tk, kept, ours=1, reward=1), pruning(tk, first)],
        [labelling(tk, kept, theirs=1), pruning(tk, second), labelling(tk, kept, reward=0)],
    )
    assert facts_of(tk, kept) == {"ours": 1, "theirs": 1, "reward": 0}
    pruning(tk, first, second)()
    assert [one.id for one in tk.project.catalog.runs] == [kept.id]
    assert facts_of(tk, kept) == {"ours": 1, "theirs": 1, "reward": 0}


def test_a_label_survives_a_scrub(tk):
    [kept] = tk.add(run(said("open sesame")))
    merge(tk, [lambda: scrub(tk.project, ["open sesame"])], [labelling(tk, kept, reward=0)])
    assert facts_of(tk, kept) == {"reward": 0}


def import_sessions(tk, **lengths):
    """Import a coding agent's sessions, each with so many replies."""
    paths = []
    for session, length in lengths.items():
        messages = [("user", "hi")] + [("assistant", f"reply {number}") for number in range(1, length + 1)]
        lines = [
            {
                "type": role,
                "sessionId": session,
                "uuid": f"{session}{number}",
                "parentUuid": f"{session}{number - 1}" if number else None,
                "message": {"id": f"m{number}", "role": role, "content": [{"type": "text", "text": text}]},
            }
            for number, (role, text) in enumerate(messages)
        ]
        paths.append(tk.write(f"{session}.jsonl", "".join(json.dumps(line) + "\n" for line in lines)))
    return import_files(tk.project, paths, name="sessions", scenario="s", format="claude-code")


@pytest.mark.parametrize("both_prune", [False, True])
def test_a_later_version_survives_a_prune(tk, both_prune):
    import_sessions(tk, a=1, b=1)
    first, kept = tk.project.catalog.runs
    theirs = [lambda: import_sessions(tk, b=2)] + [pruning(tk, first)] * both_prune
    merge(tk, [pruning(tk, first)], theirs)
    assert [(one.run.id, one.run.scenario, one.run.trial) for one in tk.transcripts()] == [(kept.id, "s", 2)]
    assert "reply 2" in tk.transcripts()[0].reply
    assert import_sessions(tk, b=2).already_there == 1


def test_the_longer_of_two_branches_versions_counts(tk):
    import_sessions(tk, a=1)
    merge(tk, [lambda: import_sessions(tk, a=3)], [lambda: import_sessions(tk, a=2)])
    assert "reply 3" in tk.transcripts()[0].reply
    assert import_sessions(tk, a=3).already_there == 1


@pytest.mark.parametrize("next_reply", ["bad", "better"])
def test_a_repeat_whose_run_was_pruned_is_damage_until_it_is_imported_again_or_superseded(tk, next_reply):
    failure, _ = tk.add(run(said("bad")), run(said("good")), name="first")
    merge(tk, [pruning(tk, failure)], [lambda: tk.add(run(said("bad")), run(said("fine")), name="second")], faults=1)
    [fault] = tk.project.catalog.faults
    assert fault.is_damage and "second repeats 1 run" in fault.problem and (tk.path / "traces" / fault.path).exists()
    tk.add(run(said(next_reply)))
    assert not tk.project.catalog.faults


def test_a_repeat_survives_a_prune_of_the_runs_beside_it(tk):
    kept, other = tk.add(run(said("bad")), run(said("good")), name="first")
    merge(tk, [pruning(tk, other)], [lambda: tk.add(run(said("bad")), name="second")])
    assert tk.project.catalog.run(kept.id).is_in("second")
