"""This module gives each of a run's calls its acts, and lists the gaps where those can't be known."""

from collections.abc import Iterator

from msgspec.structs import replace

from tracekit.core import jsonish
from tracekit.core.acts import UNKNOWN
from tracekit.core.gaps import Gap
from tracekit.core.settings import Settings
from tracekit.core.text import clip
from tracekit.core.transcript import PLACEHOLDER, Call, Detail, Message, Step
from tracekit.transcripts.acts.folders import folder_in_prompt, folder_in_results
from tracekit.transcripts.acts.following import Follower
from tracekit.transcripts.acts.outcomes import with_outcomes_of_script
from tracekit.transcripts.acts.paths import is_inside, place, resolve
from tracekit.transcripts.acts.results import ending_of_nested_commands
from tracekit.transcripts.acts.table import BUILT_IN, Meaning, meanings_in_settings
from tracekit.transcripts.acts.unlisted import suspect

_MAX_NAME_LENGTH = 60


def fill_in_acts(detail: Detail, agent_steps: list[Step], settings: Settings) -> list[Gap]:
    """Set the acts of the agent's calls and the run's working folder, and return the gaps among the acts."""
    declared = {name: meanings_in_settings(tool) for name, tool in settings.tools.items()}
    agents = None  # most runs have no call that needs them
    gaps = []
    script = None
    for step, response, call in _calls_of(agent_steps, detail):
        if call is response.calls[0] and len(response.calls) > 1:
            _set_nested_endings(response)
        if not call.nested:
            script = call  # a script's calls come after it
        meanings = declared.get(call.name, BUILT_IN.get(call.name))
        if meanings is None:
            problem = _gap_of_unlisted_tool(call)
        elif not meanings:
            continue
        else:
            agents = agents or _Agents(detail, agent_steps)
            acts = agents.follower(step).follow(call, meanings)
            if acts is None:
                problem = _gap_of_unfitting_call(call, response, meanings, is_declared=call.name in declared)
            else:
                if call.nested and script and call.result is None:
                    acts = with_outcomes_of_script(call, acts, script, is_its_only_call=len(response.calls) == 2)
                call.acts = tuple(place(act, agents.working_folder) for act in acts)
                problem = _what_is_unknown(call)
        # Arguments that are unreadable or redacted have a gap already.
        if problem and call.args is not None and PLACEHOLDER not in call.arguments:
            gap = Gap("unknown-command", problem, ("commands",))
            gaps.append(
                replace(gap, message=step.response, seq=step.seq, conversation=step.conversation, turn=step.turn)
            )
    detail.folder = agents.working_folder if agents else None
    return list(dict.fromkeys(gaps))


def _calls_of(steps: list[Step], detail: Detail) -> Iterator[tuple[Step, Message, Call]]:
    for step in steps:
        if step.response is not None:
            response = detail.messages[step.response]
            for call in response.calls:
                yield step, response, call


class _Agents:
    """A run's working folder, and a follower for its main agent and for each other conversation."""

    def __init__(self, detail: Detail, agent_steps: list[Step]) -> None:
        self._detail = detail
        self._has_own_bash = any(
            tool.name == "bash" and not tool.parameters and not tool.description
            for tools in detail.toolsets
            for tool in tools
        )
        main_steps = [step for step in agent_steps if detail.conversation(step).main] or agent_steps
        first_calling_step = next((step for step, _, _ in _calls_of(main_steps, detail)), main_steps[0])
        folder = self._folder_in_prompt(first_calling_step)
        given = detail.origin.workspace or detail.folder
        self.working_folder = resolve(given, None) if given else None
        if self.working_folder is None:
            folder = folder or folder_in_results(call for _, _, call in _calls_of(agent_steps, detail))
            self.working_folder = folder
        elif folder is None or (detail.folder and not is_inside(folder, self.working_folder)):
            folder = self.working_folder  # a log knows better than some text in a prompt
        elif not is_inside(folder, self.working_folder):
            self.working_folder = folder  # an agent in a container sees its workspace at another path
        self._main = self._new_follower(folder or ".", keeps_folder=True)
        self._others: dict[int | None, Follower] = {}

    def follower(self, step: Step) -> Follower:
        conversation = self._detail.conversation(step)
        if conversation.main:
            return self._main
        if step.conversation not in self._others:
            stated_folder = self.working_folder and self._folder_in_prompt(step)
            self._others[step.conversation] = self._new_follower(
                stated_folder or self._main.shell.folder, keeps_folder=conversation.relation != "sub-agent"
            )
        return self._others[step.conversation]

    def _new_follower(self, folder: str | None, *, keeps_folder: bool) -> Follower:
        return Follower(folder, self._detail.messages, keeps_folder=keeps_folder, has_own_bash=self._has_own_bash)

    def _folder_in_prompt(self, step: Step) -> str | None:
        messages = self._detail.messages
        return folder_in_prompt(message for start, stop in step.prompt for message in messages[start:stop])


def _set_nested_endings(response: Message) -> None:
    """Give the commands of a script in Codex's code mode the exit code that the script printed."""
    commands: list[Call] = []
    for call in reversed(response.calls):  # a script's calls come after it
        if not call.nested:
            ending = ending_of_nested_commands(call.result or "", len(commands)) if commands else None
            for command in commands:
                if ending and command.ok is None:
                    command.ok = ending.ok
                    command.exit_code = ending.exit_code
            commands = []
        elif call.name in ("exec_command", "write_stdin"):
            commands.append(call)


def _gap_of_unfitting_call(
    call: Call, response: Message, meanings: tuple[Meaning, ...], *, is_declared: bool
) -> str | None:
    """Deal with a call of a listed tool that has none of the tool's arguments, and word any gap."""
    is_hidden = call.args is None or call.hides_arguments or any("arguments" in gap.hides for gap in response.gaps)
    if not is_hidden and not is_declared:
        return _gap_of_unlisted_tool(call)  # another program's tool of the same name
    call.acts = tuple(dict.fromkeys(act for meaning in meanings for act in meaning.unknown_acts))
    if is_hidden:
        return _what_is_unknown(call)
    names = " or ".join(repr(name) for meaning in meanings for name in meaning.arguments)
    return f"a call of {call.name} has no argument {names}, which [tools] in tracekit.toml says that it takes"


def _what_is_unknown(call: Call) -> str | None:
    """Word the gap of a call whose program or files aren't known. An unknown argument is too common to list."""
    name = clip(call.name, _MAX_NAME_LENGTH)
    if any(act.kind == "run" and UNKNOWN in act.words[0] for act in call.acts):
        return f"a call of {name} runs a command that can't be known"
    for kind in ("edit", "read"):
        if any(act.kind == kind and UNKNOWN in act.path for act in call.acts):
            return f"a call of {name} {kind}s a file whose path can't be known"
    return None


def _gap_of_unlisted_tool(call: Call) -> str | None:
    """Give unknown acts to a call that seems to have some although no meaning fits it, and word its gap."""
    suspicion = suspect(call)
    if suspicion is None:
        return None
    call.acts = suspicion.acts
    name = clip(call.name, _MAX_NAME_LENGTH)
    key = name if name.isascii() and name.replace("-", "_").isidentifier() else jsonish.dumps(name)
    entry = f"{key} = {{{suspicion.key} = {jsonish.dumps(clip(suspicion.argument, _MAX_NAME_LENGTH))}}}"
    return f"{name} seems to {suspicion.action}; under [tools] in tracekit.toml, add {entry}, or {{}} if it does not"
