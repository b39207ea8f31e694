"""This module has the table of programs that run another command, such as `sudo`, `bash -c` and `uv run`."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import dropwhile, takewhile

from tracekit.core.acts import UNKNOWN, Status
from tracekit.transcripts.acts.shell.programs.command import Command, Glob, InnerScript, Options, filled, folder_at
from tracekit.transcripts.acts.shell.programs.find import run_by_find
from tracekit.transcripts.acts.shell.programs.git import GIT_OPTIONS
from tracekit.transcripts.acts.shell.syntax.words import ASSIGNMENT

Inner = Command | InnerScript

_VERSIONED_PYTHON = re.compile(r"(?:python|pypy)[\d.]*")
_PACKAGE_VERSION = re.compile(r"(?<=\w)(?:@|==)[^/@=]*$")
_PACKAGE_BINS = frozenset({"jest", "vitest", "mocha", "playwright", "tsc", "eslint", "prettier", "biome", "rimraf"})
_COMMON_PROGRAMS = frozenset({"pytest", "python", "python3", "node", "npm", "make", "bash", "sh", "git", "rm", "ruff"})
_STANDARD_INPUT = ("-", "/dev/stdin")


@dataclass(frozen=True, slots=True)
class Wrapper:
    """A program whose operands are a command. Fields that list options have blanks between them."""

    valued: str = ""
    # The words that must come first, such as `run`. Commas part the alternatives.
    subcommands: str = ""
    # How many operands come before the command, such as a duration or a host.
    leading: int = 0
    # Options whose value is the folder to run in, or a script for a shell.
    folder: str = ""
    script: str = ""
    # With one of these options, it runs nothing.
    idle: str = ""
    # With one of these it doesn't wait for the command, or doesn't pass its status on.
    detached: str = ""
    status: Status = "same"
    # It joins the command's words and has a shell read them.
    joins: bool = False
    # The command runs on another machine or in a container, in a folder that isn't known.
    is_remote: bool = False
    # The command is named by its package, perhaps with a version.
    takes_package: bool = False

    def __call__(self, command: Command) -> Iterator[Inner]:
        for subcommand in self.subcommands.split(","):
            arguments = self._after(subcommand.split(), command.arguments)
            if arguments is not None:
                yield from self._inner(command, arguments)

    def _options(self, arguments: list[str]) -> Options:
        return Options(arguments, f"{self.valued} {self.folder} {self.script}", stops=True)

    def _after(self, subcommand: list[str], arguments: list[str]) -> list[str] | None:
        """Return the arguments without a subcommand's words, or None if they are for another subcommand."""
        for word in subcommand:
            operands = self._options(arguments).operands
            if operands[:1] != [word]:
                return None
            arguments = arguments[: len(arguments) - len(operands)] + operands[1:]
        return arguments

    def _inner(self, command: Command, arguments: list[str]) -> Iterator[Inner]:
        options = self._options(arguments)
        for _ in range(self.leading):  # options may follow these operands too
            arguments = arguments[: len(arguments) - len(options.operands)] + options.operands[1:]
            options = self._options(arguments)
        if options.has(self.idle):
            return
        folder = None if self.is_remote else folder_at(options.value(self.folder), command.folder)
        status = "hidden" if options.has(self.detached) else self.status
        words = list(dropwhile(lambda word: word == "-" or ASSIGNMENT.match(word), options.operands))
        if options.has(self.script):
            yield InnerScript(" ".join([*options.values(self.script), *words]), folder, command.stdin, status)
        elif self.joins and words:
            yield InnerScript(" ".join(words), folder, command.stdin, status)
        elif words:
            if self.takes_package:
                words[0] = _PACKAGE_VERSION.sub("", words[0])
            yield Command(words, folder, command.stdin, status)
            later_words = self._after_unlisted_value(options, words)
            if later_words:
                yield Command(later_words, folder, command.stdin, status)
        elif command.stdin and (self.joins or command.program == "sudo"):  # it then starts a shell
            yield InnerScript(command.stdin, folder, status=status)

    def _after_unlisted_value(self, options: Options, words: list[str]) -> list[str]:
        """Return the command that follows if the first word is no program, but the value of an unlisted option."""
        may_lack_value = any(name.startswith("--") and not values for name, values in options.flags.items())
        if not may_lack_value or words[0] in _COMMON_PROGRAMS or words[0] in _BY_NAME:
            return []
        later_words = self._options(words[1:]).operands
        return later_words if later_words and later_words[0].rpartition("/")[2] in _COMMON_PROGRAMS else []


def _shell(command: Command) -> Iterator[Inner]:
    arguments = [f"-{word[1:]}" if word.startswith("+") else word for word in command.arguments]
    options = Options(arguments, "-o -O --rcfile --init-file", stops=True)
    option_count = len(arguments) - len(options.operands)
    own_options = [option for option in command.arguments[:option_count] if option != "--"]
    operands = command.arguments[option_count:]
    if options.has("-n --version --help"):
        return
    if options.has("-c"):
        if operands:
            yield InnerScript(operands[0], command.folder, command.stdin, options=own_options, arguments=operands[2:])
    elif operands and not options.has("-s") and operands[0] not in _STANDARD_INPUT:
        yield _script_file(operands, command)
    elif command.stdin is not None:
        yield InnerScript(command.stdin, command.folder, options=own_options, arguments=operands)


def _uv(command: Command) -> Iterator[Inner]:
    if command.arguments[:1] == ["pip"]:
        yield Command(command.arguments, command.folder, command.stdin, "same")
    for inner in _UV_RUN(command):
        yield inner
        if isinstance(inner, Command) and inner.program.endswith(".py"):  # uv gives a script to Python
            yield Command(["python", *inner.words], inner.folder, inner.stdin, inner.status)


def _after_dashes(command: Command) -> Iterator[Inner]:
    """Follow a program that sets up an environment for what comes after `--`, as in `mise exec node@22 -- npm test`."""
    words = list(dropwhile(lambda word: word != "--", command.arguments))[1:]
    if words:
        yield Command(words, command.folder, command.stdin, "same")


def _source(command: Command) -> Iterator[Inner]:
    if command.arguments[:1] == ["/dev/stdin"]:
        yield InnerScript(command.stdin or "", command.folder, is_in_same_shell=True)
    elif command.arguments:
        yield _script_file(command.arguments, command)


def _script_file(words: list[str], command: Command) -> Command:
    """Return the command that a script is. One that another command prints, as in `bash <(curl ...)`, is unknown."""
    return Command([UNKNOWN] if words[0].startswith("/dev/") else words, command.folder, command.stdin)


def _eval(command: Command) -> Iterator[Inner]:
    yield InnerScript(" ".join(command.arguments), command.folder, command.stdin, is_in_same_shell=True)


def _su(command: Command) -> Iterator[Inner]:
    options = Options(command.arguments, "-c -s -g --command --shell")
    is_login = "-" in options.operands or options.has("-l --login")
    script = options.value("-c --command") or command.stdin or ""
    yield InnerScript(script, None if is_login else command.folder)


def _package_bin(command: Command) -> Iterator[Inner]:
    """Read `yarn jest`. Any other name there may be a script of package.json, or a subcommand such as `rm`."""
    if command.arguments and command.arguments[0] in _PACKAGE_BINS:
        yield Command(command.arguments, command.folder, command.stdin)


def _other_language(command: Command) -> Iterator[Inner]:
    """Stand for a shell whose language isn't parsed."""
    if command.arguments or command.stdin:
        yield Command([UNKNOWN], command.folder)


def _python(command: Command) -> Iterator[Inner]:
    options = Options(command.arguments, "-m -c -W -X", stops=True, final="-m -c")
    if options.has("-m"):
        yield Command([*options.values("-m"), *options.operands], command.folder, command.stdin)
    elif not options.has("-c") and options.operands:
        script = options.operands[0]
        # The inside of a script isn't seen, so one with an unknown name hides no more than any other.
        if script not in _STANDARD_INPUT and UNKNOWN not in script and not isinstance(script, Glob):
            yield Command(options.operands, command.folder, command.stdin)


def _xargs(command: Command) -> Iterator[Inner]:
    valued = "-I -n -P -L -s -d -E -a --max-args --max-procs --delimiter --arg-file"
    options = Options(command.arguments, valued, attached="-i", stops=True)
    words = options.operands or ["echo"]
    text = command.stdin
    if text is None or options.has("-a --arg-file -d --delimiter"):
        text = UNKNOWN
    if options.has("-I -i --replace"):
        placeholder = options.value("-I -i --replace") or "{}"
        lines = [text] if isinstance(text, Glob) else [line.strip() for line in text.splitlines()]
        for line in lines:
            yield Command([filled(word, placeholder, line) for word in words], command.folder, status="if-ok")
    else:
        yield Command([*words, *_items(text)], command.folder, status="if-ok")


def _items(text: str) -> list[str]:
    """Split the input of `xargs` into arguments."""
    if isinstance(text, Glob):
        return [text]
    return [UNKNOWN] if any(quote in text for quote in "'\"\\") else text.split()


def _parallel(command: Command) -> Iterator[Inner]:
    operands = Options(command.arguments, "-j -n -N -a -S --jobs", stops=True).operands
    template = " ".join(takewhile(lambda word: not word.startswith(":::"), operands))
    script, count = re.subn(r"\{[\d./#%]*\}", "$ITEM", template)
    yield InnerScript(script if count else f"{script} $ITEM", command.folder, status="if-ok")


def _tmux(command: Command) -> Iterator[Inner]:
    operands = Options(command.arguments, "-L -S -f", stops=True).operands
    words = Options(operands[1:], "-t -s -n -c -x -y -e", stops=True).operands
    if operands[:1] in (["send-keys"], ["send"]):
        keys = ["\n" if word in ("Enter", "C-m") else word for word in words if word == "C-m" or word[:2] != "C-"]
        yield InnerScript("".join(keys), None, status="hidden")
    elif operands[:1] in (["new"], ["new-session"], ["new-window"], ["split-window"]):
        yield InnerScript(" ".join(words), None, status="hidden")


def _any_of(*wrappers: Callable[[Command], Iterable[Inner]]) -> Callable[[Command], Iterable[Inner]]:
    return lambda command: [inner for wrapper in wrappers for inner in wrapper(command)]


_UV_OPTIONS = (
    "-p -w --python --with --with-editable --with-requirements --from --project --package --extra --group --only-group "
    "--no-group --no-extra --env-file --index --index-url --extra-index-url --default-index --cache-dir --config-file "
    "--color --resolution --prerelease --exclude-newer --link-mode --python-preference --index-strategy "
    "-i -f -P --find-links --upgrade-package --reinstall-package --refresh-package --python-platform"
)
_CONTAINER_OPTIONS = (
    "-e -u -w -v -p -f -l -m -h -H --env --env-file --user --workdir --volume --publish --name --network --net --mount "
    "--entrypoint --platform --file --label --memory --cpus --gpus --add-host --cap-add --context --project-name "
    "--profile --restart --hostname --shm-size --pull --security-opt --device --tmpfs --ulimit"
)
_UV_RUN = Wrapper(_UV_OPTIONS, "run, tool run", folder="--directory", takes_package=True)

_WRAPPERS: dict[str, Callable[[Command], Iterable[Inner]]] = {
    "bash sh zsh dash ksh ash fish": _shell,
    "source .": _source,
    "eval": _eval,
    "powershell pwsh cmd": _other_language,
    "python py": _python,
    "xargs": _xargs,
    "parallel": _parallel,
    "find": run_by_find,
    "tmux": _tmux,
    "sudo doas": Wrapper("-u -g -h -p -C -R -T -U --user --group", folder="-D --chdir", idle="-l -v", detached="-b"),
    "su": _su,
    "env": Wrapper("-u --unset", folder="-C --chdir", script="-S --split-string"),
    "timeout gtimeout": Wrapper("-s -k --signal --kill-after", leading=1),
    "time": Wrapper("-f -o --format --output"),
    "nice ionice": Wrapper("-n -c --adjustment"),
    "stdbuf": Wrapper("-i -o -e"),
    "command": Wrapper(idle="-v -V"),
    "exec": Wrapper("-a"),
    "builtin nohup busybox unbuffer caffeinate chronic noglob cross-env valgrind": Wrapper(),
    "setsid coproc": Wrapper(status="hidden"),
    "strace ltrace": Wrapper("-e -o -p -s -u -E"),
    "xvfb-run": Wrapper("-n -s -e -f --server-args"),
    "taskset gosu": Wrapper(leading=1),
    "flock": Wrapper("-w -E --timeout", leading=1, script="-c --command"),
    "script": Wrapper(leading=1, script="-c --command", status="hidden"),
    "watch": Wrapper("-n --interval", joins=True, status="hidden"),
    "screen": Wrapper("-S -c -p", idle="-X -r -x", status="hidden"),
    "nix-shell": Wrapper("-p -A -I", script="--run --command"),
    "chroot": Wrapper(leading=1, is_remote=True),
    "ssh": Wrapper("-b -c -D -E -F -i -J -l -L -o -p -R -S -W", leading=1, detached="-f", joins=True, is_remote=True),
    "docker podman docker-compose": Wrapper(
        _CONTAINER_OPTIONS,
        "exec, run, compose exec, compose run, container exec, container run",
        leading=1,
        detached="-d --detach",
        is_remote=True,
    ),
    "kubectl": Wrapper("-n -c --namespace --container --context", "exec", leading=1, is_remote=True),
    "uv": _uv,
    "uvx": Wrapper(_UV_OPTIONS, folder="--directory", takes_package=True),
    "pipx": Wrapper("--spec --python", "run", takes_package=True),
    "poetry pipenv pdm hatch rye pixi": Wrapper("-e -p -P --environment --project", "run", folder="-C --directory"),
    "conda mamba micromamba": Wrapper("-n -p --name --prefix", "run", folder="--cwd"),
    "coverage": Wrapper("--source --include --omit --rcfile --data-file --context", "run"),
    "npx bunx pnpx": Wrapper("-p -w --package --workspace", script="-c --call", takes_package=True),
    "npm pnpm yarn bun": _any_of(
        _package_bin,
        Wrapper(
            "-p -F --package --workspace --filter",
            "exec, dlx, x",
            folder="-C --prefix --dir --cwd",
            script="--call",
            takes_package=True,
        ),
    ),
    "bundle rbenv pyenv asdf": Wrapper(subcommands="exec"),
    "mise op doppler dotenv dotenvx": _after_dashes,
    "direnv": Wrapper(subcommands="exec", leading=1),
    "git": _any_of(
        Wrapper(GIT_OPTIONS, "bisect run", status="hidden"),
        Wrapper(GIT_OPTIONS, "submodule foreach", status="hidden", joins=True, is_remote=True),
    ),
}
_BY_NAME = {name: wrapper for names, wrapper in _WRAPPERS.items() for name in names.split()}


def run_by(command: Command) -> Iterable[Inner]:
    """Return the commands and scripts that a command runs."""
    name = "python" if _VERSIONED_PYTHON.fullmatch(command.program) else command.program
    wrapper = _BY_NAME.get(name)
    return wrapper(command) if wrapper else ()
