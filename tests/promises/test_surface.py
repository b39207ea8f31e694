"""A program written against a release keeps working: lines may be added to surface.txt, and never changed."""

import inspect
import json
import shutil
from pathlib import Path

import msgspec
from typer.main import get_command

import tracekit
from tests.support.chat import asks, said, user
from tests.support.environment import ROOT
from tests.support.traffic import chat, store_traffic
from tests.support.workspace import Workspace
from tracekit.checks.matchers import OPERATORS
from tracekit.cli import build_app
from tracekit.core.settings import Settings
from tracekit.grading.schema import grader_schema
from tracekit.importers.formats import IMPORTERS
from tracekit.index.database import VIEWS
from tracekit.transcripts.protocols import PROTOCOLS

PROMISED = set(Path(__file__).with_name("surface.txt").read_text().splitlines())
# Keys under these are the user's own, or counts.
OPEN_KEYS = ("facts", "pass_hat_k", "pass_at_k")


def python_names():
    for name in tracekit.__all__:
        yield f"python {name}"
        if inspect.isfunction(value := getattr(tracekit, name)):
            yield from (f"python {name}({parameter})" for parameter in inspect.signature(value).parameters)


def commands():
    for name, command in get_command(build_app()).commands.items():
        yield f"command {name}"
        for option in command.params:
            yield from (f"command {name} {flag}" for flag in option.opts if flag.startswith("-"))
            yield from (f"command {name} {option.opts[0]}={choice}" for choice in getattr(option.type, "choices", ()))
    yield from (f"command import --from={name}" for name in IMPORTERS.built_in_names)


def schema_keys(schema, path):
    for key, inner in schema.get("properties", {}).items():
        yield f"{path}{key}"
        yield from schema_keys(inner, f"{path}{key}.")
    for inner in (*schema.get("anyOf", ()), schema.get("items"), schema.get("additionalProperties")):
        yield from schema_keys(inner, path) if isinstance(inner, dict) else ()


def json_keys(value, path):
    for item in value if isinstance(value, list) else ():
        yield from json_keys(item, path)
    for key, item in value.items() if isinstance(value, dict) else ():
        yield f"{path}{key}"
        yield from json_keys(item, f"{path}{key}.") if key not in OPEN_KEYS else ()


def outputs(tk):
    """Of a store in which every list that a command prints has something in it."""
    tk.copy_shipped()
    for folder in ("graders", "traces"):
        shutil.copytree(tk.path / folder, tk.path / "earlier" / folder)
    shutil.copytree(ROOT / "examples/recall-traces/recall", tk.path / "traces/recall")
    shutil.copy(ROOT / "examples/recall.yaml", tk.path / "graders")
    tk.grader("{scenario: '*', pass_if: 2/3, checks: [max_seconds: 1, does_not_call: stock_levle]}")
    first = tk.project.catalog.runs[0].id
    asked = [["grade", "--against", "earlier"], ["audit"], ["list"], ["show", first], ["run", "--dry-run"]]
    for command in [*asked, ["report", "--by", "model"], ["compare", "shop", "smollm2"], ["timing", first]]:
        yield from json_keys(tk.json(*command), f"json {command[0]} ")
    yield from json_keys(tk.json("fix"), "json fix ")
    traffic = [chat([user("Hi.")], said("Hello.")), chat([user("Rate this: Hello.")], asks(("rate", "{")))]
    [doubtful] = [one for one in store_traffic(tk, *traffic) if one.caveats.readings and one.gaps]
    yield from json_keys(tk.json("show", doubtful.run.id), "json show ")
    yield from json_keys(tk.json("compare", "shop", "smollm2", "--by", "category"), "json compare ")
    yield from json_keys(tk.json("grade", "--judge", "openai/gpt-4o", "--dry-run"), "json grade --dry-run ")
    yield from outputs_of_other_projects(tk)
    [path, *_] = tk.path.glob("traces/shop/*.trace")
    path.write_bytes(path.read_bytes()[:-200] + bytes(1) + path.read_bytes()[-199:])
    yield from json_keys(tk.json("verify"), "json verify ")


def copy_of_store(tk, name):
    return Workspace(shutil.copytree(Path(__file__).with_name("stores") / name, tk.path / name))


def outputs_of_other_projects(tk):
    """Of a table of cases, a coding agent with a workspace, runs with pins and tags, and forks."""
    quiz = Workspace(shutil.copytree(ROOT / "examples/quiz", tk.path / "quiz"), tk.warm)
    yield from json_keys(quiz.json("grade"), "json grade ")
    coding = copy_of_store(tk, "format-2")
    yield from json_keys(coding.json("show", coding.project.catalog.runs[0].id), "json show ")
    reviewed = copy_of_store(tk, "format-1-reviewed")
    yield from json_keys(reviewed.json("audit", "--truth", "pins"), "json audit ")
    yield from json_keys(reviewed.json("show", reviewed.project.catalog.runs[-1].id), "json show ")
    forks = copy_of_store(tk, "format-2-forks")
    parent = forks.project.catalog.runs[0].id
    yield from json_keys(forks.json("fork", parent, "--round", 2, "--dry-run"), "json fork --dry-run ")


def surface(tk):
    yield from (*python_names(), *commands(), *outputs(tk))
    for name, schema in json.loads(grader_schema())["$defs"].items():
        yield from schema_keys(schema, f"yaml {name} ")
    yield from (f"yaml operator {name}" for name in OPERATORS)
    yield from (f"toml protocol {name}" for name in PROTOCOLS.built_in_names)
    for name, schema in msgspec.json.schema(Settings)["$defs"].items():
        yield from schema_keys(schema, f"toml {name} ")
    database = tk.project.database()
    yield from (f"sql {view}.{column}" for view in VIEWS for column in database.query(f"from {view}").columns)


def test_nothing_promised_is_gone_and_nothing_is_public_by_accident(tk):
    found, promised = set(surface(tk)), {line for line in PROMISED if not line.startswith("attribute ")}
    assert sorted(promised - found) == [], "programs written against a release use these"
    assert sorted(found - promised) == [], "if these are meant to be public for ever, add them to surface.txt"


def test_the_documented_attributes_are_there():
    for line in (line for line in PROMISED if line.startswith("attribute ")):
        name, attribute = line.split()[1].split(".")
        holder = getattr(tracekit, name)
        assert hasattr(holder, attribute) or attribute in inspect.get_annotations(holder), line
