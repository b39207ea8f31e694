"""Real frameworks run against a scripted model, and the reply that is graded is the one that the program printed.

Set `FRAMEWORKS_PYTHON` to a Python that has openai-agents, pydantic-ai, langgraph, langchain-openai and smolagents.
Set `LANGCHAIN_PYTHON` to one that has langchain, langchain-openai, langgraph-supervisor and langgraph-swarm.
"""

import ast
import os
from fnmatch import fnmatch
from typing import NamedTuple

import pytest

from tests.frameworks import trial
from tests.support.workspace import Workspace


class Framework(NamedTuple):
    """A program of shapes, and how to run and read it."""

    program: str
    python_variable: str = "FRAMEWORKS_PYTHON"
    variables: dict[str, str] = {}
    settings: str = ""


FRAMEWORKS = {
    "agents-responses": Framework("openai_agents_shapes.py", variables={"OPENAI_AGENTS_API": "responses"}),
    "agents-chat": Framework("openai_agents_shapes.py", variables={"OPENAI_AGENTS_API": "chat"}),
    "pydantic-ai": Framework("pydantic_ai_shapes.py"),
    "langgraph": Framework("langgraph_shapes.py"),
    "langchain": Framework("langchain_shapes.py", python_variable="LANGCHAIN_PYTHON"),
    "smolagents": Framework("smolagents_shapes.py", settings='[protocols]\n"*" = "smolagents"'),
}

# In these shapes a verdict may be `unknown` until its suggested line is taken. The rest must need no setting.
IN_DOUBT = (
    "agent_as_tool_without_tools_whose_result_is_the_reply",
    "best_of_three",
    "handoff_by_output_function",
    "handoff_by_output_function_without_history",
    "handoff_with_its_own_name",
    "input_guard_and_*",
    "input_guard_plain*",
    "input_guard_that_ends_*",
    "input_guard_with_a_tool",
    "judge_with_the_same_instructions",
    "memory_keeper",
    "output_guard_*",
    "pipeline_*",
    "retrieval_with_a_grader",
    "router_and_short_answer",
    "router_and_structured_answer",
    "router_with_a_reason",
    "simulated_user*",
    "structured_after_the_loop",
    "structured_answer_*",
    "structured_by_named_tool*",
    "suggestions_after_the_answer",
    "summary_after_the_last_answer",
    "supervisor_that_routes",
    "writer_and_critic*",
)


# The limits that docs/reading.md states.
_WRITTEN_AS_A_USER = "a message that the program writes in the user's role begins a turn"
LIMITS = {
    ("pydantic-ai", "tool_result_as_reply"): "an output function looks like any final_result",
    ("pydantic-ai", "judge_with_the_same_instructions"): "no line tells two equal prompts apart",
    ("pydantic-ai", "pipeline_with_system_prompts"): _WRITTEN_AS_A_USER,
    ("langgraph", "writer_and_critic_with_swapped_roles"): _WRITTEN_AS_A_USER,
}


def shapes_in(program):
    """Return the names of a program's shapes, without importing its framework."""
    module = ast.parse((trial.PROGRAMS / program).read_text(encoding="utf-8"))
    functions = [node for node in module.body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
    return [function.name for function in functions if function.decorator_list]


SHAPES = [(name, shape) for name, framework in FRAMEWORKS.items() for shape in shapes_in(framework.program)]


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """Record each framework once, since importing one takes longer than all of its shapes."""
    recordings = {}

    def recording_of(name):
        framework = FRAMEWORKS[name]
        python = os.environ.get(framework.python_variable)
        if not python:
            pytest.skip(f"{framework.python_variable} is not set")
        if name not in recordings:
            tk = Workspace(tmp_path_factory.mktemp(name))
            recordings[name] = (tk, trial.record(tk, python, framework.program, **framework.variables))
        return recordings[name]

    return recording_of


@pytest.mark.parametrize(("name", "shape"), SHAPES)
def test_the_reply_is_the_one_that_was_printed(recorded, monkeypatch, request, name, shape):
    tk, printed = recorded(name)
    if (name, shape) in LIMITS:
        request.applymarker(pytest.mark.xfail(reason=LIMITS[name, shape], strict=True))
    monkeypatch.chdir(tk.path)
    measurement = trial.measure(tk, printed[shape], FRAMEWORKS[name].settings)
    assert measurement.faults == []
    assert not measurement.settings or any(fnmatch(shape, glob) for glob in IN_DOUBT)
