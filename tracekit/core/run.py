"""The run: all that is known of one without opening its transcript."""

from msgspec import Struct

UNLABELLED = "unlabelled"
SHORT_ID = 8


class Fork(Struct, frozen=True, omit_defaults=True):
    """Where a run branches off another. Stores hold it: add fields with defaults, and never change one."""

    parent: str  # the id of the run that it was forked from, which may have been pruned since
    round: int  # the first of the parent's rounds that it doesn't keep, counted from 1
    # With no command: why the model's answer doesn't end the run. It is kept for the forks of this fork.
    goes_on: str | None = None
    # `--replace` edited its live requests, or those of a fork that it inherits from.
    is_edited: bool = False

    @property
    def summary(self) -> str:
        return f"fork of {self.parent[:SHORT_ID]} at round {self.round}"


class Run(Struct, array_like=True, gc=False, omit_defaults=True):
    """One attempt at a scenario. Counts cover the agent's own rounds, and what isn't known is None."""

    id: str
    recording: str
    scenario: str
    trial: int
    time: float  # orders recordings: when it started, or else when it was imported
    model: str | None = None
    model_calls: int = 0
    tool_calls: int = 0
    stalled: bool = False
    incomplete: str | None = None  # why evidence is missing
    seconds: float | None = None
    started_at: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None  # US dollars
    retries: int = 0
    git_commit: str | None = None
    client: str | None = None
    stimulus: dict[str, str] | None = None  # a digest of each input that the agent was given
    gaps: int = 0  # how many things in it may hide evidence
    replays: str | None = None  # the id of the run that it is a kept replay of
    repeats: tuple[tuple[str, float], ...] = ()  # the later imports that had it too: each one's recording and time
    fork: Fork | None = None
    inherited_steps: frozenset[int] = frozenset()  # a fork's, by `seq`; its tokens and cost leave them out
    first_prompt: str | None = None  # its start, for an imported run that has no scenario

    @property
    def recordings(self) -> tuple[str, ...]:
        """Its own recording, and then those of the later imports that had it too."""
        return (self.recording, *(recording for recording, _ in self.repeats))

    def is_in(self, recording: str) -> bool:
        """Say whether it is a run of this recording, or one that the recording's import found again."""
        return self.recording == recording or (bool(self.repeats) and recording in dict(self.repeats))

    @property
    def name(self) -> str:
        """What a reader knows it by: its scenario, or else its first prompt in quotes."""
        return f"“{self.first_prompt}”" if self.first_prompt else self.scenario

    @property
    def title(self) -> str:
        return f"{self.name} #{self.trial}"

    @property
    def title_and_id(self) -> str:
        return f"{self.title} ({self.short_id})"

    @property
    def label(self) -> str:
        """Its scenario and trial, by which other programs know it."""
        return f"{self.scenario} #{self.trial}"

    @property
    def short_id(self) -> str:
        return self.id[:SHORT_ID]

    @property
    def complete(self) -> bool:
        return self.incomplete is None


class Origin(Struct, array_like=True, gc=False, omit_defaults=True):
    """Where a run is stored, and how it was made."""

    home: str  # the name that the files holding it share
    lane: str
    digest: str  # of its stored bytes; "" for a long run, until `index.decoding.run_digest` is asked for it
    format: str | None = None  # the importer that reads it; None for wire traffic
    command: list[str] | None = None
    exit_status: int | None = None
    git_dirty: bool | None = None
    workspace: str | None = None  # the absolute path of the copy that its command ran in


def originals_of(replays: list[Run]) -> dict[str, str]:
    """Map each kept replay's id to that of the run that it goes back to, through any replays of replays."""
    originals: dict[str, str] = {}
    for replay in sorted(replays, key=lambda replay: replay.time):
        replayed = replay.replays or replay.id
        originals[replay.id] = originals.get(replayed, replayed)
    return originals
