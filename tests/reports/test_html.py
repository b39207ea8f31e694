"""Tests of the HTML report, in a real browser."""

import json
import re

import pytest

from tests.reports.browser import CHROMIUM, chromium
from tests.reports.samples import GRADER, HOSTILE, add_hostile_runs, trials
from tests.support import chat
from tests.support.long_runs import long_run
from tests.support.traffic import store_traffic
from tracekit.core.text import printable
from tracekit.reports import formats
from tracekit.reports.compare.figures import make_comparison
from tracekit.reports.formats.html import data as html_data
from tracekit.reports.formats.html.markup import mark_up
from tracekit.reports.report.figures import make_report
from tracekit.transcripts.display.bodies import Body

OPEN_EVERYTHING = """(async () => {
  for (let closed; (closed = document.querySelectorAll("details:not([open])")).length; ) {
    closed.forEach(node => node.open = true);
    await new Promise(done => setTimeout(done, 30));
  }
})()"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not CHROMIUM:
        pytest.skip("Chromium is not on PATH")
    with chromium(tmp_path_factory.mktemp("profile")) as started:
        yield started


def page(tk, **options):
    path = tk.path / "report.html"
    with open(path, "wb") as file:
        formats.writer("report", "html")(make_report(tk.project, **options), file)
    return path


def search(browser, words):
    browser("document.getElementById('search').select()")
    browser.send("Input.insertText", text=words)


@pytest.mark.parametrize("by", ["model", "recording", "fact:kind"])
def test_hostile_text_is_shown_and_never_obeyed(tk, browser, by):
    add_hostile_runs(tk)
    path = page(tk, by=by)
    browser.open(path, width=360)
    browser(OPEN_EVERYTHING)
    assert browser("[window.owned, document.scripts.length, document.images.length]") == [None, 2, 0]
    assert browser("[...document.links].every(link => /^#(run|runs|model)[-0-9a-f]*$/.test(link.getAttribute('href')))")
    assert [event["request"]["url"] for event in browser.seen("Network.requestWillBeSent")] == [path.as_uri()]
    assert browser.seen("Runtime.exceptionThrown") + browser.seen("Log.entryAdded") == []
    for selector in (".scenario > summary > b", ".scenario .tag", ".run .tag", ".said", ".said b", "pre", "pre b"):
        assert printable(HOSTILE) in browser.texts(selector), selector
    assert browser.texts("h1") == [printable(HOSTILE.replace("\n", " "))]
    assert browser("document.documentElement.scrollWidth <= innerWidth")


def test_the_switch_and_the_search_narrow_the_list(tk, browser):
    deep = chat.run(chat.user("Go"), chat.used("look", gives="a Needle"), chat.said("Done"), facts={"ok": True})
    tk.add(*trials("fine", "pp"), *trials("broken", "pf"), *trials("doubtful", "u"), deep)
    tk.grader(GRADER)
    browser.open(page(tk))
    names = ".scenario > summary > b"
    assert browser.texts(names) == ["doubtful", "broken", "fine", "s"]
    browser.click("#failures")
    assert (browser.texts(names), browser.texts("#count")) == (["doubtful", "broken"], ["2 scenarios, 2 runs"])
    browser.click("#failures")
    search(browser, "needle")
    assert browser.texts(names) == ["s"]


def test_requests_among_those_of_sub_agents_are_written_once_and_drawn_whole(tk, browser):
    [transcript] = store_traffic(tk, *long_run(12, shape="sub-agents").exchanges)
    tk.grader(GRADER)
    path = page(tk)
    browser.open(path)
    browser(OPEN_EVERYTHING)
    drawn = browser("""[...document.querySelectorAll("details")]
        .filter(node => /^Call \\d/.test(node.firstChild.textContent)).map(node => node.textContent)""")
    steps = transcript.detail.steps
    for step, text in zip(steps, drawn, strict=True):
        messages = transcript.request(step)
        assert f" · {len(messages)} messages" in text
        results = [transcript.messages[position] for position in messages if transcript.messages[position].call_id]
        assert re.findall(r"(line \d+ )\1+", text) == [re.match(r"line \d+ ", one.text)[0] for one in results]
    start, stop = steps[-1].prompt[5]
    assert path.read_text().count(f"[{start},{stop}]") <= 2


def test_a_link_opens_its_run_even_one_that_is_filtered_out_or_older(tk, browser):
    [older] = tk.add(*trials("s", "f", model="before"), name="older")
    runs = tk.add(*trials("s", "pf"), name="newer")
    tk.grader(GRADER)
    browser.open(page(tk, by="recording"), f"#run-{runs[0].id[:8]}")
    assert "Reply 1 in s." in browser.texts(f"#run-{runs[0].id}[open]")[0]
    for run in (runs[1], older):
        search(browser, "nothing has this")
        browser.click(f"#modes a[href='#run-{run.id}']")
        assert "the fact ok is" in browser.texts(f"#run-{run.id}.linked[open]")[0]


def test_a_cause_a_check_and_a_cell_of_the_grid_each_lead_to_their_runs(tk, browser):
    runs = tk.add(*trials("a", "pf", model="x"), *trials("b", "fu", model="x"), *trials("c", "p", model="y"))
    tk.grader(GRADER)
    browser.open(page(tk))

    def runs_behind(selector):
        search(browser, "nothing has this")
        browser.click(selector)
        browser(OPEN_EVERYTHING)
        listed = browser.texts(".run .id")
        return [position for position, run in enumerate(runs) if run.short_id in listed]

    assert runs_behind("#causes a") == [1, 2]
    assert browser.texts("#subset") == browser.texts("#causes a")
    assert runs_behind("#causes a") == [1, 2]
    assert runs_behind("#checks a.pass") == [0, 4]
    assert runs_behind("#checks a.unknown") == [3]
    assert browser.texts("#grid td") == ["?1/4", "1/1", "?0/2", "–", "1/2", "–", "–", "1/1"]
    assert runs_behind("#grid a.fail") == [2, 3]
    assert runs_behind("#grid .total a") == [0, 1, 2, 3]
    browser.click("#subset")
    assert browser.texts("#count") == ["3 scenarios, 5 runs"]


def test_calls_are_drawn_as_what_they_are_and_a_switch_gives_the_raw_text(tk, browser):
    output = "\n".join(["Exit code 1", *(f"test_{number} passed" for number in range(3000)), "1 failed"])
    reply = "It is **fixed**; see [calc](//a.test).\n\n3. third\n\n```python\nreturn 1\n```"
    [run] = tk.add(
        chat.run(
            chat.user("<system-reminder>Be brief.</system-reminder>Fix it"),
            chat.used("Edit", {"file_path": "calc.py", "old_string": "a - b", "new_string": "a + b"}),
            chat.used("Bash", {"command": "pytest"}, output),
            chat.said(reply),
        )
    )
    tk.grader(GRADER)
    tk("tag", "fixture-bug", run.id, "--note", "The clock is wrong.")
    browser.open(page(tk), f"#run-{run.id}")
    assert "#fixture-bug The clock is wrong." in browser.texts(".said")
    assert browser.texts(".call > summary") == ["edit calc.py +1 −1", "$ pytest ✗ 1"]
    assert browser.texts(".diff .red, .diff .green") == ["-a - b", "+a + b"]
    assert browser.texts(".markdown :is(strong, li[value='3'], .magenta, a)") == ["fixed", "third", "return"]
    folded = browser.texts(".call pre")[-1]
    assert folded.startswith("test_0 ") and folded.endswith("1 failed") and "test_20 " not in folded
    browser.click(".call pre button")
    assert "test_20 " in browser.texts(".call pre")[-1]

    browser(OPEN_EVERYTHING)
    assert browser.texts(".user > .prose") == ["Fix it"]
    assert browser.texts(".user summary")[0].startswith("system-reminder")
    browser.click("#raw")
    assert reply in browser.texts(".said") and browser.texts(".markdown, .call") == []


def test_long_json_is_indented_with_its_values_intact_and_an_image_is_one_line(tk, browser):
    words = 'a, "b": {c} ' * 10
    fields = {"id": 2**64 + 1, "none": [], "notes": [words]}
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 4000}}
    [run] = tk.add(chat.run(chat.user([image]), chat.used("book", fields, json.dumps(fields)), chat.said("Done")))
    tk.grader(GRADER)
    browser.open(page(tk), f"#run-{run.id}")
    browser(OPEN_EVERYTHING)
    assert set(browser.texts(".call pre")) == {json.dumps(fields, indent=2)}
    assert browser.texts(".user .tag") == ["image/png · 3.0 kB"] and browser("document.images.length") == 0


@pytest.mark.parametrize("text", ["> " * 30 + "deep", "*" * 2000 + "deep" + "*" * 2000, "|a|\n|-|\n|b|ragged|"])
def test_markdown_that_would_lose_a_word_is_left_as_it_was_written(text):
    assert mark_up(Body("markdown", text)) is None


def test_a_short_text_that_would_make_a_huge_table_is_left_as_it_was_written():
    head = "|a" * 250 + "|\n" + "|-" * 250 + "|\n"
    assert mark_up(Body("markdown", head + "|b\n" * 250)) is None
    assert mark_up(Body("markdown", head + "|b\n")) is not None


def test_a_name_with_underscores_is_no_emphasis():
    [paragraph] = mark_up(Body("markdown", "__init__ *it*"))
    *words, emphasis = paragraph[2:]
    assert ("".join(words), emphasis) == ("__init__ ", ["em", "", "it"])


def test_it_follows_the_readers_colour_scheme_and_has_charts(tk, browser):
    tk.add(*trials("s", "ff", model="before"), name="a")
    tk.add(*trials("s", "pf"), name="b")
    tk.grader(GRADER)
    path = page(tk)
    backgrounds = set()
    for scheme in ("light", "dark"):
        browser.open(path, scheme=scheme)
        backgrounds.add(browser("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2
    dots = browser("[...document.querySelectorAll('.plot')].map(plot => plot.querySelectorAll('circle').length)")
    assert dots == [4, 2]


def test_a_long_list_comes_in_pages_and_a_link_reaches_past_them(tk, browser):
    runs = tk.add(*[run for number in range(450) for run in trials(f"s{number}", "p")])
    tk.grader(GRADER)
    path = page(tk)
    browser.open(path)
    browser.click("#scenarios > button")
    assert len(browser.texts(".scenario")) == 400
    browser.open(path, f"#run-{runs[-1].id}")
    assert "Reply 1 in s449." in browser.texts(".linked")[0]


def test_passing_transcripts_go_first_when_there_is_no_room_and_the_page_says_so(tk, monkeypatch):
    def runs(word, ok):
        return [chat.run(chat.said(f"{word}-{n} " + "<" * 2000), facts={"ok": ok}) for n in range(10)]

    tk.add(*runs("passing", True), *runs("failing", False))
    tk.grader(GRADER)
    whole = page(tk).read_text()
    assert ("passing-9" in whole, 'id="left-out"' in whole) == (True, False)
    monkeypatch.setattr(html_data, "MAX_RUNS_WITH_PASSING", 19)
    assert "The transcripts of 10 passing runs are left out" in page(tk).read_text()
    monkeypatch.setattr(html_data, "MAX_BYTES", 55_000)
    cut = page(tk).read_text()
    assert "10 passing runs and 6 other runs are left out" in cut
    assert ("failing-0" in cut, "passing-0" in cut) == (True, False)
    assert len(html_data.make_page_data(make_report(tk.project), [], []).json) <= 55_000


def comparison_page(tk, *sides, **options):
    path = tk.path / "compare.html"
    with open(path, "wb") as file:
        formats.writer("compare", "html")(make_comparison(tk.project, *sides, **options), file)
    return path


def test_a_comparison_marks_where_two_replies_differ(tk, browser):
    for name, city in (("old", "Paris"), ("new", "Rome")):
        tk.add(chat.run(chat.user("Which city?"), chat.said(f"It is {city}, I think.")), name=name)
    tk.grader("{scenario: s, category: maps, checks: [reply_mentions_all: [Paris]]}")
    browser.open(comparison_page(tk, "old", "new", by="category"))
    assert browser.texts(".reply") == ["It is Paris, I think.", "It is Rome, I think."]
    assert browser.texts("mark") == ["Paris", "Rome"]
    assert "By category" in browser.texts("h2") and not browser.seen("Log.entryAdded")


def test_hostile_text_in_a_comparison_is_shown_and_never_obeyed(tk, browser):
    add_hostile_runs(tk)
    browser.open(comparison_page(tk, "first", "=<b>second<b>|@x", by="category"), width=360)
    assert printable(HOSTILE) in browser.texts(".reply")
    assert browser("document.querySelectorAll('script, img, a').length") == 0
    assert browser("document.documentElement.scrollWidth") <= 360
    assert len(browser.seen("Network.requestWillBeSent")) == 1
