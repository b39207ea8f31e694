"""This module holds what a shell remembers from one command to the next, as far as the text shows it."""

from dataclasses import dataclass, field, replace

from tracekit.transcripts.acts.shell.syntax.nodes import Stage


@dataclass(slots=True)
class State:
    # None where it isn't known.
    folder: str | None
    previous_folder: str | None = None
    pushed_folders: tuple[str | None, ...] = ()
    # Only those whose values are known. Each is a tuple, as an array is, and `@` holds the arguments.
    variables: dict[str, tuple[str, ...]] = field(default_factory=dict)
    # A function's body is None if it depends on which way a branch went.
    functions: dict[str, Stage | None] = field(default_factory=dict)
    exported_functions: frozenset[str] = frozenset()
    # The options of `set` that are on, by their long names.
    options: frozenset[str] = frozenset()
    # An `exit` or a `return` may have ended the script well, so its success says nothing of the commands to come.
    may_have_ended: bool = False

    def copy(self) -> "State":
        return replace(self, variables=dict(self.variables), functions=dict(self.functions))

    def of_new_shell(self, folder: str | None, arguments: list[str]) -> "State":
        """Return the state of a shell that this one starts. Its variables are unknown, as the environment is."""
        functions = {name: body for name, body in self.functions.items() if name in self.exported_functions}
        return State(folder, variables={"@": tuple(arguments)}, functions=functions)

    def keep_common(self, other: "State") -> None:
        """Forget whatever differs in another state that the shell may be in."""
        if self.folder != other.folder:
            self.folder = None
        if self.previous_folder != other.previous_folder:
            self.previous_folder = None
        if self.pushed_folders != other.pushed_folders:
            self.pushed_folders = ()
        self.keep_common_variables(other)
        for name in self.functions.keys() | other.functions.keys():
            if self.functions.get(name) is not other.functions.get(name):
                self.functions[name] = None
        self.options &= other.options
        self.may_have_ended |= other.may_have_ended

    def keep_common_variables(self, other: "State") -> None:
        self.variables = {name: value for name, value in self.variables.items() if other.variables.get(name) == value}
