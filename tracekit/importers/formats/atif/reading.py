"""The reading of a stored trajectory into a Log, with its sub-agents and its continuations."""

from typing import NamedTuple

from msgspec.structs import replace

from tracekit.core import jsonish
from tracekit.core.gaps import EVERYTHING, Gap
from tracekit.core.jsonish import Json, as_dict, as_dicts, as_str, one_or_many
from tracekit.core.text import clip
from tracekit.core.transcript import Message
from tracekit.importers import fields
from tracekit.importers.formats import omissions
from tracekit.importers.formats.atif.references import JOINED_FILES, path_of, results_of
from tracekit.importers.formats.atif.steps import gaps_of_step, read_details, read_result, read_step
from tracekit.providers.dialects.openai_chat import read_tools
from tracekit.transcripts.logs import Log, SubAgent

_MAX_SUB_AGENT_DEPTH = 50
# Each is a key of a step's `metrics` and, after "total_", of `final_metrics`.
_FIGURES = ("prompt_tokens", "completion_tokens", "cached_tokens", "cost_usd")

# The figures that are known, by their keys.
_Totals = dict[str, float]


class _Document(NamedTuple):
    """A trajectory, and the path of the file that it is in. That of the run's own file is empty."""

    trajectory: Json
    path: str


class _LogBuilder:
    """A builder that turns trajectories into a Log. Each agent's, with its continuations, is one conversation."""

    def __init__(self, root: Json) -> None:
        self.log = Log([])
        self.main_segments: list[Json] = []
        self._files = as_dict(root.get(JOINED_FILES))
        self._added: set[int] = set()  # the trajectories, by their identity in memory
        self._conversations = 0

    def add_agent(self, first: _Document, call_id: str | None, depth: int) -> _Totals:
        """Add an agent's trajectory and those that continue it. Returns its totals, with those of its sub-agents."""
        conversation = self._conversations
        if as_dicts(first.trajectory.get("steps")):
            self._conversations += 1
            if conversation:
                name = as_str(as_dict(first.trajectory.get("agent")).get("name"))
                self.log.sub_agents[conversation] = SubAgent(name or None, call_id)
        segments = []
        sub_agent_totals: list[_Totals] = []
        document: _Document | None = first
        while document:
            self._added.add(id(document.trajectory))
            segments.append(document.trajectory)
            sub_agent_totals += self._add_segment(document, conversation, depth)
            document = self._find_continuation(document, conversation)
        if depth == 0:
            self.main_segments = segments
        return _add_up(segments, sub_agent_totals)

    def _add_segment(self, document: _Document, conversation: int, depth: int) -> list[_Totals]:
        """Add the steps of one trajectory. A sub-agent's go where a step refers to them, or else at the end."""
        log = self.log
        agent = as_dict(document.trajectory.get("agent"))
        tools = read_tools(agent["tool_definitions"]) if agent.get("tool_definitions") else None
        totals = []
        follows_handover = False
        for step in fields.as_list(document.trajectory.get("steps")):
            if isinstance(step, dict):
                message = read_step(step, conversation)
                # After summarising, the harness hands the summary over in the user's name.
                message.continues = follows_handover and message.role == "user"
                details = read_details(step, agent, tools) if message.role == "assistant" else None
                log.add(message, details)
                if details and conversation == 0 and not message.seeded:
                    log.model = details.model or log.model
                sub_agents = self._add_observation(step, message, document, depth)
                follows_handover = message.role == "system" and bool(sub_agents)
                totals += sub_agents
            for gap in gaps_of_step(step):
                log.add_gap(gap)
        for embedded in as_dicts(document.trajectory.get("subagent_trajectories")):
            if id(embedded) not in self._added:
                totals.append(self.add_agent(_Document(embedded, document.path), None, depth + 1))
        return totals

    def _add_observation(self, step: Json, message: Message, document: _Document, depth: int) -> list[_Totals]:
        """Add a step's results, each after the sub-agents that it refers to. Returns the totals of each of those."""
        totals = []
        for result in results_of(step):
            only_call_id = message.calls[0].id if len(message.calls) == 1 else None
            call_id = jsonish.as_text(result.get("source_call_id")) or only_call_id
            references = result.get("subagent_trajectory_ref") or []
            for reference in one_or_many(references):
                if not message.seeded:
                    totals.append(self._add_sub_agent(as_dict(reference), document, call_id, depth))
            if result.get("content") is not None:
                self.log.add(read_result(result, step, message))
        return totals

    def _add_sub_agent(self, reference: Json, parent: _Document, call_id: str | None, depth: int) -> _Totals:
        document = self._find_embedded(reference, parent) or self._find_file(reference.get("trajectory_path"), parent)
        if document and id(document.trajectory) in self._added:
            return {}
        if document and as_dicts(document.trajectory.get("steps")) and depth < _MAX_SUB_AGENT_DEPTH:
            return self.add_agent(document, call_id, depth + 1)
        name = as_str(fields.first_truthy(reference, "trajectory_path", "trajectory_id", "session_id"))
        detail = f"the trajectory of a sub-agent is missing ({clip(name) or 'unnamed'})"
        self.log.add_gap(omissions.sub_agent_gap(detail))
        return {}

    def _find_embedded(self, reference: Json, parent: _Document) -> _Document | None:
        """Find the trajectory that a reference names. Several may share a session's id, and are taken in order."""
        id_key = "trajectory_id" if reference.get("trajectory_id") else "session_id"
        if id_key == "session_id" and self._find_file(reference.get("trajectory_path"), parent):
            return None
        embedded = as_dicts(parent.trajectory.get("subagent_trajectories"))
        matches = [trajectory for trajectory in embedded if trajectory.get(id_key) == reference.get(id_key)]
        matches.sort(key=lambda trajectory: id(trajectory) in self._added)
        return _Document(matches[0], parent.path) if matches else None

    def _find_file(self, reference: object, referrer: _Document) -> _Document | None:
        path = path_of(reference, referrer.path)
        return _Document(as_dict(self._files[path]), path) if path in self._files else None

    def _find_continuation(self, document: _Document, conversation: int) -> _Document | None:
        reference = document.trajectory.get("continued_trajectory_ref")
        continuation = self._find_file(reference, document)
        if continuation and id(continuation.trajectory) not in self._added:
            return continuation
        if reference:
            gap = Gap(
                "missing", f"the rest of the trajectory is missing ({clip(jsonish.as_text(reference))})", EVERYTHING
            )
            self.log.gaps.append(replace(gap, conversation=conversation or None))
        return None


def _add_up(segments: list[Json], sub_agent_totals: list[_Totals]) -> _Totals:
    """Work out an agent's totals.

    Some writers' `final_metrics` take in the sub-agents and the earlier segments, and others' don't. So the stated
    total stands only if it is at least the sum of all that is shown.
    """
    steps = [step for segment in segments for step in as_dicts(segment.get("steps"))]
    metrics = [as_dict(step.get("metrics")) for step in steps if step.get("is_copied_context") is not True]
    totals = {}
    for figure in _FIGURES:
        stated = _known([as_dict(segment.get("final_metrics")).get(f"total_{figure}") for segment in segments])
        own = _known([entry.get(figure) for entry in metrics]) or stated
        if own:
            shown = sum(own) + sum(other.get(figure, 0) for other in sub_agent_totals)
            totals[figure] = max([round(shown, 9), *stated])
    return totals


def _known(values: list[object]) -> list[float]:
    return [amount for amount in map(fields.as_amount, values) if amount is not None]


def read(record: bytes) -> Log:
    trajectory = as_dict(jsonish.loads(record))
    agent = as_dict(trajectory.get("agent"))
    builder = _LogBuilder(trajectory)
    totals = builder.add_agent(_Document(trajectory, ""), call_id=None, depth=0)
    log = builder.log
    log.model = log.model or as_str(agent.get("model_name")) or None
    log.client = fields.join_known("/", as_str(agent.get("name")), as_str(agent.get("version")))

    stated: Json = {}
    timestamps = []
    for segment in builder.main_segments:
        final_metrics = as_dict(segment.get("final_metrics"))
        stated |= {key: value for key, value in final_metrics.items() if value is not None}
        log.facts |= as_dict(final_metrics.get("extra")) | as_dict(segment.get("extra"))
        timestamps += [fields.as_timestamp(step.get("timestamp")) for step in as_dicts(segment.get("steps"))]
    # Without a stated total, the run's is known only if every step's is.
    known = {figure: total for figure, total in totals.items() if f"total_{figure}" in stated}
    log.usage = fields.make_usage(
        input=known.get("prompt_tokens"), output=known.get("completion_tokens"), cache_read=known.get("cached_tokens")
    )
    log.cost = known.get("cost_usd")
    log.started_at, log.seconds = fields.start_and_duration(timestamps)
    return log
