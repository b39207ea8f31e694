import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.shell import acts_of_script, needs_bash, run_in_bash

SAME = [
    "pytest",
    "pytest > log 2>&1",
    "cd x && pytest",
    "a; pytest",
    "a | pytest",
    "(cd x; pytest)",
    "bash -c 'timeout 5 pytest'",
    "f() { pytest; }; f",
    "cd x || exit 1; pytest",
    "cd x || exit; pytest",
]
IF_OK = [
    "pytest && echo done",
    "set -o pipefail; pytest | tail",
    "set -euo pipefail\npytest | tee log\necho done",
    "bash -ec 'pytest; echo done'",
    "pytest || exit 1; echo done",
    "pytest || { echo failed; exit 1; }",
    "ls | xargs pytest",
]
HIDDEN = [
    "pytest | tail",
    "pytest; echo done",
    "pytest || true",
    "pytest && echo ok || echo failed",
    "a || pytest",
    "a || pytest && b",
    "pytest &",
    "! pytest",
    "echo $(pytest)",
    "if pytest; then a; fi",
    "if a; then pytest; fi",
    "for x in a; do pytest; done",
    "[ -f x ] || exit 0; pytest",
    "set -e; pytest && a; b",
    "set -e; pytest | tail; a",
    "set -e; { pytest && a; }; b",
    "set -e; set +e; pytest; a",
    "set -e; { pytest; a; } && b",
    "set -o pipefail; bash -c 'pytest | tail'",
    "(set -o pipefail); pytest | tail",
    "bash -c pytest | tail",
    "find . -exec pytest {} +",
    "docker run -d image pytest",
    'bash -c "pytest $X"',
    "pytest\necho 'cut",
]


@pytest.mark.parametrize(
    ("script", "status"),
    [
        *((script, "same") for script in SAME),
        *((script, "if-ok") for script in IF_OK),
        *((script, "hidden") for script in HIDDEN),
    ],
)
def test_a_call_s_exit_status_says_only_so_much_about_a_command(script, status):
    assert [act.status for act in acts_of_script(script, ".") if act.words[:1] == ("pytest",)] == [status]


def test_a_file_has_the_status_of_its_command():
    acts = acts_of_script("cat a; sed -i s/x/y/ b && echo x > c", ".")
    assert {act.path: act.status for act in acts if act.path} == {"a": "hidden", "b": "if-ok", "c": "same"}


_FORMS = ["% && %", "% || %", "% | %", "%; %", "( %; % )", "{ %; %; }", "if %; then %; fi", "% || exit; %"]
_SCRIPTS = st.recursive(
    st.sampled_from(["p# 0", "p# 0", "p# 1", "exit 0", "exit 1"]),
    lambda inner: st.builds(lambda form, a, b: form.replace("%", "%s") % (a, b), st.sampled_from(_FORMS), inner, inner),
    max_leaves=6,
)


@needs_bash
@given(st.sampled_from(["", "set -e; ", "set -o pipefail; "]), _SCRIPTS)
def test_statuses_claim_nothing_that_bash_contradicts(tmp_path, options, body):
    first, *pieces = body.split("#")
    script = options + first + "".join(f"{number}{piece}" for number, piece in enumerate(pieces))
    ran, exit_status = run_in_bash(script, tmp_path)
    for act in acts_of_script(script, "."):
        if act.words[0].startswith("p") and act.status != "hidden":
            succeeded = list(act.words) in ran and act.words[1] == "0"
            if exit_status == 0:
                assert succeeded
            elif act.status == "same":
                assert not succeeded
