"""Text protocols by name, and those that a package adds through an entry point."""

import textwrap

import pytest

from tests.support.chat import run, said, user

PACKAGE = """
def read_action(text):
    word, _, rest = text.partition(" ")
    if word == "LOOK":
        return {"text": "", "calls": [{"name": "look", "arguments": {"at": rest}}]}
    if word == "RUN":
        return {"text": "", "calls": [{"name": "run", "arguments": rest}, {"name": "wait"}]}
    if word == "SAY":
        return {"text": rest, "status": "done"}
    return {"text": text, "malformed": "no keyword"}

def read_results(text):
    return text.splitlines()[1:] if text.startswith("RESULTS") else None
"""
LOOKS = [user("go"), said("LOOK sky"), user("RESULTS\nblue"), said("SAY It is blue.")]


@pytest.fixture
def install(tk, monkeypatch):
    """Install a package whose module is the protocol `keywords`, with more source after `PACKAGE`."""

    def install(more_source=""):
        tk.write("site/keywords.py", PACKAGE + textwrap.dedent(more_source))
        tk.write("site/keywords-1.dist-info/METADATA", "Name: keywords\nVersion: 1")
        tk.write("site/keywords-1.dist-info/entry_points.txt", "[tracekit.protocols]\nkeywords = keywords")
        monkeypatch.setenv("PYTHONPATH", str(tk.path / "site"), prepend=":")
        tk.write("tracekit.toml", '[protocols]\n"s" = "keywords"')

    return install


def test_a_package_adds_a_protocol_through_an_entry_point(tk, install):
    tk.add(run(LOOKS), run(user("go"), said('RUN {"n": 1}'), user("RESULTS\na\nb"), said("Hm."), user("more")))
    install()
    tk.grader("scenario: s\nchecks:\n- final_status: done\n- well_formed: true")
    assert [graded["verdict"] for graded in tk.json("grade", status=1)["runs"]] == ["pass", "fail"]
    rows = tk("sql", "select name, arguments, result from tool_calls order by name", "--format", "csv").stdout
    assert rows.splitlines()[1:] == ['look,"{""at"":""sky""}",blue', 'run,"{""n"": 1}",a', "wait,{},b"]


@pytest.mark.parametrize(
    ("function", "body", "problem"),
    [
        ("read_action", "raise KeyError('x')", "raised KeyError: 'x'"),
        ("read_action", "raise SystemExit(0)", "raised SystemExit"),
        ("read_action", "return None", "returned an invalid value"),
        ("read_action", "return {'text': '', 'call': []}", "unknown field `call`"),
        ("read_action", "return {'text': '', 'calls': [{'name': 1}]}", "$.calls[0].name"),
        ("read_action", "return {'text': '', 'calls': [{'name': 'a', 'arguments': {'b': object()}}]}", "invalid value"),
        ("read_results", "raise ValueError('\\ud800')", "raised ValueError"),
        ("read_results", "return [1]", "returned an invalid value"),
    ],
)
def test_a_packaged_protocol_that_misbehaves_leaves_only_that_run_incomplete(tk, install, function, body, problem):
    tk.add(run(LOOKS), run(user("go"), said("LOOK sea"), user("RESULTS\nsea"), said("SAY It is blue.")))
    install(f"""
        def {function}(text, sound={function}):
            if "sea" in text:
                {body}
            return sound(text)
    """)
    tk.grader("scenario: s\nchecks:\n- reply_matches: blue")
    sound, broken = tk.json("grade", status=3)["runs"]
    assert (sound["verdict"], broken["verdict"]) == ("pass", "unknown")
    assert broken["incomplete"].startswith(f"the protocol 'keywords' failed: {function}")
    assert problem in broken["incomplete"]


@pytest.mark.parametrize(
    ("source", "problem"),
    [("import absent_package", "No module named 'absent_package'"), ("del read_results", "no function read_results")],
)
def test_a_packaged_protocol_that_does_not_load_is_an_error(tk, install, source, problem):
    tk.add(run(LOOKS))
    install(source)
    error = tk("sql", "from runs", status=2).stderr
    assert "the protocol 'keywords' doesn't load from keywords" in error
    assert problem in error


def test_an_unknown_protocol_is_an_error_that_suggests_the_nearest(tk):
    tk.add(run(LOOKS))
    tk.write("tracekit.toml", '[protocols]\n"*" = "json-action"')
    assert (
        "tracekit.toml: unknown protocol 'json-action'; did you mean 'json-actions'?"
        in tk("sql", "from runs", status=2).stderr
    )


def test_the_first_glob_that_matches_wins_and_native_is_no_protocol(tk):
    tk.write("tracekit.toml", '[protocols]\n"plain" = "native"\n"*" = "json-actions"')
    tk.add(*(run(user("go"), said('{"final": "Hi"}'), scenario=name) for name in ("plain", "text")))
    assert {read.run.scenario: read.reply for read in tk.transcripts()} == {"plain": '{"final": "Hi"}', "text": "Hi"}
