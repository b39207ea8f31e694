"""The JUnit XML format, with a suite for each scenario, and a case for each run and each `pass_if`.

It has a failure or an error just when `grade` doesn't exit with 0. What sets no exit status is skipped.
"""

from collections import Counter
from typing import BinaryIO
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from tracekit.core.grouping import grouped
from tracekit.core.text import clip, printable
from tracekit.grading.against_output import rule_change_lines
from tracekit.grading.gates import Gate
from tracekit.grading.grading import Grading
from tracekit.grading.objections import Objection
from tracekit.grading.results import RunResult, scenario_of
from tracekit.reports.report.figures import Report

# JUnit has no `unknown`. As `skipped` it would show as green, so it is an error of that type.
_TAG_OF_VERDICT = {"fail": "failure", "unknown": "error", "error": "error"}
_MAX_MESSAGE = 300


def grade(grading: Grading, stream: BinaryIO) -> None:
    _write(grading, stream, flips=grading.worst_flips_first)


def report(report: Report, stream: BinaryIO) -> None:
    _write(report.grading, stream, flips=[])


def _write(grading: Grading, stream: BinaryIO, *, flips: list[RunResult]) -> None:
    root = Element("testsuites", name="tracekit")
    for name, cases in _suites(grading, flips):
        if cases:
            suite = SubElement(root, "testsuite", name=_xml_text(name))
            if grading.judge:
                SubElement(
                    SubElement(suite, "properties"), "property", name="judged_by", value=_xml_text(grading.judge)
                )
            suite.extend(cases)
            _set_totals(suite)
    _set_totals(root)
    indent(root)
    ElementTree(root).write(stream, "utf-8", xml_declaration=True)
    stream.write(b"\n")


def _suites(grading: Grading, flips: list[RunResult]) -> list[tuple[str, list[Element]]]:
    """Return each suite's name and cases: first the flips, then the scenarios, then what concerns the whole.

    A run that flipped is left out of its scenario's suite, so that it is counted once.
    """
    grading.word_reasons([result for result in grading.graded if result.verdict != "pass"])
    cases = _run_cases(grading, [*grading.graded, *flips])
    flipped_ids = {result.run.id for result in flips}
    by_scenario = {}
    for scenario, results in grouped(grading.graded, scenario_of).items():
        by_scenario[scenario] = [cases[result.run.id] for result in results if result.run.id not in flipped_ids]
    for namesakes in grouped(grading.gates, _gate_name).values():
        for gate in namesakes:
            name = f"{_gate_name(gate)} in {gate.recording}" if len(namesakes) > 1 else _gate_name(gate)
            by_scenario[gate.scenario].append(_gate_case(name, gate, grading))
    return [
        ("flips", [cases[result.run.id] for result in flips]),
        *by_scenario.items(),
        ("tracekit", list(map(_objection_case, grading.objections))),
        ("rule changes", _rule_change_cases(grading)),
    ]


def _set_totals(parent: Element) -> None:
    """Give a suite, or the root, the attributes that add up its cases."""
    cases = list(parent.iter("testcase"))
    tags = Counter(child.tag for case in cases for child in case)
    parent.set("tests", str(len(cases)))
    parent.set("failures", str(tags["failure"]))
    parent.set("errors", str(tags["error"]))
    parent.set("skipped", str(tags["skipped"]))
    parent.set("time", f"{sum(float(case.get('time', 0)) for case in cases):.3f}")


def _xml_text(text: str) -> str:
    """Spell out what XML can't hold even as a reference: control characters, U+FFFE and U+FFFF."""
    return printable(text).replace("\ufffe", "\\ufffe").replace("\uffff", "\\uffff")


# Cases


def _run_cases(grading: Grading, results: list[RunResult]) -> dict[str, Element]:
    """Make one case for each distinct run, by run id."""
    distinct = {result.run.id: result for result in results}.values()
    cases = {}
    for title, namesakes in grouped(distinct, lambda result: _xml_text(result.run.label)).items():
        in_recording = Counter(result.run.recording for result in namesakes)
        of_model = Counter((result.run.recording, result.run.model) for result in namesakes)
        for result in namesakes:
            run = result.run
            name = title
            # CI tools merge cases of one name, and trials are numbered afresh in each recording.
            if len(namesakes) > 1:
                name += _xml_text(f" in {run.recording}")
            if in_recording[run.recording] > 1:
                is_told_by_model = run.model and of_model[run.recording, run.model] == 1
                name += _xml_text(f" for {run.model}") if is_told_by_model else f" ({run.short_id})"
            cases[run.id] = _run_case(name, result, grading)
    return cases


def _run_case(name: str, result: RunResult, grading: Grading) -> Element:
    run = result.run
    case = Element("testcase", classname=_xml_text(run.scenario), name=name)
    if run.seconds is not None:
        case.set("time", f"{run.seconds:.3f}")
    if result.verdict and result.verdict != "pass":
        case.append(_problem(result, grading))

    notes = []
    if result.flipped:
        notes.append(f"flipped from {result.before} to {result.verdict}: {result.why_flipped}")
    regression = _regression(result, grading)
    if regression:
        notes.append(regression)
    notes.append(f"tracekit show {run.short_id}  # in the recording {run.recording}")
    SubElement(case, "system-out").text = _xml_text("\n".join(notes))
    return case


def _regression(result: RunResult, grading: Grading) -> str | None:
    """Say why a run counts against CI, if it does so now and didn't in the baseline."""
    contrast = grading.contrast
    if contrast is None or result.run.id not in contrast.regressions:
        return None
    regression = contrast.regressions[result.run.id]
    return f"against {contrast.name}, a change in the {regression.cause}: it {regression.reason}"


def _problem(result: RunResult, grading: Grading) -> Element:
    """Make the `failure`, `error` or `skipped` element of a run that doesn't pass."""
    reasons = _reasons(result)
    excuse = _excuse(result, grading)
    if excuse:
        problem = Element("skipped", message=_xml_text(excuse))
    else:
        tag = _TAG_OF_VERDICT[str(result.ci_verdict)]
        kind = result.failure_mode if result.ci_verdict == "fail" else result.ci_verdict
        problem = Element(tag, message=_xml_text(clip(reasons[0], _MAX_MESSAGE)), type=_xml_text(str(kind)))
    problem.text = _xml_text("\n".join(reasons))
    return problem


def _reasons(result: RunResult) -> list[str]:
    """List why a run doesn't pass, beginning with the checks that set its exit status."""
    unmet = [check for check in result.checks if check.verdict != "pass"]
    unmet.sort(key=lambda check: (check.verdict != result.ci_verdict, bool(check.known_gap)))
    reasons = [f"{check.name}: {check.outcome.reason}" for check in unmet]
    if not result.run.complete:
        reasons.append(f"incomplete: {result.run.incomplete}")
    return reasons


def _excuse(result: RunResult, grading: Grading) -> str | None:
    """Say why a run that doesn't pass sets no exit status. Returns None if it does set one."""
    run_id = result.run.id
    if _regression(result, grading):
        return None
    if run_id in grading.older or run_id in grading.stale:
        return f"{result.verdict}, but no longer current"
    if result.run.fork and grading.fork_count:
        return f"{result.verdict}, but a fork"
    if result.ci_verdict == "pass":
        known_gaps = [check.known_gap for check in result.checks if check.is_known_failure]
        return f"known gap: {known_gaps[0]}"
    if run_id in grading.outvoted:
        return "failed, within pass_if"
    if run_id in grading.within_rate:
        return f"{result.ci_verdict}, within min_pass_rate"
    if grading.contrast and result.ci_verdict == "fail":
        return f"failed, but no worse than at {grading.contrast.name}"
    return None


def _gate_name(gate: Gate) -> str:
    name = f"{gate.scenario} pass_if {gate.rule}"
    return f"{name} for {gate.model}" if gate.model else name


def _gate_case(name: str, gate: Gate, grading: Grading) -> Element:
    case = Element("testcase", classname=_xml_text(gate.scenario), name=_xml_text(name))
    contrast = grading.contrast
    if gate.verdict == "fail" and contrast and not any(run.id in contrast.regressions for run in gate.runs):
        SubElement(case, "skipped", message=_xml_text(f"{gate.reason}, but no worse than at {contrast.name}"))
    elif gate.verdict != "pass":
        SubElement(case, _TAG_OF_VERDICT[gate.verdict], message=_xml_text(gate.reason), type=gate.verdict)
    return case


def _objection_case(objection: Objection) -> Element:
    message = _xml_text(objection.message)
    case = Element("testcase", classname=f"tracekit.{objection.kind}", name=clip(message, _MAX_MESSAGE))
    SubElement(case, _TAG_OF_VERDICT[objection.verdict], message=message, type=objection.kind)
    return case


def _rule_change_cases(grading: Grading) -> list[Element]:
    """Make a skipped case for each thing that is no longer asked, so that it shows without failing the job."""
    cases = []
    for line in rule_change_lines(grading):
        case = Element("testcase", classname="tracekit.rules", name=_xml_text(line))
        SubElement(case, "skipped", message=_xml_text(line))
        cases.append(case)
    return cases
