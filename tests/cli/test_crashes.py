"""A bug of tracekit's own is never taken for a verdict."""

import pytest

from tests.support.chat import run, said
from tests.support.environment import KEY, ROOT


@pytest.mark.parametrize("error", ["KeyError('oops')", "EOFError()", "MemoryError()"])
def test_a_crash_exits_with_70_and_its_traceback(tk, error):
    tk.add(run(said("a")))
    env = {"PYTHONPATH": tk.sabotage("tracekit.index.catalog", "Catalog.open", error)}
    told = tk("grade", env=env, status=70).stderr
    assert "Traceback" in told and error.partition("(")[0] in told and "This is a bug in tracekit" in told


def test_a_crash_shows_no_key(tk):
    env = {"PYTHONPATH": tk.sabotage("tracekit.index.catalog", "Catalog.open", f"ValueError('bad {KEY}')")}
    told = tk("list", env=env, status=70).stderr
    assert "bad [redacted]" in told and KEY not in told


def test_a_broken_installation_exits_with_70(tk):
    broken = tk.write("site/typer.py", "raise ImportError('half installed')").parent
    assert "half installed" in tk("grade", env={"PYTHONPATH": f"{broken}:{ROOT}"}, status=70).stderr


def test_the_workspace_notices_a_crash_whatever_status_a_test_expects(tk):
    env = {"PYTHONPATH": tk.sabotage("tracekit.index.catalog", "Catalog.open", "KeyError('oops')")}
    with pytest.raises(AssertionError, match="oops"):
        tk("grade", env=env)
