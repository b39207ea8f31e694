"""An argument with a reference is read once for equal values, and never confused with one for other values."""

from tests.support.chat import run, said, used, user


def test_each_run_is_held_to_its_own_fact(verdicts):
    values = [1, 1, "1", True, 1.0, None, 1]
    runs = [run(user("go"), used("get", {"id": 1}), said("done"), facts={"id": value}) for value in values]
    found = verdicts("tool_args: {tool: get, args: {id: {$fact: id}}}", *runs)
    assert found == ["pass", "pass", "fail", "fail", "pass", "fail", "pass"]
