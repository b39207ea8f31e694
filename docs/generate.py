"""Writes the files of this folder that are made from the code: `python docs/generate.py`."""

from pathlib import Path

from typer.main import get_command

from tracekit.cli import build_app
from tracekit.grading.schema import grader_schema


def commands_page():
    group = get_command(build_app())
    sections = [
        "# Commands",
        "What `--help` prints. Shell completion is set up with `tracekit --install-completion`;\n"
        "Tab then offers commands, flags, and the store's recordings, scenarios, models and run ids.",
    ]
    for name, command in {"": group, **group.commands}.items():
        context = command.context_class(command, info_name=f"tracekit {name}".strip(), terminal_width=110)
        if name:
            sections.append(f"## {name}")
        sections.append(f"```text\n{command.get_help(context)}\n```")
    return "\n\n".join(sections) + "\n"


GENERATED = {"commands.md": commands_page, "grader.schema.json": grader_schema}

if __name__ == "__main__":
    for name, make in GENERATED.items():
        Path(__file__).with_name(name).write_text(make())
