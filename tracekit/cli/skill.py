"""The `skill` command, which prints instructions for a coding agent."""

from pathlib import Path


def skill() -> None:
    """Print a SKILL.md that teaches a coding agent to triage a failing suite.

    \b
    Example:
      tracekit skill > .claude/skills/tracekit/SKILL.md
    """
    print(Path(__file__).with_name("SKILL.md").read_text(encoding="utf-8"), end="")
