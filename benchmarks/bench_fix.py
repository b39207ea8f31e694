"""How well `fix` finds real corrections, how many spoilt graders it restores, and what it costs."""

import copy
import json
from collections import Counter
from functools import partial
from random import Random

import yaml

from benchmarks.harness import TRACEKIT, medians, run, tracekit_seconds
from benchmarks.tables import Row, figure, ratio
from tests.support.environment import SHARED

DATA = SHARED / "data/corrections"
SPOILT = 100
SEED = 1
MISTAKES = ("value", "call", "bound")
RESTORED_COLUMNS = ("evidence", "spoilt graders restored", "values", "calls", "bounds")


def measure(scratch):
    yield from _real_corrections(scratch / "real")
    yield from _spoilt_graders(scratch / "spoilt", scratch / "real")


def _json(folder, *arguments):
    return json.loads(run([*TRACEKIT, *arguments, "--format", "json"], folder).stdout)


def _write_graders(folder, text):
    (folder / "graders").mkdir(exist_ok=True)
    (folder / "graders/all.yaml").write_text(text)


def _verdicts_under(folder, graders):
    _write_graders(folder, graders)
    return _verdicts(folder)


def _verdicts(folder):
    """Return each scenario's verdicts by run."""
    verdicts = {}
    for row in _json(folder, "sql", "select scenario, id, verdict from runs"):
        verdicts.setdefault(row["scenario"], {})[row["id"]] = row["verdict"]
    return verdicts


def _apply_all(folder, *arguments):
    found = _json(folder, "fix", *arguments)
    run([*TRACEKIT, "fix", *arguments, "--apply", *(fix["id"] for fix in found["fixes"])], folder, statuses=[0])
    return found


def _real_corrections(folder):
    folder.mkdir()
    for path in sorted((DATA / "runs").glob("*.jsonl")):
        run([*TRACEKIT, "import", path, "--name", path.stem], folder, statuses=[0])
    before, after = ((DATA / name).read_text() for name in ("before.yaml", "after.yaml"))
    corrected = {
        new["scenario"] for old, new in zip(yaml.safe_load(before), yaml.safe_load(after), strict=True) if old != new
    }
    right = _verdicts_under(folder, after)
    from_after = {scenario for fix in _json(folder, "fix")["fixes"] for scenario in fix["scenarios"]}

    _verdicts_under(folder, before)  # so that both commands are timed with a warm cache
    fix_seconds, grade_seconds = medians(
        partial(tracekit_seconds, folder, "fix"), partial(tracekit_seconds, folder, "grade")
    )
    found = _apply_all(folder)
    fixed = _verdicts(folder)
    proposed = {scenario for fix in found["fixes"] for scenario in fix["scenarios"]}
    agreeing = {scenario for scenario in proposed if fixed[scenario] == right[scenario]}
    suspected = {suspect["scenario"] for suspect in found["suspects"]}
    rest = corrected - agreeing

    yield figure("Assertions that the maintainers corrected", str(len(corrected)))
    yield figure("Proposals that grade as the corrected assertions do", str(len(agreeing)))
    yield figure("Proposals that don't", str(len(proposed - agreeing)))
    yield figure("Other corrections that `fix` lists as suspects", f"{len(rest & suspected)} of {len(rest)}")
    yield figure("Proposals when starting from the corrected assertions", str(len(from_after)))
    runs = sum(len(verdicts) for verdicts in right.values())
    yield ratio(f"Time of `fix` on the {runs} runs, against `grade`", fix_seconds, grade_seconds)


def _spoilt_graders(folder, real_folder):
    """Each spoilt grader gets a scenario of its own, with a copy of the runs of the sound one that it was made from."""
    folder.mkdir()
    runs = {}
    for path in sorted((DATA / "runs").glob("*.jsonl")):
        for one in map(json.loads, path.read_text().splitlines()):
            runs.setdefault(one["scenario"], []).append(one)
    sound = _sound_graders(real_folder)

    # More are drawn than are needed, since one that changes no verdict can't be noticed.
    random = Random(SEED)
    drawn = {f"draw-{number:03}": random.choice(sorted(sound)) for number in range(2 * SPOILT)}
    copies = [one | {"scenario": name, "id": None} for name, scenario in drawn.items() for one in runs[scenario]]
    (folder / "runs.jsonl").write_text("".join(json.dumps(one) + "\n" for one in copies))
    run([*TRACEKIT, "import", "runs.jsonl"], folder, statuses=[0])
    graders = {name: sound[scenario] | {"scenario": name} for name, scenario in drawn.items()}
    right = _verdicts_under(folder, _as_yaml(graders.values()))

    calls = [call for grader in sound.values() for call in _expected_calls(grader)]
    spoilt = {name: _spoil(grader, calls, random) for name, grader in graders.items()}
    verdicts = _verdicts_under(folder, _as_yaml(grader for grader, _ in spoilt.values()))
    chosen = [name for name in drawn if verdicts[name] != right[name]][:SPOILT]
    assert len(chosen) == SPOILT
    text = _as_yaml(spoilt[name][0] for name in chosen)

    _write_graders(folder, text)
    _apply_all(folder)
    yield _restored("Consensus alone", chosen, spoilt, right, _verdicts(folder))

    _write_graders(folder, text)
    wronged = [_passing(right[name]) - _passing(verdicts[name]) for name in chosen]
    _apply_all(folder, *(random.choice(sorted(run_ids)) for run_ids in wronged if run_ids))
    yield _restored("One named run for each grader", chosen, spoilt, right, _verdicts(folder))

    _write_graders(folder, text)
    pins = {run_id: verdict for name in chosen for run_id, verdict in right[name].items() if verdict != "unknown"}
    (folder / "graders/pins.yaml").write_text(_as_pins(pins))
    _apply_all(folder)
    yield _restored("Every run's verdict, as pins", chosen, spoilt, right, _verdicts(folder))


def _passing(verdicts):
    return {run_id for run_id, verdict in verdicts.items() if verdict == "pass"}


def _sound_graders(real_folder):
    """The corrected graders that some run passes, each with a bound that its passing runs just keep."""
    after = (DATA / "after.yaml").read_text()
    _write_graders(real_folder, after)
    query = "select scenario, max(tool_calls) as most from runs where verdict = 'pass' group by scenario"
    bounds = {row["scenario"]: row["most"] for row in _json(real_folder, "sql", query)}
    return {
        grader["scenario"]: grader | {"checks": [*grader["checks"], {"max_tool_calls": bounds[grader["scenario"]]}]}
        for grader in yaml.safe_load(after)
        if grader["scenario"] in bounds
    }


def _expected_calls(grader):
    return grader["checks"][0]["calls_match"]["expected"]


def _spoil(grader, calls, random):
    """Return a copy of a grader with one mistake, and the mistake's sort."""
    grader = copy.deepcopy(grader)
    expected = _expected_calls(grader)
    sort = random.choice(["value", "call", "bound"] if expected else ["call", "bound"])
    if sort == "bound":
        bound = grader["checks"][1]
        bound["max_tool_calls"] = int(bound["max_tool_calls"] * random.uniform(0.2, 0.9))
    elif sort == "value":
        container, key = random.choice(list(_places(random.choice(expected)["args"])))
        container[key] = _mistyped(container[key], random)
    elif expected and random.random() < 0.5:
        expected.pop(random.randrange(len(expected)))
    else:
        expected.insert(random.randint(0, len(expected)), copy.deepcopy(random.choice(calls)))
    return grader, sort


def _places(container):
    for key, value in container.items() if isinstance(container, dict) else enumerate(container):
        if isinstance(value, dict | list):
            yield from _places(value)
        else:
            yield container, key


def _mistyped(value, random):
    if not isinstance(value, str):
        return value + random.randint(1, 99)
    position = random.randrange(len(value))
    others = "0123456789" if value[position].isdigit() else "abcdefghijklmnopqrstuvwxyz"
    return value[:position] + random.choice(others.replace(value[position], "")) + value[position + 1 :]


def _as_yaml(graders):
    return "".join(f"- {json.dumps(grader)}\n" for grader in graders)


def _as_pins(verdicts):
    return "".join(f'"{run_id}": {{verdict: {verdict}}}\n' for run_id, verdict in verdicts.items())


def _restored(evidence, chosen, spoilt, right, fixed):
    sorts = Counter(spoilt[name][1] for name in chosen)
    restored = Counter(spoilt[name][1] for name in chosen if fixed[name] == right[name])
    by_sort = [f"{restored[sort]} of {sorts[sort]}" for sort in MISTAKES]
    return Row(RESTORED_COLUMNS, (evidence, f"{restored.total()} of {len(chosen)}", *by_sort))
