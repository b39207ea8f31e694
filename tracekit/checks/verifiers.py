"""Finding, among a run's kept verifications, the one that today's verifier gave."""

from collections.abc import Callable
from pathlib import Path

from tracekit.core.text import some_of
from tracekit.core.workspace import Verification


class Verifiers:
    """The verifiers of one version of the graders."""

    def __init__(self, root: Path | None = None, unseen: frozenset[float] | None = None) -> None:
        """With `unseen`, runs are seen as they were before the verifications with these times were added."""
        self.root = root
        self.unseen = unseen
        self.command_of: Callable[[str], str | None] = lambda scenario: None  # `load_graders` sets it
        self._input_digests: dict[str, str] = {}

    def __reduce__(self) -> tuple[object, ...]:
        return Verifiers, (self.root, self.unseen)

    def find(self, scenario: str, kept: list[Verification]) -> Verification | str:
        """Return the newest result of the scenario's verifier, or else the reason why there is none.

        Where no grader gives a verifier, it is the last that was run.
        """
        from tracekit.workspaces.verifiers import verifier_key  # most gradings never need it

        command = self.command_of(scenario)
        kept = [verification for verification in kept if verification.at not in (self.unseen or ())]
        if not kept:
            return "no verifier was run on it"
        key = verifier_key(command) if command else kept[-1].key
        of_command = [verification for verification in kept if verification.key == key]
        if self.unseen is not None:
            return (of_command or kept)[-1]
        if not of_command:
            return "the verifier has been edited since it ran"
        for verification in reversed(of_command):
            # An earlier result says nothing about an input that it didn't have.
            has_every_input = verification.inputs.keys() >= of_command[-1].inputs.keys()
            if has_every_input and not self._edited_inputs(verification):
                return verification
        return f"the verifier has been edited since it ran, in {some_of(self._edited_inputs(of_command[-1]))}"

    def _edited_inputs(self, verification: Verification) -> list[str]:
        edited = []
        for name, recorded in verification.inputs.items():
            todays = self._input_digest(name)
            # A file outside the project may be only on the machine that recorded the run.
            is_elsewhere = not todays and name.startswith("/")
            if todays != recorded and not is_elsewhere:
                edited.append(name)
        return edited

    def _input_digest(self, name: str) -> str:
        from tracekit.workspaces.verifiers import input_state

        if name not in self._input_digests:
            self._input_digests[name] = input_state((self.root or Path()) / name).digest
        return self._input_digests[name]
