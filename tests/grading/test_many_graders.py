"""With a grader for every scenario, no step holds each grader against each scenario."""

from tests.support.chat import run, said, user
from tracekit.grading import graders, objections


def count_calls(monkeypatch, module, name):
    calls = []
    function = getattr(module, name)
    monkeypatch.setattr(module, name, lambda *args, **options: calls.append(args) or function(*args, **options))
    return calls


def test_globs_and_idle_graders_take_linear_work(tk, monkeypatch):
    tk.grader("".join(f"- {{scenario: 't{number}-*', checks: [{{max_tool_calls: 1}}]}}\n" for number in range(200)))
    tk.add(*[run(user("Hi."), said("Hello."), scenario=f"t{number}-a") for number in range(100)])
    matches = count_calls(monkeypatch, graders, "fnmatchcase")
    searches = count_calls(monkeypatch, objections, "nearest")
    grading = tk.grade()
    assert (grading.passed, len(grading.objections)) == (100, 100)
    assert len(matches) < 1000
    assert len(searches) == 10


def test_a_scenario_has_every_grader_that_names_or_globs_it_once_and_in_order(tk):
    names = ["a?[[]1]", "*", "ab[1]", "ab*", "ab[1]x*", "b*", "[a]*"]
    tk.grader("".join(f"- scenario: '{name}'\n" for name in names))
    matching = tk.project.graders().matching("ab[1]")
    assert [grader.scenario[0] for grader in matching] == ["a?[[]1]", "*", "ab[1]", "ab*", "[a]*"]


def test_a_scenario_that_is_only_the_start_of_a_glob_does_not_match_it(tk):
    tk.grader("- scenario: 'ab?xy*'\n- scenario: 'other*'\n")
    assert tk.project.graders().matching("ab") == ()
