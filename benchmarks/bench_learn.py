"""How well graders that `init --from-passing` learns from three airline trials predict the reward of the fourth."""

import json
from collections import Counter

from benchmarks import airline
from benchmarks.harness import TRACEKIT, Row, run

HELD_OUT_TRIAL = 4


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

    yield agreement("scenarios with a learnt grader", verdicts, guesses, truths)
    yield agreement("all scenarios, guessing where there is no grader", guesses | verdicts, guesses, truths)
    ungraded = dict.fromkeys(truths, "ungraded")
    counted_wrong = agreed(ungraded | verdicts, truths)
    yield Row("Trial 4, all scenarios, counting no grader as wrong", share(counted_wrong, len(truths)))

    learnt = mistakes(verdicts, truths)
    guessed = mistakes({scenario: guesses[scenario] for scenario in verdicts}, truths)
    yield Row("Trial 4, mistakes where there is a grader", f"{learnt}; guessing: {guessed}")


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


def agreement(what, verdicts, guesses, truths):
    ours = agreed(verdicts, truths)
    guessed = agreed({scenario: guesses[scenario] for scenario in verdicts}, truths)
    return Row(
        f"Trial 4, {what}", share(ours, len(verdicts)), f"> guessing: {share(guessed, len(verdicts))}", ours > guessed
    )


def agreed(verdicts, truths):
    """An `unknown` agrees with neither outcome."""
    return sum(verdict == truths[scenario] for scenario, verdict in verdicts.items())


def mistakes(verdicts, truths):
    counts = Counter(verdict for scenario, verdict in verdicts.items() if verdict != truths[scenario])
    undecided = counts.total() - counts["pass"] - counts["fail"]
    return f"{counts['pass']} false passes, {counts['fail']} false failures, {undecided} unknown"


def share(count, total):
    return f"{count} of {total} ({count / total:.0%})"
