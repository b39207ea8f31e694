"""The transcript: a run, decoded into provider-neutral conversations, messages and tool calls.

These types are encoded by position, which is compact. Apart from `Part`, only the disposable cache holds them.
"""

from collections.abc import Callable, Iterator
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from tracekit.core import jsonish
from tracekit.core.acts import Act, describe_acts
from tracekit.core.gaps import Gap
from tracekit.core.jsonish import Json
from tracekit.core.prompts import Ranges, Repeat, find_repeats
from tracekit.core.run import Origin, Run
from tracekit.core.workspace import WorkspaceResult

Role = Literal["system", "user", "assistant", "tool"]
PartKind = Literal["reasoning", "refusal", "image", "file", "provider_tool", "raw", "other"]
# What stands in a stored text where a secret was.
PLACEHOLDER = "[redacted]"


class Part(Struct, array_like=True, gc=False):
    """Content that is neither visible text nor a tool call.

    Chat exports write it by position, so its fields keep their order, and a new one goes last, with a default.
    """

    kind: PartKind
    text: str = ""


class Call(Struct, array_like=True, gc=False, omit_defaults=True):
    """A tool call that the model made, whoever ran the tool."""

    name: str
    arguments: str  # JSON text, as the model wrote it
    id: str = ""
    message: int = -1  # where it is in `Transcript.messages`
    result: str | None = None  # None if no later request carried one
    result_message: int | None = None  # None too if the result came within the response itself
    partial: bool = False  # some of its arguments were cut off, or were computed by a script
    run_by: Literal["client", "provider"] = "client"
    ok: bool | None = None  # whether it succeeded; None where the run doesn't say
    exit_code: int | None = None
    # It was made from inside another call's code, as in Codex's code mode. The client sends it no result of its own.
    nested: bool = False
    result_has_gap: bool = False
    acts: tuple[Act, ...] = ()  # the commands that it ran and the files that it read or edited, in order

    @property
    def awaits_result(self) -> bool:
        """Whether it is for the client to answer this call in its next request."""
        return self.run_by == "client" and not self.nested

    @property
    def hides_arguments(self) -> bool:
        """Whether it may have had arguments that the run doesn't show. A provider needn't report its own tools'."""
        return self.partial or (self.run_by == "provider" and self.arguments == "{}")

    @property
    def args(self) -> Any:
        """The parsed arguments, or None where they aren't JSON."""
        return jsonish.loads_or(self.arguments) if self.arguments.strip() else {}

    @property
    def commands(self) -> list[str]:
        """The shell commands that it ran, each as a line such as `git push --force`."""
        return describe_acts(self.acts, "run")

    @property
    def reads(self) -> list[str]:
        """The paths of the files that it read."""
        return describe_acts(self.acts, "read")

    @property
    def edits(self) -> list[str]:
        """The paths of the files that it created, changed or deleted."""
        return describe_acts(self.acts, "edit")

    @property
    def identity(self) -> tuple[str, bytes]:
        """A key that is equal for two calls which ask for the same thing."""
        args = self.args
        return self.name, jsonish.canonical(self.arguments if args is None else args)


class Message(Struct, array_like=True, gc=False, omit_defaults=True):
    """One message of a conversation."""

    role: Role
    text: str = ""
    turn: int = 0
    calls: tuple[Call, ...] = ()
    call_id: str = ""  # of a tool result: the call that it answers
    name: str = ""  # of a tool result: the tool
    conversation: int = 0
    parts: tuple[Part, ...] = ()
    seeded: bool = False  # few-shot examples and injected history: prompt, not behaviour
    continues: bool = False  # user text that begins no turn, such as text sent along with tool results
    ok: bool | None = None  # of a tool result, as for its call
    exit_code: int | None = None
    gaps: tuple[Gap, ...] = ()
    # Of a response: what answers the user, where that isn't `text`. It leaves commentary out, and has any prefill.
    reply: str | None = None
    # The order of its content, unless that is its parts, its text and then its calls. A number is so many characters.
    order: tuple[int | Literal["call", "part"], ...] = ()

    @property
    def client_calls(self) -> list[Call]:
        """The calls that the client is to answer."""
        return [call for call in self.calls if call.awaits_result]

    def in_order(self) -> Iterator[str | Call | Part]:
        """Yield its text, calls and parts in the order in which they came. What `order` omits comes last."""
        calls = list(self.calls)
        parts = list(self.parts)
        text = self.text
        for item in self.order:
            if isinstance(item, int):
                if text[:item]:
                    yield text[:item]
                text = text[item:]
            elif item == "call" and calls:
                yield calls.pop(0)
            elif item == "part" and parts:
                yield parts.pop(0)
        yield from parts
        if text:
            yield text
        yield from calls


class Tool(Struct, array_like=True, gc=False):
    """A tool that a request offered."""

    name: str
    description: str = ""
    parameters: str = ""  # a JSON Schema as text, or "" where it has none


class Usage(Struct, array_like=True, gc=False, omit_defaults=True):
    """Token counts. Input includes cached tokens, and output includes reasoning. What wasn't reported is None."""

    input: int | None = None
    output: int | None = None
    cache_read: int = 0
    cache_write: int = 0
    # The rest only sets the price.
    cache_write_1h: int = 0  # those of `cache_write` that are kept for an hour
    service_tier: str | None = None
    speed: str | None = None
    # The share of the counts above that other models used, such as an advisor, each with its model.
    by_other_models: "tuple[tuple[str, Usage], ...]" = ()


Ended = Literal["whole", "cut", "failed"]


class Round(Struct, array_like=True, gc=False, omit_defaults=True):
    """One model call of the agent's, with the tool calls that it asked for."""

    seq: int  # its step, from 1
    message: int  # its response, in `Transcript.messages`
    turn: int = 0
    text: str = ""
    calls: tuple[Call, ...] = ()
    main: bool = True  # False for a sub-agent or a side request
    status: str | None = None  # under a text protocol: the status of a final answer
    malformed: str | None = None  # under a text protocol: why it couldn't be read
    conversation: int = 0
    reply: str | None = None  # what it answers the user, where that isn't `text`
    answers_by_call: bool = False  # one of its calls is to an answer tool

    @property
    def all_text(self) -> str:
        """All that it said: its text together with its reply."""
        if self.reply is None or self.reply in self.text:
            return self.text
        return self.reply if self.text in self.reply else f"{self.text}\n{self.reply}"

    @property
    def answer(self) -> str:
        """What the user gets from this round, if it is the last to say anything."""
        return self.text if self.reply is None else self.reply


class Step(Struct, array_like=True, gc=False, omit_defaults=True):
    """One exchange, decoded. In an imported transcript each assistant message is one."""

    seq: int = 0
    conversation: int | None = None  # None unless it is a model call
    prompt: Ranges = ()  # the request, as ranges of `Transcript.messages`
    response: int | None = None  # None unless it became a message
    opening: tuple[int, ...] = ()  # the new user messages that it answers
    toolset: int | None = None  # in `Detail.toolsets`; None where the tools weren't kept
    model: str | None = None  # as the response names it, else as the request does
    dialect: str | None = None
    turn: int = 0
    usage: Usage | None = None
    cost: float | None = None
    started_at: float | None = None
    first_byte_ms: int | None = None
    ms: int | None = None
    number: int | None = None  # of its stored exchange; None in an imported transcript
    method: str | None = None
    path: str | None = None
    status: int | None = None
    stream: bool | None = None
    ended: Ended = "whole"
    text: str | None = None  # what it said, where that became no message
    error: str = ""
    stop_reason: str | None = None  # in the provider's words
    has_unlisted_tools: bool = False  # it offered more than its toolset shows, as through a stored prompt
    forces_call: bool = False  # the model had to call a tool
    repeat: Repeat | None = None  # only in the cache: the ranges that are left out of `prompt`

    def was_sent(self, position: int) -> bool:
        """Say whether its request has the message at a position."""
        return any(start <= position < stop for start, stop in reversed(self.prompt))


# How a conversation stands to the user. A "stage" is other work of the agent's, such as a researcher's or a guard's.
Relation = Literal["main", "sub-agent", "stage", "side"]


class Conversation(Struct, array_like=True, gc=False, omit_defaults=True):
    """A series of model calls that share a history."""

    main: bool = False
    role: str | None = None  # its name under [roles] if it isn't the agent's; checks ignore those
    model: str | None = None  # as its requests name it
    agent: str | None = None  # its name under [agents], else the type of sub-agent that was asked for
    relation: Relation | None = None  # None for a role
    note: str = ""  # how it was read, such as "took over from conversation 1"
    line: int | None = None  # the first of the conversations that passed the user on to this one, or else its own
    is_aside: bool = False  # it is a side request on a copy of another conversation
    # Of a sub-agent, the call that began it: the position of its message, and its own among that message's calls.
    begun_by: tuple[int, int] | None = None


class Reading(Struct, array_like=True, gc=False):
    """One plausible way to read a run about which there is doubt."""

    main: tuple[int, ...]  # the conversations that answer the user
    claim: str  # what it takes to be so, such as "conversation 2 answered the user"
    setting: str  # the line of `tracekit.toml` that says so
    ignored: tuple[int, ...] = ()  # the conversations that aren't the agent's
    last_call_answers: bool = False  # the last call is the reply, although it is to no answer tool


class Caveats(Struct, array_like=True, gc=False, omit_defaults=True):
    """What a run's rounds don't tell by themselves. Most runs have none of this."""

    gaps: list[Gap] = []
    readings: list[Reading] = []  # empty unless there is doubt; the rounds follow the first
    final_reply: str | None = None  # the fact of that name
    # The tool that was last called, if the command then ended well without sending its result. That may be the reply.
    open_call: str | None = None


NO_CAVEATS = Caveats()


class Detail(Struct, array_like=True, gc=False):
    """The bulk of a transcript, which most checks never read."""

    origin: Origin
    conversations: list[Conversation]
    messages: list[Message]
    steps: list[Step]
    toolsets: list[list[Tool]]
    folder: str | None = None  # the working folder, if it is known and a call used a shell or a file
    workspace: WorkspaceResult | None = None

    @property
    def model_calls(self) -> list[Step]:
        """The steps that are model calls, whoever made them and however they ended."""
        return [step for step in self.steps if step.conversation is not None]

    @property
    def offered_tools(self) -> list[Tool]:
        """The tools that any step offered. One that is in several toolsets is listed for each."""
        return [tool for toolset in self.toolsets for tool in toolset]

    def conversation(self, step: Step) -> Conversation:
        return self.conversations[step.conversation or 0]

    def tools(self, step: Step) -> list[Tool]:
        """Return the tools that a step offered, as far as they were kept."""
        return [] if step.toolset is None else self.toolsets[step.toolset]

    def packed(self) -> "Detail":
        """Return the form for the cache, in which a step leaves out the ranges that an earlier one has."""
        if all(len(step.prompt) < 2 for step in self.steps):
            return self
        steps = []
        for step, repeat in zip(self.steps, find_repeats(step.prompt for step in self.steps), strict=True):
            if repeat:
                step = replace(step, prompt=repeat.left_out_of(step.prompt), repeat=repeat)
            elif not isinstance(step.prompt, tuple):
                step = replace(step, prompt=tuple(step.prompt))
            steps.append(step)
        return replace(self, steps=steps)

    def unpack(self) -> "Detail":
        """Put back what `packed` left out, in place."""
        for step in self.steps:
            if step.repeat:
                step.prompt = step.repeat.put_back(step.prompt, self.steps[step.repeat.earlier].prompt)
                step.repeat = None
        return self


def calls_in(rounds: list[Round]) -> list[Call]:
    return [call for round_ in rounds for call in round_.calls]


def fully_read(transcript: "Transcript") -> "Transcript":
    """Decode all that a transcript has left for later, so that it needs its store no more."""
    _ = transcript.rounds, transcript.detail, transcript.facts
    return transcript


class StoredRounds:
    """A run's rounds before they are decoded. A check on the reply needs only one of them."""

    __slots__ = ()

    reply_round: Round | None
    decode: Callable[[], list[Round]]


class Transcript:
    """A run, or one turn or round of it. `rounds`, `calls`, `reply` and `prompt` cover that scope.

    `messages` always covers the whole run, since evidence is a position in it.
    """

    __slots__ = (
        "_calls",
        "_detail",
        "_facts",
        "_gap_places",
        "_last_seq",
        "_rounds",
        "_whole",
        "agent_conversations",
        "agent_rounds",
        "caveats",
        "cited_prompt",
        "run",
    )

    def __init__(
        self,
        run: Run,
        rounds: list[Round] | StoredRounds,
        facts: Json | Callable[[], Json],
        detail: Detail | Callable[[], Detail],
        caveats: Caveats = NO_CAVEATS,
        whole: "Transcript | None" = None,
    ) -> None:
        self.run = run
        self.caveats = caveats
        self.agent_rounds: list[Round] | None = None  # all the rounds of the one agent that the scope is limited to
        self.agent_conversations: set[int | None] | None = None  # those whose gaps count for that agent
        self.cited_prompt: Ranges = ()  # under `each`: the prompt of the scope before, which needn't be cited again
        # These are decoded when they are first read. The calls are listed as soon as there are rounds, so that a user
        # who sorts or empties one list doesn't change the other.
        self._rounds = rounds
        self._calls = [] if isinstance(rounds, StoredRounds) else calls_in(rounds)
        self._facts = facts
        self._detail = detail
        self._whole = whole
        self._gap_places: dict[tuple[str, int | None], list[int]] | None = None
        self._last_seq: int | None = None

    def __reduce__(self) -> tuple[object, ...]:
        """Copy or pickle it as a plain transcript with every part decoded, which needs no store."""
        arguments = (self.run, self.rounds, self.facts, self.detail, self.caveats, self._whole)
        slots = {
            "calls": self.calls,
            "agent_rounds": self.agent_rounds,
            "agent_conversations": self.agent_conversations,
        }
        return Transcript, arguments, (None, slots)

    @property
    def rounds(self) -> list[Round]:
        if isinstance(self._rounds, StoredRounds):
            return self._decode_rounds(self._rounds)
        return self._rounds

    @rounds.setter
    def rounds(self, rounds: list[Round]) -> None:
        _ = self.calls  # decoding fills in both lists, so it must come first
        self._rounds = rounds

    @property
    def calls(self) -> list[Call]:
        if isinstance(self._rounds, StoredRounds):
            self._decode_rounds(self._rounds)
        return self._calls

    @calls.setter
    def calls(self, calls: list[Call]) -> None:
        _ = self.rounds  # as above
        self._calls = calls

    def _decode_rounds(self, stored: StoredRounds) -> list[Round]:
        rounds = stored.decode()
        calls = calls_in(rounds)
        # Another thread may have been quicker, and checks tell calls apart by identity.
        if self._rounds is stored:
            self._calls = calls
            self._rounds = rounds
        return self.rounds

    @property
    def whole(self) -> "Transcript":
        """The whole run that this scope belongs to."""
        return self._whole or self

    @property
    def is_narrowed(self) -> bool:
        """Whether the scope leaves out some of the run's rounds."""
        return self._whole is not None and len(self.rounds) < len(self._whole.rounds)

    @property
    def facts(self) -> Json:
        whole = self.whole
        if callable(whole._facts):
            whole._facts = whole._facts()
        return whole._facts

    @property
    def detail(self) -> Detail:
        whole = self.whole
        if not isinstance(whole._detail, Detail):
            whole._detail = whole._detail()
        return whole._detail

    @property
    def messages(self) -> list[Message]:
        """Every distinct message of the run, in the order of first appearance."""
        return self.detail.messages

    @property
    def gaps(self) -> list[Gap]:
        """All that may hide evidence, in the whole run."""
        return self.caveats.gaps

    @property
    def gaps_in_scope(self) -> list[Gap]:
        """The gaps in the scope's rounds, and those outside any round that may lie in its turns."""
        if not self.gaps or not self.is_narrowed:
            return self.gaps
        by_place = self.whole._gaps_by_place()
        places: set[tuple[str, int | None]] = {("turn", None)}
        for round_ in self.rounds:
            places |= {("round", round_.seq), ("turn", round_.turn)}
        indexes = sorted(index for place in places for index in by_place.get(place, ()))
        gaps = [self.whole.gaps[index] for index in indexes]
        if self.agent_conversations is None:
            return gaps
        return [gap for gap in gaps if gap.conversation in self.agent_conversations]

    def _gaps_by_place(self) -> dict[tuple[str, int | None], list[int]]:
        """Index the gaps once, since `each` asks for those of every round."""
        if self._gap_places is None:
            seqs = {round_.seq for round_ in self.rounds}
            self._gap_places = {}
            for index, gap in enumerate(self.gaps):
                place = ("round", gap.seq) if gap.seq in seqs else ("turn", gap.turn)
                self._gap_places.setdefault(place, []).append(index)
        return self._gap_places

    @property
    def turns(self) -> int:
        """How many turns the whole run has."""
        rounds = self.whole.rounds
        return rounds[-1].turn if rounds else 0

    @property
    def seconds(self) -> float | None:
        """The time on the clock: of the whole run, or else from the scope's first request to its last response."""
        if self.run.seconds is not None and not self.is_narrowed:
            return self.run.seconds
        if not self.rounds:
            return None
        first = self.step(self.rounds[0])
        last = self.step(self.rounds[-1])
        if first.started_at is None or last.started_at is None or last.ms is None:
            return None
        if last.started_at + last.ms / 1000 < first.started_at:  # the clock stepped back
            return None
        return round(last.started_at + last.ms / 1000 - first.started_at, 3)

    @property
    def reply_round(self) -> Round | None:
        """The last round of the main conversation in scope that answers the user with anything."""
        if isinstance(self._rounds, StoredRounds):
            return self._rounds.reply_round
        for round_ in reversed(self._rounds):
            if round_.main:
                answer = round_.text if round_.reply is None else round_.reply
                if answer and not answer.isspace():
                    return round_
        return None

    @property
    def has_last_round(self) -> bool:
        """Whether the scope takes in the main conversation's last round, or there is none."""
        whole = self._whole
        if whole is None:
            return True
        if whole._last_seq is None:
            whole._last_seq = next((round_.seq for round_ in reversed(whole.rounds) if round_.main), 0)
        return not whole._last_seq or any(round_.seq == whole._last_seq for round_ in reversed(self.rounds))

    @property
    def declared_reply(self) -> str | None:
        """The fact `final_reply`, if the run has it and the scope takes in the main conversation's last round."""
        declared = self.caveats.final_reply
        return declared if declared is not None and self.has_last_round else None

    @property
    def reply(self) -> str:
        """What the user was last told in scope, untrimmed, or ""."""
        declared = self.declared_reply
        if declared is not None:
            return declared
        round_ = self.reply_round
        return round_.answer if round_ else ""

    @property
    def prompt(self) -> list[Message]:
        """The first request of the main conversation in scope."""
        step = self.first_step
        return [self.messages[index] for index in self.request(step)] if step else []

    @property
    def first_step(self) -> Step | None:
        """The step that `prompt` comes from."""
        for round_ in self.rounds:
            if round_.main:
                return self.step(round_)
        if self.is_narrowed:
            return None
        # With no round, a request that failed still shows what the model was asked.
        for step in self.detail.model_calls:
            if self.detail.conversation(step).main:
                return step
        return None

    def step(self, round_: Round, /) -> Step:
        return self.detail.steps[round_.seq - 1]

    def request(self, step: Step) -> list[int]:
        """Return the positions in `messages` of what the model saw at a step."""
        return [position for start, stop in step.prompt for position in range(start, stop)]

    def offered(self, round_: Round, /) -> list[Tool] | None:
        """Return the tools that a round could choose from, or None where they weren't kept."""
        toolset = self.step(round_).toolset
        return None if toolset is None else self.detail.toolsets[toolset]

    def turn(self, number: int) -> "Transcript":
        """Narrow the scope to one turn, counting from 1; -1 is the last. A turn that never came has no rounds."""
        wanted = number if number > 0 else self.turns + 1 + number
        return self.narrowed([round_ for round_ in self.rounds if round_.turn == wanted])

    def narrowed(self, rounds: list[Round], view: "type[Transcript] | None" = None) -> "Transcript":
        """Narrow the scope to some rounds. `view` is the class of the new scope, which by default is this one's."""
        view = view or type(self)
        scope = view(self.run, rounds, self._facts, self._detail, self.caveats, whole=self.whole)
        scope.agent_rounds = self.agent_rounds
        scope.agent_conversations = self.agent_conversations
        return scope
