"""The JSON from which the HTML report's script draws the runs.

Its size is limited, for the sake of browsers and CI artifacts. It has four keys. `texts` is the table of texts.
`scenarios` holds each scenario with a row for each of its runs, and `older` the rows of the examples that are in none
of those. `subsets` holds the title of each subset of the runs that the page links to; a row lists those that it is in.
"""

from collections.abc import Callable
from typing import NamedTuple

from tracekit.core import jsonish
from tracekit.core.jsonish import Json
from tracekit.core.prompts import Repeat, find_repeats
from tracekit.core.scores import labelled_score
from tracekit.core.text import duration, plural
from tracekit.core.transcript import Detail, Message, Step
from tracekit.grading.grading import Grading
from tracekit.grading.results import RunResult
from tracekit.grading.scores import uses_scores
from tracekit.reports.formats.html.messages import pack_message, without_empty
from tracekit.reports.formats.html.subsets import Subset
from tracekit.reports.formats.html.texts import Texts, script_json
from tracekit.reports.report.figures import Report, Scenario
from tracekit.reports.report.wording import posts, worst_first
from tracekit.reports.wording import fraction, interval, labelled_mean, undecided
from tracekit.transcripts import captions
from tracekit.transcripts.display.bodies import Body
from tracekit.transcripts.display.messages import describe_text
from tracekit.transcripts.outline import Outline
from tracekit.workspaces.captions import Passage, passages

MAX_BYTES = 18_000_000  # which leaves room under 20 MB for the page around it
MAX_RUNS_WITH_PASSING = 2_000  # a report of more runs has no transcripts of passing ones
# One huge run shouldn't cost the rest their place, but after this many that don't fit, the file is taken to be full.
_MAX_MISSES = 20


class PageData(NamedTuple):
    """The JSON for the page's script, and a note of what didn't fit in it."""

    json: bytes
    without_transcript: str  # such as "10 passing runs and 6 other runs", or "" if every run has its transcript


def make_page_data(report: Report, examples: list[RunResult], subsets: list[Subset]) -> PageData:
    """Give every run a row, and then add checks and transcripts to the rows for as long as there is room.

    The examples come first, then the runs that didn't pass, and then those that did.
    """
    results = report.grading.graded
    passing = [result for result in results if result.verdict == "pass"]
    not_passing = [result for result in results if result.verdict != "pass"]
    report.grading.word_reasons(not_passing)

    rows = _Rows(report.grading)
    gates = _gates_by_scenario(report.grading, rows.texts)
    scenarios = [_scenario(scenario, gates.get(scenario.name, []), rows) for scenario in worst_first(report.scenarios)]
    # With --by recording, an example may be older than the runs that are listed.
    older = [rows.add(example) for example in examples if example.run.id not in rows.by_id]
    for subset in subsets:
        for run_id in subset.run_ids:
            rows.by_id[run_id].setdefault("subsets", []).append(subset.number)
    titles = [rows.texts.number(subset.title) for subset in subsets]
    document = {"scenarios": scenarios, "older": older, "subsets": titles}

    room = MAX_BYTES - len(_encode_with_texts(document, rows.texts))
    room = rows.fill(examples, rows.checks_and_transcript, room)
    room = rows.fill(not_passing, rows.checks, room)
    room = rows.fill(not_passing, rows.transcript, room)
    if len(results) <= MAX_RUNS_WITH_PASSING:
        rows.fill(passing, rows.checks_and_transcript, room)

    counts = []
    for noun, group in (("passing run", passing), ("other run", not_passing)):
        lacking = sum("messages" not in rows.by_id[result.run.id] for result in group)
        if lacking:
            counts.append(plural(lacking, noun))
    return PageData(json=_encode_with_texts(document, rows.texts), without_transcript=" and ".join(counts))


class _Rows:
    """The runs' rows, with the texts that they refer to. A row starts small, and `fill` adds to it."""

    def __init__(self, grading: Grading) -> None:
        self.texts = Texts()
        self.by_id: dict[str, Json] = {}
        self._catalog = grading.catalog
        self._tags = grading.tags

    def add(self, result: RunResult) -> Json:
        """Give a run a row, and return it."""
        run = result.run
        about = (run.scenario, result.failure_mode, duration(run.seconds), run.model, run.recording, run.incomplete)
        row: Json = {
            "id": run.id,
            "trial": run.trial,
            "verdict": result.verdict,
            "about": [self.texts.number(text) for text in about],
        }
        if result.uses_scores:
            row["score"] = self.texts.number(labelled_score(result.score))
        if run.gaps:
            row["gap_count"] = run.gaps
        if run.first_prompt:
            row["name"] = self.texts.number(run.name)
        for tag, note in self._tags.get(run.id, {}).items():
            row.setdefault("tags", []).append((self.texts.number(tag), self.texts.number(note)))
        return self.by_id.setdefault(run.id, row)

    def fill(self, results: list[RunResult], fields_of: Callable[[RunResult], Json], room: int) -> int:
        """Add fields to the rows of these runs wherever they fit in `room` bytes. Returns the room that is left."""
        misses = 0
        for result in results:
            row = self.by_id[result.run.id]
            texts_before = len(self.texts.encoded)
            new_fields = {key: value for key, value in fields_of(result).items() if key not in row}
            size = len(script_json(new_fields)) + self.texts.bytes_after(texts_before)
            if size <= room:
                room -= size
                row.update(new_fields)
                continue
            self.texts.truncate(texts_before)
            misses += 1
            if misses == _MAX_MISSES:
                break
        return room

    def checks_and_transcript(self, result: RunResult) -> Json:
        return self.checks(result) | self.transcript(result)

    def checks(self, result: RunResult) -> Json:
        """Return the field for a run's checks: the ones that don't pass, or all of them if all do."""
        number = self.texts.number
        checks = result.checks
        shown = [check for check in checks if check.verdict != "pass"] or checks
        return {"checks": [(check.verdict, number(check.name), number(check.outcome.reason)) for check in shown]}

    def transcript(self, result: RunResult) -> Json:
        """Return the fields for a run's transcript."""
        number = self.texts.number
        transcript = self._catalog.transcript(result.run)
        detail = transcript.detail
        posted = posts(transcript.facts)
        facts = dict(transcript.facts)
        if posted:  # they are shown by themselves
            del facts["posts"]
        outline = Outline.of(transcript)
        reply = captions.unexpected_reply(transcript)
        reply_text = transcript.reply.strip()
        fields: Json = {
            "reply": number(reply_text),
            "reply_bodies": [self.texts.body(body) for body in describe_text(reply_text, Message("assistant"))],
            "posts": [(number(room), number(body)) for room, body in posted],
            "facts": [(number(key), number(jsonish.dumps(value))) for key, value in facts.items()],
            # Tools' results are entries too, since a request refers to its messages by position.
            "messages": [pack_message(entry, outline, self.texts) for entry in outline.entries],
            "unnested": [entry.position for entry in outline.unnested_entries],
            # The messages whose calls count. Those of seeded history, or of a conversation under [roles], don't.
            "calling": [model_round.message for model_round in transcript.rounds if model_round.calls],
            "requests": self._requests(detail),
        }
        conversations = outline.conversations if outline.names_speakers else []
        readings = transcript.caveats.readings
        workspace = passages(detail.workspace) if detail.workspace else []
        return fields | without_empty(
            reply_source=number(reply.source) if reply else 0,
            gaps=[number(gap) for gap in captions.describe_gaps(transcript.gaps)],
            workspace=[self.texts.body(_passage_body(passage)) for passage in workspace],
            doubt=number(f"{captions.DOUBT} {captions.HOW_TO_SETTLE}") if readings else 0,
            readings=[(number(reading.claim), number(reading.setting)) for reading in readings],
            conversations=[(number(each.title), number(each.description)) for each in conversations],
        )

    def _requests(self, detail: Detail) -> list[tuple[object, ...]]:
        steps = list(filter(_has_prompt, detail.model_calls))
        repeats = find_repeats(step.prompt for step in steps)
        return [self._request(step, repeat, detail) for step, repeat in zip(steps, repeats, strict=True)]

    def _request(self, step: Step, repeat: Repeat | None, detail: Detail) -> tuple[object, ...]:
        """Return a request's ranges of messages, its input tokens, and the tools that it offered.

        If it repeats some of an earlier request's ranges, those are left out, and the repeat comes last.
        """
        tokens = step.usage.input if step.usage else None
        tool_names = ", ".join(tool.name for tool in detail.tools(step))
        tools = self.texts.number(tool_names)
        if repeat is None:
            return tuple(step.prompt), tokens, tools
        return repeat.left_out_of(step.prompt), tokens, tools, tuple(repeat)


def _passage_body(passage: Passage) -> Body:
    return Body("diff" if passage.is_diff else "text", passage.text, label=passage.title)


def _has_prompt(step: Step) -> bool:
    return any(start < stop for start, stop in step.prompt)


def _gates_by_scenario(grading: Grading, texts: Texts) -> dict[str, list[tuple[str, int]]]:
    gates: dict[str, list[tuple[str, int]]] = {}
    for gate in grading.gates:
        description = texts.number(f"pass_if {gate.rule} in {gate.recording}: {gate.reason}")
        gates.setdefault(gate.scenario, []).append((gate.verdict, description))
    return gates


def _scenario(scenario: Scenario, gates: list[tuple[str, int]], rows: _Rows) -> Json:
    number = rows.texts.number
    grading = scenario.grading
    return {
        "name": number(scenario.name),
        "category": number(scenario.category),
        "why": number(scenario.why),
        "known_gap": number(scenario.known_gap),
        "rate": [number(fraction(grading)), number(interval(grading)), number(undecided(grading))],
        "score": number(labelled_mean(grading)) if uses_scores(grading) else 0,
        "flaky": int(scenario.flaky),
        "gates": gates,
        "runs": [rows.add(trial) for trial in scenario.trials],
    }


def _encode_with_texts(document: Json, texts: Texts) -> bytes:
    """Encode a document with the key `texts` put first. The texts are already encoded."""
    return b'{"texts":[' + b",".join(texts.encoded) + b"]," + script_json(document).removeprefix(b"{")
