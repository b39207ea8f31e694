"""How well graders that `init --from-passing` learns from three airline trials predict the reward of the fourth."""

import json
from collections import Counter

from benchmarks import airline
from benchmarks.harness import TRACEKIT, run
from benchmarks.tables import Row

HELD_OUT_TRIAL = 4
COLUMNS = (f"on trial {HELD_OUT_TRIAL}", "learnt graders", "guessing")


def measure(scratch):
    runs = airline.runs()
    earlier = [one for one in runs if one["trial"] != HELD_OUT_TRIAL]
    held_out = [one for one in runs if one["trial"] == HELD_OUT_TRIAL]
    truths = {one["scenario"]: outcome(one) for one in held_out}
    guesses = {scenario: commoner_outcome(scenario, earlier) for scenario in truths}

    # The held-out runs aren't in the store until the graders have been written.
    add(scratch, "earlier", earlier)
    run([*TRACEKIT, "init", "--from-passing", "--truth", "fact:reward"], scratch, statuses=[0])
    add(scratch, "held-out", held_out)
    graded = json.loads(run([*TRACEKIT, "grade", "--recording", "held-out", "--format", "json"], scratch).stdout)
    verdicts = {one["scenario"]: one["verdict"] for one in graded["runs"] if one["verdict"]}

    guesses_where_graded = {scenario: guesses[scenario] for scenario in verdicts}
    ungraded = dict.fromkeys(truths, "ungraded")

    def row(what, describe, learnt, guessed):
        return Row(COLUMNS, (what, describe(learnt, truths), describe(guessed, truths)))

    yield row("Right on the scenarios that got a grader", agreement, verdicts, guesses_where_graded)
    yield row("Mistakes on those scenarios", mistakes, verdicts, guesses_where_graded)
    yield row("Right on all scenarios, guessing where there is no grader", agreement, guesses | verdicts, guesses)
    yield row("Right on all scenarios, counting no grader as wrong", agreement, ungraded | verdicts, guesses)


def add(folder, recording, runs):
    path = folder / f"{recording}.jsonl"
    path.write_text("".join(json.dumps(one) + "\n" for one in runs))
    run([*TRACEKIT, "import", path, "--name", recording], folder, statuses=[0])


def outcome(one):
    return "pass" if one["facts"]["reward"] == 1 else "fail"


def commoner_outcome(scenario, runs):
    """Three trials can't tie."""
    [(commoner, _)] = Counter(outcome(one) for one in runs if one["scenario"] == scenario).most_common(1)
    return commoner


def agreement(verdicts, truths):
    """Say how many verdicts are right. An `unknown` agrees with neither outcome."""
    right = sum(verdict == truths[scenario] for scenario, verdict in verdicts.items())
    return f"{right} of {len(verdicts)} ({right / len(verdicts):.0%})"


def mistakes(verdicts, truths):
    counts = Counter(verdict for scenario, verdict in verdicts.items() if verdict != truths[scenario])
    undecided = counts.total() - counts["pass"] - counts["fail"]
    return f"false passes: {counts['pass']}, false failures: {counts['fail']}, unknown: {undecided}"
