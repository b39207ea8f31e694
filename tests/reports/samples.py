"""Runs for the tests of reports."""

from tests.support import chat

GRADER = "{scenario: '*', checks: [fact: {ok: true}]}"
HOSTILE = (
    "=1+1 </script><script>window.owned=1</script><img src=x onerror='window.owned=1'> <!-- ]]> \" &amp; "
    "[x](javascript:owned) ![y](//a.test/y) http://a.test www.a.test @team #12 | `c` **b** _i_ \\| "
    "\x00\x1b[2J\uffff\u202e"
    "\n\n# heading\n- item {{ 7*7 }}"
)


def trials(scenario, outcomes, **fields):
    """A run for each letter: p passes GRADER, f fails it, and u is unknown."""
    facts = fields.pop("facts", {})
    return [
        chat.run(
            chat.user("Go."),
            chat.said(f"Reply {trial} in {scenario}."),
            scenario=scenario,
            trial=trial,
            facts=facts | {"p": {"ok": True}, "f": {"ok": False}, "u": {}}[letter],
            **fields,
        )
        for trial, letter in enumerate(outcomes, 1)
    ]


def add_hostile_runs(tk):
    """Every field that a run or a grader can fill holds HOSTILE, and one run has flipped."""
    text = HOSTILE
    facts = {HOSTILE: HOSTILE, "kind": HOSTILE, "posts": [{"room": HOSTILE, "body": HOSTILE}]}
    messages = [chat.system(text), chat.user(text), chat.used(text, {text: text}, text), chat.said(text)]
    common = {"scenario": text, "model": text, "tools": [chat.offered(text)], "duration_s": 2}
    runs = [chat.run(*messages, **common, facts=facts | {"ok": ok}) for ok in (True, text)]
    runs.append(chat.run(*messages, **common, facts=facts | {"incomplete": text}))
    tk.add(*trials(text, "p", model=text), name="first")
    tk.add(*runs, name="=<b>second<b>|@x")
    quoted = '"' + text.encode("unicode_escape").decode().replace('"', '\\"') + '"'
    tk.grader("{scenario: '*', checks: [replies: true]}")
    tk.grade()
    tk.grader(f"""
        - scenario: '*'
          category: {{$fact: kind}}
          why: {quoted}
          pass_if: 1/2
          checks: [{{fact: {{ok: true}}, name: {quoted}, mode: {quoted}}}]
        - {{scenario: '*', known_gap: {quoted}, checks: [max_seconds: 60]}}
        - {{scenario: {quoted[:-1]}-typo", checks: [replies: true]}}
    """)
