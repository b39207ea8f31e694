"""Tests that the skill's steps work as it describes them."""

import json
import re

import yaml

from tests.support.chat import run, said, user


def test_the_skills_commands_give_the_keys_that_it_names(tk):
    tk.add(*(run(user(f"Order {n}?"), said("It was canceled."), trial=n) for n in (1, 2, 3)))
    tk.grader("scenario: s\nchecks:\n  - reply_mentions_all: [cancelled]\n")
    _, front_matter, body = tk("skill", status=0).stdout.split("---\n", 2)
    assert yaml.safe_load(front_matter).keys() == {"name", "description"}

    output = {}
    for line in re.findall(r"^ {7}tracekit (.*)", body, re.M):
        words = [output["report"]["causes"][0]["examples"][0] if word == "RUN" else word for word in line.split()]
        output[words[0]] = json.loads(tk(*words).stdout)

    assert output["grade"].keys() >= {"summary", "problems", "flips"}
    assert output["report"]["causes"][0]["runs"] == 3
    assert [result["verdict"] for result in output["grade"]["runs"]] == ["fail"] * 3
    assert output["show"].keys() >= {"messages", "gaps"}
    assert output["show"]["checks"][0].keys() >= {"reason", "evidence"}
    assert output["fix"]["fixes"][0].keys() >= {"id", "diff", "flips"}
