"""What the app rests on, without a screen."""

import pytest

from tracekit.tui.blocks import FoldableText
from tracekit.tui.editor import editor_command


@pytest.mark.parametrize(
    "text",
    ["word " * 3000, "x" * 9000, "日本語\n" * 3000, "[" * 5000 + "]" * 5000, '{"a": [1.50, 1e3], "a": "{"}'],
    ids=len,
)
def test_unfolded_content_fits_and_loses_nothing(text):
    block = FoldableText(text).block("key")
    lines = [line for one in (block, *block.children()) for line in one.draw(60, True)]
    assert max(line.cell_len for line in lines) <= 60
    assert "".join("".join(line.plain for line in lines).split()) == "".join(text.split())


def test_editors_are_told_the_line_in_their_own_way(monkeypatch):
    assert editor_command("/g.yaml", 7) == ["vi", "+7", "/g.yaml"]
    monkeypatch.setenv("EDITOR", "code --wait")
    assert editor_command("/g.yaml", 7) == ["code", "--wait", "--goto", "/g.yaml:7"]
