"""The runs that the HTML report's script draws, within a size that a browser and a CI artifact can bear."""

from collections import Counter
from collections.abc import Callable

import msgspec

from tracekit.core import jsonish
from tracekit.core.jsonish import Json
from tracekit.core.text import duration, plural, printable
from tracekit.core.transcript import Message
from tracekit.grading.results import RunResult
from tracekit.reports.report import Report, Scenario
from tracekit.reports.wording import fraction, interval, posts, undecided, worst_first

MAX_BYTES = 18_000_000  # which leaves room under 20 MB for the page around it
MAX_RUNS_WITH_PASSING = 2_000
_MAX_TEXT = 20_000

_encode = msgspec.json.Encoder().encode


def _script_json(value: object) -> bytes:
    """With no "<", nothing in it can end its element."""
    return _encode(value).replace(b"<", b"\\u003c")


class _Texts:
    """Each text once, since runs repeat their prompts. Everything else refers to it by number."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {"": 0}
        self.encoded = [b'""']

    def __call__(self, text: str | None) -> int:
        if (number := self.numbers.get(text := text or "")) is None:
            rest = f"\n… {len(text) - _MAX_TEXT:,} more characters; `tracekit show --full` has them"
            self.encoded.append(_script_json(printable(text[:_MAX_TEXT]) + rest * (len(text) > _MAX_TEXT)))
            number = self.numbers[text] = len(self.numbers)
        return number

    def forget_from(self, count: int) -> None:
        while len(self.numbers) > count:
            self.numbers.popitem()
            self.encoded.pop()


class PageData:
    """Every run gets a row. Reasons, and then transcripts, are added for as long as there is room."""

    def __init__(self, report: Report, examples: list[RunResult]) -> None:
        self._results, self._text = report.grading.results, _Texts()
        self._runs: dict[str, Json] = {}
        self._gates: dict[str, list[tuple[str, int]]] = {}
        for gate in report.grading.gates:
            said = self._text(f"pass_if {gate.rule} in {gate.recording}: {gate.reason}")
            self._gates.setdefault(gate.scenario, []).append((gate.verdict, said))
        self._scenarios = list(map(self._scenario, worst_first(report.scenarios)))
        # With --by recording, an example may be older than the runs that are listed.
        self._older = [self._run(one) for one in examples if one.run.id not in self._runs]
        self._room = MAX_BYTES - len(self.encoded())
        failing = [one for one in report.runs if one.mark.verdict != "pass"]
        passing = [one for one in report.runs if one.mark.verdict == "pass"]
        passing = passing if len(report.runs) <= MAX_RUNS_WITH_PASSING else []
        self._fill(examples, self._checks, self._transcript)
        self._fill(failing, self._checks)
        self._fill(failing, self._transcript)
        self._fill(passing, self._checks, self._transcript)
        self._lacking = Counter(
            "passing" if mark.verdict == "pass" else "other"
            for run, mark in report.runs
            if "messages" not in self._runs[run.id]
        )

    @property
    def left_out(self) -> str:
        kinds = [plural(self._lacking[kind], f"{kind} run") for kind in ("passing", "other") if self._lacking[kind]]
        return " and ".join(kinds)

    def encoded(self) -> bytes:
        rest = _script_json({"scenarios": self._scenarios, "older": self._older})
        return b'{"texts":[' + b",".join(self._text.encoded) + b"]," + rest[1:]

    def _fill(self, runs: list[RunResult], *parts: Callable[[RunResult], Json]) -> None:
        misses = 0
        for one in runs:
            known, row = len(self._text.numbers), self._runs[one.run.id]
            more = {key: value for part in parts for key, value in part(one).items() if key not in row}
            size = len(_script_json(more)) + sum(len(text) + 1 for text in self._text.encoded[known:])
            if size <= self._room:
                self._room -= size
                row |= more
            else:
                self._text.forget_from(known)
                # One huge run shouldn't cost the rest their place, but a full file needs no more tries.
                if (misses := misses + 1) == 20:
                    return

    def _scenario(self, scenario: Scenario) -> Json:
        return {
            **{name: self._text(getattr(scenario, name)) for name in ("name", "category", "why", "known_gap")},
            "rate": [self._text(word(scenario.rate)) for word in (fraction, interval, undecided)],
            "flaky": int(scenario.flaky),
            "gates": self._gates.get(scenario.name, ()),
            "runs": list(map(self._run, scenario.trials)),
        }

    def _run(self, marked: RunResult) -> Json:
        run, mark = marked
        about = (run.scenario, mark.failure_mode, duration(run.seconds), run.model, run.recording, run.incomplete)
        row = {"id": run.id, "trial": run.trial, "verdict": mark.verdict, "about": list(map(self._text, about))}
        return self._runs.setdefault(run.id, row)

    def _checks(self, marked: RunResult) -> Json:
        """Of a run that doesn't pass, only those that stand in its way."""
        checks = self._results.checks(marked.run)
        checks = [one for one in checks if one.mark.verdict != "pass"] or checks
        return {
            "checks": [(mark.verdict, self._text(mark.name), self._text(outcome.reason)) for mark, outcome in checks]
        }

    def _transcript(self, marked: RunResult) -> Json:
        transcript, text = self._results.catalog.transcript(marked.run), self._text
        detail, posted = transcript.detail, posts(transcript.facts)
        facts = {key: value for key, value in transcript.facts.items() if not (key == "posts" and posted)}
        return {
            "reply": text(transcript.reply.strip()),
            "calls": [(text(call.name), text(call.arguments), text(call.result)) for call in transcript.calls],
            "posts": [(text(room), text(body)) for room, body in posted],
            "facts": [(text(key), text(jsonish.dumps(value))) for key, value in facts.items()],
            "messages": list(map(self._message, detail.messages)),
            "requests": [
                (
                    step.prompt,
                    step.usage.input if step.usage else None,
                    text(", ".join(one.name for one in detail.tools(step))),
                )
                for step in detail.model_calls
                if any(start < stop for start, stop in step.prompt)
            ],
        }

    def _message(self, message: Message) -> tuple[int, ...]:
        """Who spoke, and then what was said and called."""
        notes = ["seeded"] * message.seeded + [f"conversation {message.conversation + 1}"] * bool(message.conversation)
        said = [f"({part.kind.replace('_', ' ')}) {part.text}" for part in message.parts if part.kind != "raw"]
        said += [message.text.strip()] * bool(message.text.strip())
        who = self._text(" · ".join(filter(None, [message.role, message.name, *notes])))
        return who, *map(self._text, [*said, *(f"→ {call.name}({call.arguments})" for call in message.calls)])
