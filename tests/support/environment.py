"""An environment in which no test can reach a real provider, or use a real key."""

import os
import re
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"
KEY = "made-up-key-0123456789abcdef"

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the shared data is not beside this checkout")

_FOREIGN = re.compile(
    r"OPENAI|ANTHROPIC|CLAUDE|CODEX|GOOGLE|GEMINI|AZURE|OLLAMA|TRACEKIT|AWS_|GITHUB_|GIT_(?!SSL)"
    r"|(?i:(https?|all|no)_proxy$)|NO_COLOR|FORCE_COLOR|EDITOR|VISUAL|VIRTUAL_ENV"
)


def foreign_variables():
    return [name for name in os.environ if _FOREIGN.match(name)]


def isolate():
    for name in foreign_variables():
        del os.environ[name]
    os.environ.update(OPENAI_API_KEY=KEY, ANTHROPIC_API_KEY=KEY)
    # Users' commands start from cached bytecode. Without it, each one here would compile tracekit again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False
