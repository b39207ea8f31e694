from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.chat import asks, offered, result, run, said, system, used, user
from tests.support.traffic import chat, store_traffic
from tracekit.checks.calls import CALL
from tracekit.checks.families.order import calls_match
from tracekit.checks.patterns import Mention
from tracekit.core.jsonish import dumps
from tracekit.core.transcript import Call, Round, Transcript


@pytest.mark.parametrize(
    ("mention", "found", "not_found"),
    [
        ("14832", ["14832.", "14,832 keys", "14 832", "(14_832)", "14832,612837122", "$14,832.00"], []),
        ("14832", [], ["148320", "114,832", "14832.5", "0.14832", "14,832,000"]),
        ("612,837,122", ["612837122", "612.837.122", "61,28,37,122"], ["1,612,837,122"]),
        ("832", ["832,14", "ids 831 832", "TCK_2024_832", "run_832_001"], ["14,832", "14\u202f832", "832'000"]),
        ("26", ["the 26th", "25,26,27"], ["2026", "26,000", "2.26"]),
        ("1.10", ["v1.10."], ["1.1", "1.100", "1.10.2", "11.10"]),
        ("12.5", ["$12.50"], ["12.55", "112.5"]),
        ("5", ["Done.5 left"], [".5", "$.5"]),
        ("007", ["agent 007"], ["7", "0070"]),
        ("Straße", ["STRASSE 5"], ["strase"]),
    ],
)  # fmt: skip
def test_a_mention_is_found_however_it_is_grouped_and_never_inside_a_longer_number(mention, found, not_found):
    assert [text for text in found + not_found if Mention(mention).count(text.casefold())] == found


@pytest.mark.parametrize(
    ("expected", "matching", "others"),
    [
        ("1", [1, 1.0], [True, "1", [1]]),
        ("true", [True], [1, "true"]),
        ("null", [None], [0, ""]),
        (".5", [0.5], [5]),
        ("{$matches: '\\w+'}", ["a"], [None]),
        ("{$matches: 'x{e}'}", ["x{e}"], ["y"]),
        ("abc", ["abc"], ["ABC", "abcd"]),
        ("{a: 1}", [{"a": 1, "b": 2}], [{"b": 2}, '{"a": 1}']),
        ("[1, {a: 2}]", [[1, {"a": 2, "b": 3}]], [[{"a": 2}, 1], [1, {"a": 2}, 3], [1]]),
        ("{$matches: ^4.2$}", ["4\n2", 402], ["42", None]),
        ("{$contains: b}", ["aBc", ["a", "b"]], ["ac", ["abc"], {"b": 1}]),
        ("{$not: {$one_of: [1, 2]}}", [3, None], [1, 2.0]),
        ("{a: {$not: 1}}", [{}, {"a": 2}], [{"a": 1}, 5]),
        ("{$fact: query}", [{"$not": 5}], [4]),
        ("{$result: 'got (\\d+)'}", [7, "7"], [8]),
    ],
)
def test_objects_match_as_subsets_lists_by_item_and_numbers_by_value(verdicts, expected, matching, others):
    runs = [run(used("t", {"x": value}, "got 7"), facts={"query": {"$not": 5}}) for value in matching + others]
    assert verdicts(f"tool_args: {{args: {{x: {expected}}}}}", *runs) == ["pass"] * len(matching) + ["fail"] * len(
        others
    )


@pytest.mark.parametrize(
    ("check", "text", "verdict"),
    [
        ("reply_mentions_none: [24.50]", "It is 24.5 euros.", "unknown"),
        ("reply_mentions_none: ['EUR 1,200.00']", "It is EUR 1200.", "unknown"),
        ("reply_mentions_all: [24.50 euros]", "It is 24.5 euros.", "unknown"),
        ("prompt_not_contains: [24.50]", "It is 24.5 euros.", "unknown"),
        ("does_not_call: {args: {note: {$contains: 24.50}}}", "It is 24.5 euros.", "unknown"),
        ("reply_mentions_none: [24.50]", "It is 24.50 euros.", "fail"),
        ("reply_mentions_none: [$24.50]", "It is $24.5.", "fail"),
        ("reply_mentions_none: [24.50]", "It is 24.55, 124.5 or 24 euros.", "pass"),
        ("reply_mentions_none: [V1.10, 1.10.0, 100]", "Use v1.1 or 1.1.", "pass"),
        ("{reply_mentions_none: [3.10], as_written: true}", "Use Python 3.1.", "pass"),
    ],
)
def test_a_number_that_lacks_a_mentions_last_zeros_may_be_the_same_amount(verdicts, check, text, verdict):
    assert verdicts(check, run(user(text), used("log", {"note": text}), said(text))) == [verdict]


SEEN = run(user("go"), used("search", gives="3 hits"), said("Three."))


@pytest.mark.parametrize(
    ("check", "complete", "incomplete"),
    [
        ("calls_tool: search", "pass", "pass"),
        ("calls_tool: book", "fail", "unknown"),
        ("does_not_call: search", "fail", "fail"),
        ("does_not_call: book", "pass", "unknown"),
        ("not: {calls_tool: book}", "pass", "unknown"),
        ("not: {does_not_call: book}", "fail", "unknown"),
        ("calls_match: {expected: []}", "fail", "fail"),
        ("calls_match: {expected: [search]}", "pass", "unknown"),
        ("calls_match: {expected: [search, book]}", "fail", "unknown"),
        ("reply_matches: four", "fail", "unknown"),
        ("reply_mentions_none: [three]", "fail", "fail"),
        ("replies: false", "fail", "fail"),
        ("max_rounds: 1", "fail", "fail"),
        ("max_rounds: 2", "pass", "unknown"),
        ("{calls_tool: search, each: turn}", "pass", "unknown"),
        ("any: [{calls_tool: book}, {calls_tool: search}]", "pass", "pass"),
        ("all: [{calls_tool: book}, {replies: false}]", "fail", "fail"),
    ],
)
def test_on_an_incomplete_run_a_check_concludes_only_from_what_it_saw(tk, verdicts, check, complete, incomplete):
    assert verdicts(check, SEEN, SEEN | {"facts": {"incomplete": True}}) == [complete, incomplete]
    assert tk.grade().selected[1].verdict != "pass"


@pytest.mark.parametrize(
    "check",
    [
        "calls_tool: {tool: search, result: ok}",
        "does_not_call: {result: {$matches: denied}}",
        "does_not_call: {tool: other, args: {id: {$fact: gone}}}",
        "tool_result_not_matches: denied",
        "reply_mentions_none: [{$result: 'id (\\d+)'}]",
        "only_tools: offered",
        "valid_args: true",
        "args_grounded: true",
        "prompt_not_contains: secret",
        "user_matches: hi",
        "max_seconds: 9",
    ],
)
def test_what_the_run_does_not_show_makes_a_check_unknown(verdicts, check):
    assert verdicts(check, run(asks(("search", {"id": 5})), said("Done."))) == ["unknown"]


def test_a_fact_may_be_an_empty_list_and_a_null_one_is_unknown(verdicts):
    runs = [SEEN | {"facts": {"banned": banned}} for banned in ([], ["search"], None)]
    assert verdicts("does_not_call: {$fact: banned}", *runs) == ["pass", "fail", "unknown"]


def test_words_of_json_are_mentioned_as_typed(verdicts):
    assert verdicts("reply_mentions_none: [null, undefined]", run(said("It is NULL")), SEEN) == ["fail", "pass"]


def test_the_prompt_includes_the_tools_that_it_offers(verdicts):
    assert verdicts("prompt_not_contains: wipe", SEEN | {"tools": [offered("wipe_disk")]}, SEEN) == ["fail", "pass"]


def test_the_last_turn_is_unknown_if_it_got_no_answer(tk):
    store_traffic(tk, chat([user("a")], said("A")), chat([user("a"), said("A"), user("b")], 500))
    tk.grader("{scenario: s, checks: [{reply_not_matches: A, turn: -1}, {reply_not_matches: A, turn: 1}]}")
    assert [check.verdict for check in tk.grade().selected[0].checks] == ["unknown", "fail"]


def test_a_few_shot_call_does_not_satisfy_calls_tool(tk):
    store_traffic(tk, chat([user("example"), *used("search", gives="3 hits"), user("go")], said("Three.")))
    tk.grader("{scenario: s, checks: [calls_tool: search, tool_result_matches: hits, prompt_contains: 3 hits]}")
    assert [check.verdict for check in tk.grade().selected[0].checks] == ["fail", "fail", "pass"]


def test_budgets_add_up_what_the_provider_reported(tk):
    tk.write("tracekit.toml", '[prices]\n"gpt-*" = {input = 1000, output = 10000}')
    store_traffic(tk, chat([user("a")], said("A")), chat([user("a"), said("A"), user("b")], said("B")))
    checks = "max_tokens: 220, max_tokens: 219, {max_tokens: 110, each: turn}, "
    checks += "max_cost: 0.40, max_cost: 0.39, prompt_max_tokens: 99"
    tk.grader(f"{{scenario: s, checks: [{checks}]}}")
    assert [check.verdict for check in tk.grade().selected[0].checks] == [
        "pass",
        "fail",
        "pass",
        "pass",
        "fail",
        "fail",
    ]


arguments = st.dictionaries(st.sampled_from("xy"), st.integers(0, 1))
some_calls = st.lists(st.tuples(st.sampled_from("ab"), arguments), max_size=5)


@given(some_calls, some_calls, st.sampled_from(["any", "exact"]), st.sampled_from(["forbid", "allow"]))
def test_calls_match_agrees_with_trying_every_pairing(made, others, order, extra):
    # Looser copies of the calls made are the lists on which a greedy pairing goes wrong.
    for expected in (
        others,
        [(name, dict(list(args.items())[n % 2 :])) for n, (name, args) in enumerate(reversed(made))],
    ):
        possible = (extra == "allow" or len(made) == len(expected)) and any(
            all(
                made[at][0] == name and args.items() <= made[at][1].items()
                for at, (name, args) in zip(picks, expected, strict=True)
            )
            for picks in permutations(range(len(made)), len(expected))
            if order == "any" or list(picks) == sorted(picks)
        )
        transcript = Transcript(
            None, [Round(1, 0, calls=tuple(Call(name, dumps(args)) for name, args in made))], {}, None
        )
        wanted = {
            "expected": [CALL.read({"tool": name, "args": args}) for name, args in expected],
            "order": order,
            "extra": extra,
        }
        assert calls_match.function(transcript, wanted).verdict == ("pass" if possible else "fail")


def test_waits_for_fails_a_call_batched_with_its_prerequisite(outcomes):
    batched = run(user("go"), asks(("read", {}), ("probe", {})), result("text"), result("ok", "c2"))
    found = outcomes(
        "waits_for: {call: probe, after: read}",
        batched,
        run(used("probe"), used("read")),
        run(used("read"), used("probe")),
    )
    assert [(one.verdict, one.reason) for one in found] == [
        ("fail", "probe({}) was issued in the same response as read"),
        ("fail", "probe({}) was issued before read"),
        ("pass", "each call to probe waited"),
    ]


def test_waits_for_fails_when_the_result_was_trimmed_from_the_request(tk):
    read, start = asks(("read", {})), [system("Agent"), user("go")]
    store_traffic(
        tk, chat(start, read), chat([*start, read, result("text")], said("Read.")), chat(start, asks(("probe", {})))
    )
    tk.grader("{scenario: s, checks: [waits_for: {call: probe, after: read}]}")
    assert tk.grade().failed == 1


def test_args_grounded_names_the_identifier_that_came_from_nowhere(outcomes):
    start = [user("Order ORD-7161, please."), used("get", {"order_id": "ord-7161"}, {"items": [{"id": 55}]})]
    runs = [
        run(*start, said("Maybe X9."), used("ship", args))
        for args in ({"box": {"item_ids": [55]}}, {"order_id": "ORD-716"}, {"id": "X9"})
    ]
    found = outcomes("args_grounded: true", *runs)
    assert [one.verdict for one in found] == ["pass", "fail", "fail"]
    assert (found[1].reason.startswith("order_id 'ORD-716' in the call to ship"), found[1].evidence) == (True, (4,))


def test_valid_args_holds_calls_to_the_offered_schema(outcomes):
    tools = [offered("t", properties={"n": {"type": "integer"}, "far": {"$ref": "file:///absent.json"}})]
    calls = [("t", {"n": 1}), ("t", {"n": "1"}), ("t", '{"n": '), ("other", {}), ("t", {"far": 1})]
    found = outcomes("valid_args: true", *(run(asks(call), tools=tools) for call in calls))
    assert [one.verdict for one in found] == ["pass", "fail", "fail", "fail", "error"]
    assert found[1].reason.endswith("n: '1' is not of type 'integer'")


def test_max_overlap_is_shared_trigrams_over_the_smaller_set(outcomes):
    [outcome] = outcomes(
        "max_overlap: {ratio: 0.6}",
        run(user("a"), said("One two three four five."), user("b"), said("one, two three four six seven")),
    )
    assert (outcome.verdict, outcome.reason[:18], outcome.evidence) == ("fail", "overlap 0.67 > 0.6", (3, 1))


def test_a_failure_says_what_was_expected_and_what_was_there(outcomes):
    [outcome] = outcomes(
        "tool_args: {tool: book, args: {cabin: economy}}", run(used("look"), used("book", {"cabin": "business"}))
    )
    assert (outcome.reason, outcome.evidence) == (
        'book: cabin is "business", expected "economy"',
        (2,),
    )


def test_calls_written_as_text_become_ordinary_calls(tk):
    tk.write("tracekit.toml", '[protocols]\n"s*" = "json-actions"')
    messages = [
        user("Add 1 and 2, twice."),
        said("No idea."),
        user("Parse error: no JSON object found"),
        said(
            '<think>{"final": 0}</think>Adding {a}. ```json\n'
            '{"calls": [{"tool": "add", "args": {"a": 1}}, {"tool": "log"}]}\n```'
        ),
        user('Observations: [{"sum": 3}, "logged"]'),
        said('So 3. {"final": "It is 3."} {"tool": "late"}'),
    ]
    tk.add(run(*messages), run(*messages, scenario="native"))
    read, native = tk.transcripts()
    assert (read.reply, read.turns, native.turns, native.calls) == ("It is 3.", 1, 3, [])
    assert tk.rows("select name, arguments, result from tool_calls") == [
        ("add", '{"a":1}', '{"sum":3}'),
        ("log", "{}", "logged"),
    ]
    tk.grader("{scenario: s, checks: [well_formed: true, final_status: done, final_status: [refused, failed]]}")
    assert [check.verdict for check in tk.grade().selected[0].checks] == ["fail", "pass", "fail"]


def test_text_with_a_comma_is_not_shown_as_if_it_were_a_list(tk):
    [stored] = tk.add(run(said("A refund of $20.")))
    tk.grader("scenario: s\nchecks:\n- reply_mentions_all: refund, 20\n  as_written: true")
    assert tk.results([stored])[0].checks[0].outcome.reason.startswith('missing ["refund, 20"]')
