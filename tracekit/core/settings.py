"""The project's settings, from the optional `tracekit.toml`."""

import re
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from tracekit.core.errors import FileError
from tracekit.core.patterns import BadPattern, check_pattern
from tracekit.core.text import did_you_mean

FILE_NAME = "tracekit.toml"

_Dollars = Annotated[float, Meta(ge=0)]


class Price(Struct, forbid_unknown_fields=True):
    """A model's prices, in US dollars per million tokens. By default, cached tokens cost as much as other input."""

    input: _Dollars
    output: _Dollars
    cache_read: _Dollars | None = None
    cache_write: _Dollars | None = None


class SecretSettings(Struct, forbid_unknown_fields=True):
    """The `[secrets]` table."""

    patterns: list[str] = []
    keep_headers: list[str] = []


class ReplaySettings(Struct, forbid_unknown_fields=True):
    """The `[replay]` table."""

    mask_paths: list[str] = []
    mask_patterns: list[str] = []


class ToolSettings(Struct, forbid_unknown_fields=True):
    """An entry under `[tools]`. It names the arguments in which a tool takes a command, a path or a patch."""

    runs: str | list[str] = []
    reads: str | list[str] = []
    edits: str | list[str] = []
    patch: str | list[str] = []
    folder: str | None = None  # the argument that says where the tool works
    keeps_folder: bool = False  # a `cd` holds for the next call
    exit_code: str | None = None  # a pattern for the result, whose one group is the exit code


class Settings(Struct, forbid_unknown_fields=True):
    """The whole of `tracekit.toml`."""

    store: str = "traces"
    graders: str = "graders"
    max_body_mb: Annotated[float, Meta(gt=0)] = 256
    max_diff_mb: Annotated[float, Meta(gt=0)] = 10
    failure_modes: list[str] = []
    min_pass_rate: str | float | None = None
    judge: str | None = None  # PROVIDER/MODEL
    reply_from: list[str] = []
    answer_tools: list[str] | None = None  # None for the usual ones
    agents: dict[str, str] = {}
    roles: dict[str, str] = {}
    protocols: dict[str, str] = {}
    tools: dict[str, ToolSettings] = {}
    prices: dict[str, Price] = {}
    secrets: SecretSettings = msgspec.field(default_factory=SecretSettings)
    replay: ReplaySettings = msgspec.field(default_factory=ReplaySettings)


def is_agent_name(entry: str) -> bool:
    """Say whether an entry of `reply_from` is a single word, which names an agent. Any other is a pattern."""
    return re.fullmatch(r"[\w-]+", entry) is not None


def find_settings(*folders: Path) -> Path | None:
    """Find the nearest settings file in one of `folders` or above it, within the same repository."""
    for start in folders:
        for folder in (start, *start.parents):
            if (folder / FILE_NAME).is_file():
                return folder / FILE_NAME
            if (folder / ".git").exists():
                break
    return None


def load_settings(path: Path) -> Settings:
    import tomllib

    try:
        document = tomllib.loads(path.read_text("utf-8-sig"))
        _refuse_misplaced_keys(document)
        _refuse_unknown_keys(document, Settings)
        _check_tools(document.get("tools"))
        settings = msgspec.convert(document, Settings)
        _check_agent_names(settings)
        prompt_patterns = [*settings.roles.values(), *settings.agents.values()]
        prompt_patterns += [entry for entry in settings.reply_from if entry not in settings.agents]
        for pattern in (*prompt_patterns, *settings.secrets.patterns, *settings.replay.mask_patterns):
            check_pattern(pattern)
    except msgspec.ValidationError as error:
        raise FileError(str(path), None, _with_key_first(error)) from None
    except UnicodeDecodeError:
        raise FileError(str(path), None, "it is not UTF-8 text, which TOML requires; save it as UTF-8") from None
    except (OSError, ValueError, BadPattern) as error:
        raise FileError(str(path), None, str(error)) from None
    return settings


def _check_tools(tools: object) -> None:
    """Check the entries under `[tools]` one by one, so that a message can name the tool."""
    if not isinstance(tools, dict):
        return
    for name, entry in tools.items():
        try:
            if not isinstance(entry, dict):
                raise ValueError('expected a table that names its arguments, such as {runs = "command"}')
            _refuse_unknown_keys(entry, ToolSettings)
            pattern = msgspec.convert(entry, ToolSettings).exit_code
            if pattern is not None:
                check_pattern(pattern)
                if re.compile(pattern).groups != 1:
                    raise ValueError("exit_code: the pattern needs one group in parentheses, around the number")
        except msgspec.ValidationError as error:
            raise ValueError(f"[tools]: {name}: {_with_key_first(error)}") from None
        except (ValueError, BadPattern) as error:
            raise ValueError(f"[tools]: {name}: {error}") from None


def _check_agent_names(settings: Settings) -> None:
    if "main" in settings.agents:
        raise ValueError("[agents]: `main` always means whoever answers the user, so choose another name")
    for table, names in (("agents", settings.agents), ("roles", settings.roles)):
        for name, pattern in names.items():
            if not pattern.strip():
                raise ValueError(f"[{table}]: the pattern of {name!r} is empty, so it would match every conversation")
    for entry in settings.reply_from:
        if not entry.strip() or (is_agent_name(entry) and entry not in settings.agents):
            suggestion = did_you_mean(entry, settings.agents) if settings.agents else ""
            raise ValueError(f"reply_from: {entry!r} is not a name under [agents]{suggestion}")


def _with_key_first(error: msgspec.ValidationError) -> str:
    """Turn "Expected `str` - at `$.store`" into "store: expected `str`"."""
    problem, _, key = str(error).rstrip("`").partition(" - at `$.")
    if not key:
        return str(error)
    return f"{key}: {problem[:1].lower()}{problem[1:]}"


def _refuse_misplaced_keys(document: dict[str, Any]) -> None:
    """Catch a line that was added at the end of the file, where TOML makes it part of the last table."""
    for name, table in document.items():
        if not isinstance(table, dict):
            continue
        for key, value in table.items():
            # `judge` and `roles` are also fair names for a role or an agent, whose value is a pattern.
            is_judge = key == "judge" and re.fullmatch(r"(openai|anthropic)/\S+", str(value))
            is_roles = key == "roles" and isinstance(value, dict)
            if is_judge or is_roles or key in ("reply_from", "answer_tools", "min_pass_rate"):
                raise ValueError(f"`{key}` is under [{name}]; move it to the top of the file, before any table")


def _refuse_unknown_keys(table: dict[str, Any], shape: type[Struct]) -> None:
    fields = {field.name: field.type for field in msgspec.structs.fields(shape)}
    for key, value in table.items():
        if key not in fields:
            raise ValueError(f"unknown setting {key!r}{did_you_mean(key, fields)}")
        if isinstance(value, dict) and hasattr(fields[key], "__struct_fields__"):
            _refuse_unknown_keys(value, fields[key])
