"""What is known of how particular programs read their arguments. Any other is taken to follow the usual conventions."""

from tracekit.core.lazy_regex import lazy_regex

# These are installed under several names, such as `python`, `python3` and `python3.12`.
WITH_A_VERSION = lazy_regex(r"(?P<name>python|pypy|pip|ruby|perl|php|lua)(?:(?P<major>[0-9]+)(?P<minor>\.[0-9.]+)?)?")

# These write long flags with one dash, as in `find -delete`, and never group short ones.
WITHOUT_GROUPED_FLAGS = frozenset(
    {"clang", "ffmpeg", "find", "g++", "gcc", "go", "gofmt", "java", "javac", "openssl", "terraform", "xcodebuild"}
)

# Short flags whose value is often attached, and would be taken for more flags, as in `curl -XPOST`.
FLAGS_WITH_A_WORD = {"curl": ("-X",), "kubectl": ("-n", "-o"), "pytest": ("-k", "-m", "-n", "-p")}

# Flags that mean the same, each with the spelling that stands for all. The key is a program, or git with a subcommand.
SYNONYMS = {
    "rm": {"-R": "-r", "--recursive": "-r", "--force": "-f"},
    "cp": {"-R": "-r", "--recursive": "-r", "--force": "-f"},
    "mv": {"--force": "-f"},
    "chmod": {"--recursive": "-R"},
    "chown": {"--recursive": "-R"},
    "sed": {"--in-place": "-i"},
    "curl": {"--request": "-X", "--data": "-d", "--insecure": "-k"},
    "kubectl": {"--namespace": "-n"},
    "npm": {"--global": "-g"},
    "git add": {"--all": "-A", "--force": "-f"},
    "git checkout": {"--force": "-f"},
    "git clean": {"--force": "-f"},
    "git commit": {"--all": "-a", "--message": "-m", "--no-verify": "-n"},
    "git push": {"--delete": "-d", "--force": "-f"},
}

# Other names for a subcommand, by program.
SUBCOMMAND_ALIASES = {"npm": {"i": "install", "add": "install", "t": "test"}, "pnpm": {"i": "install", "t": "test"}}

# These are programs of their own, and also subcommands: `docker-compose` is `docker compose`.
PLUGINS = ("docker-compose", "podman-compose", "git-filter-repo", "git-lfs")

# These do one task at a time, and a later word may be a folder or a package: `go vet ./test` tests nothing.
WITH_ONE_TASK = frozenset({"bun", "cargo", "go", "npm", "pnpm", "yarn"})
TASKS = frozenset(
    {
        *("add", "build", "check", "clippy", "eslint", "fmt", "format", "help", "install", "lint", "list", "prettier"),
        *("remove", "test", "uninstall", "vet", "view"),
    }
)

# With one of these flags, a test runner or a linter only describes itself or its tests.
_ABOUT_ITSELF = ("--help", "--version")
IDLE_FLAGS = {
    "pytest": (*_ABOUT_ITSELF, "-h", "-V", "--collect-only", "--co", "--fixtures", "--markers", "--setup-plan"),
    "unittest": ("--help", "-h"),
    "tox": (*_ABOUT_ITSELF, "-l", "--listenvs"),
    "jest": (*_ABOUT_ITSELF, "--listTests", "--showConfig"),
    "cargo": ("--no-run",),
    "cargo test": ("--help", "--list"),
    "go test": ("--help", "-help", "-h", "-list"),
    "make": (*_ABOUT_ITSELF, "-n", "--dry-run"),
    **dict.fromkeys(["vitest", "mocha", "ruff", "mypy", "eslint", "tsc"], _ABOUT_ITSELF),
}

# git's own options that take the next word, which is then not the subcommand.
GIT_OPTIONS_WITH_A_VALUE = frozenset({"-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env"})
# These are common words, so they count only as the subcommand: `git stash push` and `git commit -m push` push nothing.
GIT_SUBCOMMANDS = frozenset(
    {
        *("add", "apply", "branch", "checkout", "clean", "clone", "commit", "config", "diff", "fetch", "init", "log"),
        *("merge", "mv", "pull", "push", "rebase", "reset", "restore", "revert", "rm", "show", "stash", "status"),
        *("switch", "tag"),
    }
)
