import pytest

from tracekit.providers.code_mode import nested_calls


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ('text(await tools.mcp__git__drop({repo: "prod"}))', [("mcp__git__drop", {"repo": "prod"})]),
        (
            "await tools['a']({'n': -1.5, list: [1, true, null,], }); tools.b()",
            [("a", {"n": -1.5, "list": [1, True, None]}), ("b", {})],
        ),
        ('const patch = "a\\nb";\nawait tools.apply_patch(patch);', [("apply_patch", {"input": "a\nb"})]),
        ("const cmd = String.raw`ls \\n`; tools.run({cmd})", [("run", {"cmd": "ls \\n"})]),
        ("text(`got ${await tools.a({x: `y`})} tools.b()`)", [("a", {"x": "y"})]),
        ('// tools.a()\n/* tools.b() */ text("tools.c()".replace(/"/g, 4 / 2)); x = {tools: r.tools}', []),
    ],
)
def test_literal_calls_are_read(script, expected):
    calls, gaps = nested_calls("exec", script)
    assert [(call.name, call.args) for call in calls] == expected
    assert all(call.nested and not call.partial for call in calls)
    assert gaps == ()


@pytest.mark.parametrize(
    ("argument", "known"),
    [
        ("{cmd: `rm ${x}`, cwd: '/'}", {"cwd": "/"}),
        ("options", {}),
        ("{a: 1, ...rest, b: 2}", {"b": 2}),
        ("'a' + b", {}),
    ],
)
def test_computed_arguments_are_partial(argument, known):
    [call], _ = nested_calls("exec", f"await tools.run({argument})")
    assert (call.args, call.partial) == (known, True)


@pytest.mark.parametrize(
    "script",
    ["tools[name]({})", "const {a} = tools; a()", "xs.map(tools.a)", "eval(code)", "globalThis.tools.a()", "tools.a('"],
)
def test_calls_that_may_be_hidden_are_a_gap(script):
    _, [gap] = nested_calls("exec", script)
    assert gap.hides == ("calls",)


def test_the_older_repl_names_its_tool_in_an_argument():
    [call], gaps = nested_calls("js_repl", 'await codex.tool("shell", {command: ["ls"]})')
    assert (call.name, call.args, gaps) == ("shell", {"command": ["ls"]}, ())


def test_other_tools_have_no_nested_calls():
    assert nested_calls("apply_patch", "tools.a()") == ((), ())
