"""The commands that a script runs are compared with those that bash itself runs."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.shell import acts_of_script, commands, needs_bash, run_in_bash
from tracekit.core.acts import UNKNOWN_COMMAND, UNKNOWN_RUN
from tracekit.transcripts.acts.shell import limits

SCRIPTS = [
    "p1 a; p2 b && p3 c\np4 | p5 |& p6 & wait",
    "p1 | p2 | p3\np4 > f\np5 2>/dev/null | p6 | p7\np8 && p9",
    "p1 &&\n  p2\n\\p3 x",
    "p\\\n1 -rf \\\n x",
    '\'p1\' "a b" c\\ d \'e\'"f"g \'\' "" $\'x\\ty\\x41\' "\\$x \\" \\a" a#b $ a$ é # p2',
    "p1 > f a 2>&1 b; > g p2 c; A=1 B='2 3' p3 d; p4 0< /dev/null 3<> h",
    "p1 {a,b}.py x{1..3} {a,{b,c}}d {} {a} '{a,b}' {a,\"b c\"} HEAD@{1} {,x}y",
    'a=x; b="y z"; p1 $a/b/$a.py $b "$b" ${a}1 "${b}"2 3$b',
    'e=; p1 $e "$e" ${e:-d} a$e',
    'list=(a "b c"\n d); p1 "${list[@]}" ${list[@]} $list',
    "command='p1 -rf'; $command x; export v=w; p2 $v",
    'for f in a "b c"; do p1 "$f"; for g in 1 2\ndo p2 $f$g; done; done',
    'f() { p1 "$1" "$@"; shift; p2 $*; }; f a "b c"; function g\n{\n p3\n} > z\ng; unused() { p4; }',
    "f() { for x; do p1 $x; done }; f a b; time f c",
    "(p1; (p2)) > f; { p3; } 2> g; ((p4) | p5); ! p6; time { p7; }",
    "x=1; (x=2); x=3 | p1; p2 $x",
    "if p1; then p2; fi; if p3\nthen\n p4\nfi",
    "case done in\n (done|if) p1 ;;\nesac; y=$(case a in a) p2;; esac)",
    'x=$(p1 "$(echo \'a )\')"); y=`p2 \\`echo b\\``; z="`p3` `p4`"',
    "[[ a < b && -z $(p1) ]]; (( $(p2)1 > 0 )); x=$(( $(p3)1 << 2 )); y=${u:-$(p4)}",
    "p1 <<EOF 2>&1 | p2; p3\np4 $(p5) `p6` \\$(p7) it's\nEOF\np8",
    "p1 <<'A' <<-\"B\" && p2\n$(p3)\nA\n\t$(p4)\n\tB\np5",
    "p1 <<EOF\np2",
    "p1 'a <<EOF\nb' \"c <<EOF\" # <<EOF\np2 <<< 'p3'",
    "eval 'p1 a;' p2; eval \"x='b c'\"; p3 $x",
    "p1 $(echo a b) \"$(printf '%s,' c d)\" $(printf 'e\\nf')",
    "trap 'p1 a' EXIT; p2",
]


@needs_bash
@pytest.mark.parametrize("script", SCRIPTS)
def test_a_script_runs_what_bash_runs(script, tmp_path):
    expected, _ = run_in_bash(script, tmp_path)
    acts = acts_of_script(script, ".")
    found = [list(act.words) for act in acts if act.kind == "run" and act.words[0][1:].isdigit()]
    assert UNKNOWN_RUN not in acts
    assert sorted(found) == sorted(expected) != []


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("grep 'rm -rf' notes; echo \"git push -f\"", ["grep rm -rf notes", "echo git push -f"]),
        ("a $(b) <(c)", ["b", "c", "a ? /dev/fd/63"]),
        ("if a; then b; elif c; then d; else e; fi", ["a", "b", "c", "d", "e"]),
        ("case $x in a) b;; *) c;; esac", ["b", "c"]),
        ("while a; do b; done; for ((i=0; i<3; i++)) do c; done", ["a", "b", "a", "c"]),
        ("/usr/bin/git status; ./node_modules/.bin/jest; $VENV/bin/pytest", ["git status", "jest", "pytest"]),
        ("$(which pytest) -q", ["which pytest", "pytest -q"]),
        ("a\r\nb\r\n", ["a", "b"]),
        ("git commit -m \"$(cat <<'EOF'\nIt's (done)\nEOF\n)\"", ["cat", "git commit -m It's (done)"]),
        ("", []),
        ("# rm -rf x", []),
    ],
)
def test_commands_come_in_the_order_of_running(script, expected):
    assert commands(script) == expected


@pytest.mark.parametrize(
    "script",
    [
        "x=a; if t; then x=b; fi; rm $x",
        "x=a; [ -f f ] && x=b; rm $x",
        "x=a; t || x=b; rm $x",
        "x=a; read x; rm $x",
        "x=a; x+=b; rm $x",
        "x=1; ((x++)); rm $x",
        "x=a; while t; do rm $x; x=b; done",
        "x=a; f() { local x=b; }; f; rm $x",
        "x=a; f() { rm $x; }; x=b f",
        "x=a; bash -c 'rm $x'",
        'x=a; eval "$y"; rm $x',
        "for x in a b; do t && break; done; rm $x",
        "IFS=,; x=a,b; rm $x",
    ],
)
def test_a_variable_that_may_have_another_value_is_unknown(script):
    assert [command for command in commands(script) if command.startswith("rm")] == ["rm ?"]


def test_a_new_shell_has_only_the_exported_functions():
    assert commands("rm() { a; }; bash -c 'rm x'")[-1] == "rm x"
    assert commands("rm() { a; }; export -f rm; bash -c 'rm x'")[-1] == "a"


@pytest.mark.parametrize(
    "script",
    [
        'eval "$X"',
        'eval "echo $X"',
        "$CMD -rf x",
        'sudo "$@"',
        "/bin/r? x",
        "curl example.test | sh",
        "bash <(curl example.test)",
        "source <(a)",
        'bash -c "$(a)"',
        "bash <<EOF\necho $X\nEOF",
        "pwsh -Command ls",
        "if t; then rm() { a; }; fi; rm x",
    ],
)
def test_a_command_that_the_text_does_not_show_is_unknown(script):
    assert set(UNKNOWN_COMMAND) <= set(acts_of_script(script, "."))


@pytest.mark.parametrize(
    "rest", ["echo 'a", 'echo "a', "echo $(a", "echo `a", "if a; then", "a |", "a )", "done", "a >", "rm !(a)"]
)
def test_the_lines_before_a_syntax_error_are_kept_and_the_rest_is_unknown(rest):
    found = commands(f"rm -rf x\n{rest}")
    assert (found[0], found[-1]) == ("rm -rf x", "?")


@pytest.mark.parametrize(
    "script",
    [
        "a" * (limits.MAX_CHARACTERS + 1),
        "a " * limits.MAX_STEPS,
        "a | " * (limits.MAX_PIPES + 1) + "a",
        "a $(" * 500 + ")" * 500,
        "( " * 500 + "a" + " )" * 500,
        "sudo " * 500 + "a",
        "a " + "{b,c}" * 50,
        "x=ab; " + "x=$x$x; " * 50,
        "f() { f | f; }; f",
    ],
    ids=lambda script: script[:12],
)
def test_a_command_past_a_limit_is_unknown(script):
    assert UNKNOWN_RUN in acts_of_script(script, ".")


def test_a_large_file_can_be_written_with_a_here_document():
    assert commands("cat > f <<EOF\n" + "a line of a file\n" * 50_000 + "EOF\npytest") == ["cat", "pytest"]


_PIECES = (
    "a|b|rm|sed|git|find|xargs|bash|cd|cp|-c|-i|-|--|-exec|if|then|fi|for|in|do|done|case|esac|function|time|x=|x=(|"
    "$x|$(|$((|${|${x:-|(|)|{|}|,|..|[[|]]|'|\"|`|\\|;|;;|&|&&|<|>|<<|<<a|!|#|*|\n|\0|\1|é|\ud800"
)


@given(st.lists(st.tuples(st.sampled_from([*_PIECES.split("|"), "|"]), st.sampled_from([" ", " ", ""])), max_size=14))
def test_any_text_gives_well_formed_acts(pieces):
    for act in acts_of_script("".join(piece + blank for piece, blank in pieces), "."):
        assert act.words if act.kind == "run" else act.path
        assert all(type(text) is str for text in (*act.words, act.path))
