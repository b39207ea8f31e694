"""The benchmarks are too slow to run here, so this holds what would otherwise be found only half an hour into them."""

import pkgutil
from importlib import import_module

import benchmarks
from benchmarks import bench_growth, parts
from benchmarks.tables import Row, attempt, figure


def test_every_benchmark_loads_and_has_a_topic():
    modules = [module.name for module in pkgutil.iter_modules(benchmarks.__path__) if module.name.startswith("bench_")]
    assert sorted(f"bench_{part.name}" for part in parts.choose([])) == sorted(modules)
    assert all(callable(import_module(f"benchmarks.{name}").measure) for name in modules)


def test_growth_has_a_row_for_every_command_and_check():
    assert bench_growth.missing_rows() == []


def test_a_failure_is_reported_and_loses_no_other_row(capsys):
    def stops_halfway(scratch):
        yield figure("First", "1 s")
        raise RuntimeError("the verdicts differ")

    def skips_a_row(scratch):
        yield attempt("dividing", divmod, 1, 0)
        yield figure("Second", "2 s")
        yield Row(("peer", "time"), ("Third", "3 s"))

    status = parts.run_all(
        [
            parts.Part("one", "Speed", stops_halfway),
            parts.Part("two", "Speed", skips_a_row),
            parts.Part("three", "Size", lambda scratch: [Row(("peer", "time"), ("Fourth", "4 s"))]),
        ]
    )

    printed = capsys.readouterr()
    assert status == 1
    assert printed.out.split("\n\n") == [
        "## Speed",
        "| what | measured |\n|---|---|\n| First | 1 s |\n| Second | 2 s |",
        "| peer | time |\n|---|---|\n| Third | 3 s |",
        "## Size",
        "| peer | time |\n|---|---|\n| Fourth | 4 s |\n",
    ]
    assert "the verdicts differ" in printed.err
    assert "These failed: one; dividing" in printed.err
