"""How well `fix` finds real corrections, how many spoilt graders it restores, and what it costs."""

import copy
import json
from collections import Counter
from random import Random

import yaml

from benchmarks.harness import TRACEKIT, Row, medians, ratio, run
from tests.support.environment import SHARED

DATA = SHARED / "data/corrections"
SPOILT = 100
SEED = 1


def measure(scratch):
    yield from _real_corrections(scratch / "real")
    yield from _spoilt_graders(scratch / "spoilt", scratch / "real")


def _json(folder, *arguments):
    return json.loads(run([*TRACEKIT, *arguments, "--format", "json"], folder).stdout)


def _verdicts(folder, graders):
    """Write the graders, if any are given, and return each scenario's verdicts by run."""
    if graders is not None:
        (folder / "graders").mkdir(exist_ok=True)
        (folder / "graders/all.yaml").write_text(graders)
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
    right = _verdicts(folder, after)
    from_after = {scenario for fix in _json(folder, "fix")["fixes"] for scenario in fix["scenarios"]}

    _verdicts(folder, before)
    timers = [lambda command=command: run([*TRACEKIT, *command], folder).seconds for command in (["fix"], ["grade"])]
    fix_seconds, grade_seconds = medians(*timers)
    found = _apply_all(folder)
    fixed = _verdicts(folder, None)
    proposed = {scenario for fix in found["fixes"] for scenario in fix["scenarios"]}
    agreeing = {scenario for scenario in proposed if fixed[scenario] == right[scenario]}
    suspected = {suspect["scenario"] for suspect in found["suspects"]}
    rest = corrected - agreeing

    what = f"`fix`, {len(corrected)} real corrections"
    yield Row(f"{what}: proposals that grade as they do", f"{len(agreeing)}", "≥ 7", len(agreeing) >= 7)
    wrong = len(proposed - agreeing)
    yield Row(f"{what}: proposals that don't", f"{wrong}", "≤ 3", wrong <= 3)
    yield Row(f"{what}: the rest, as suspects", f"{len(rest & suspected)} of {len(rest)}", "all", rest <= suspected)
    yield Row(f"{what}: proposals once they are made", f"{len(from_after)}", "≤ 3", len(from_after) <= 3)
    yield ratio("`fix` against `grade`, 294 runs", fix_seconds, grade_seconds, 10)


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
    right = _verdicts(folder, _as_yaml(graders.values()))

    calls = [call for grader in sound.values() for call in _expected_calls(grader)]
    spoilt = {name: _spoil(grader, calls, random) for name, grader in graders.items()}
    verdicts = _verdicts(folder, _as_yaml(grader for grader, _ in spoilt.values()))
    chosen = [name for name in drawn if verdicts[name] != right[name]][:SPOILT]
    assert len(chosen) == SPOILT
    text = _as_yaml(spoilt[name][0] for name in chosen)

    _verdicts(folder, text)
    _apply_all(folder)
    yield _restored("by consensus alone", chosen, spoilt, right, _verdicts(folder, None))

    _verdicts(folder, text)
    wronged = [_passing(right[name]) - _passing(verdicts[name]) for name in chosen]
    _apply_all(folder, *(random.choice(sorted(run_ids)) for run_ids in wronged if run_ids))
    yield _restored("from one named run each", chosen, spoilt, right, _verdicts(folder, None))

    _verdicts(folder, text)
    pins = {run_id: verdict for name in chosen for run_id, verdict in right[name].items() if verdict != "unknown"}
    (folder / "graders/pins.yaml").write_text(_as_pins(pins))
    _apply_all(folder)
    yield _restored("with every run's verdict known", chosen, spoilt, right, _verdicts(folder, None))


def _passing(verdicts):
    return {run_id for run_id, verdict in verdicts.items() if verdict == "pass"}


def _sound_graders(real_folder):
    """The corrected graders that some run passes, each with a bound that its passing runs just keep."""
    after = (DATA / "after.yaml").read_text()
    _verdicts(real_folder, after)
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
    by_sort = ", ".join(f"{sort}s {restored[sort]}/{sorts[sort]}" for sort in ("value", "call", "bound"))
    what = f"`fix`, {SPOILT} spoilt graders: restored {evidence}"
    return Row(what, f"{restored.total()} ({by_sort})", "≥ 90", restored.total() >= 90)
