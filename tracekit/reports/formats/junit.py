"""JUnit XML: a suite for each scenario, and a case for each run and each `pass_if`."""

from collections import Counter
from typing import BinaryIO
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from tracekit.core.grouping import grouped
from tracekit.core.text import clip, printable
from tracekit.grading.gates import Gate
from tracekit.grading.grading import Grading, graded
from tracekit.grading.results import RunResult
from tracekit.reports.report import Report

# JUnit has no `unknown`. As `skipped` it would show as green, so it is an error of that type.
_TAGS = {"fail": "failure", "unknown": "error", "error": "error"}
_COUNTS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def grade(grading: Grading, stream: BinaryIO) -> None:
    _write(grading, grading.worst_flips_first, stream)


def report(found: Report, stream: BinaryIO) -> None:
    _write(found.grading, [], stream)


def _write(grading: Grading, flips: list[RunResult], stream: BinaryIO) -> None:
    """A run that flipped is in the first suite instead of its scenario's, so that it is counted once."""
    flipped = {one.run.id for one in flips}
    listed = {one.run.id: one for one in [*graded(grading.covered), *flips]}
    cases = {run_id: _case(grading, one) for run_id, one in listed.items()}
    # CI tools merge cases of one name, and trials are numbered afresh in each recording.
    for namesakes in grouped(cases, lambda run_id: cases[run_id].get("name")).values():
        for run_id in namesakes if len(namesakes) > 1 else ():
            cases[run_id].attrib["name"] += _text(f" in {listed[run_id].run.recording}")
    others = grouped((run for run, mark in grading.covered if mark.verdict), lambda run: run.scenario)
    suites = {name: [cases[run.id] for run in runs if run.id not in flipped] for name, runs in others.items()}
    for gate in grading.gates:
        suites[gate.scenario].append(_gate_case(gate))
    root = Element("testsuites", name="tracekit")
    for name, members in [("flips", [cases[one.run.id] for one in flips]), *suites.items()]:
        if members:
            _count(suite := SubElement(root, "testsuite", name=_text(name)), members)
            suite.extend(members)
    _count(root, list(root.iter("testcase")))
    indent(root)
    ElementTree(root).write(stream, "utf-8", xml_declaration=True)
    stream.write(b"\n")


def _text(text: str) -> str:
    """XML can't hold control characters, nor these two, even as references."""
    return printable(text).replace("\ufffe", "\\ufffe").replace("\uffff", "\\uffff")


def _count(parent: Element, cases: list[Element]) -> None:
    tags = Counter(child.tag for case in cases for child in case)
    parent.attrib |= {"tests": str(len(cases)), **{name: str(tags[tag]) for name, tag in _COUNTS.items()}}
    parent.set("time", f"{sum(float(case.get('time', 0)) for case in cases):.3f}")


def _case(grading: Grading, marked: RunResult) -> Element:
    run, mark = marked
    case = Element("testcase", classname=_text(run.scenario), name=_text(run.title))
    if run.seconds is not None:
        case.set("time", f"{run.seconds:.3f}")
    if mark.verdict and mark.verdict != "pass":
        unmet = [one for one in grading.results.checks(run) if one.mark.verdict != "pass"]
        unmet.sort(key=lambda one: (one.mark.verdict != mark.ci_verdict, bool(one.mark.known_gap)))
        reasons = [f"{check.name}: {outcome.reason}" for check, outcome in unmet]
        reasons += [f"incomplete: {run.incomplete}"] * (not run.complete)
        if excuse := _excuse(grading, marked):
            problem = SubElement(case, "skipped", message=_text(excuse))
        else:
            message, kind = (
                _text(clip(reasons[0], 300)),
                mark.failure_mode if mark.ci_verdict == "fail" else mark.ci_verdict,
            )
            problem = SubElement(case, _TAGS[str(mark.ci_verdict)], message=message, type=_text(str(kind)))
        problem.text = _text("\n".join(reasons))
    notes = [f"tracekit show {run.short_id}  # in the recording {run.recording}"]
    if mark.flipped:
        notes.insert(0, f"flipped from {mark.before} to {mark.verdict}: {mark.why_flipped}")
    SubElement(case, "system-out").text = _text("\n".join(notes))
    return case


def _excuse(grading: Grading, marked: RunResult) -> str | None:
    """Why a run that doesn't pass sets no exit status."""
    run, mark = marked
    if run.id in grading.older or run.id in grading.stale:
        return f"{mark.verdict}, but no longer current"
    if mark.ci_verdict == "pass":
        return "known gap: " + next(
            str(one.known_gap) for one in mark.checks if one.known_gap and one.verdict == "fail"
        )
    return "failed, within pass_if" if run.id in grading.outvoted else None


def _gate_case(gate: Gate) -> Element:
    case = Element("testcase", classname=_text(gate.scenario), name=_text(f"{gate.scenario} pass_if {gate.rule}"))
    if gate.verdict != "pass":
        SubElement(case, _TAGS[gate.verdict], message=_text(gate.reason), type=gate.verdict)
    return case
