"""Draw docs/browse.svg from the shipped traces: `python docs/screenshot.py [OUTPUT]`."""

import asyncio
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

from tracekit.project.project import Project
from tracekit.tui.app import BrowseApp

ROOT = Path(__file__).resolve().parents[1]
SIZE = (160, 25)


async def wait_until(pilot, is_ready):
    async with asyncio.timeout(60):
        while not is_ready():
            await pilot.pause(0.05)
    await pilot.pause(0.5)


async def draw():
    """Return the overview as SVG, after `x` and Enter have widened the pattern that is too narrow."""
    app = BrowseApp(Project("traces", "graders"))
    async with app.run_test(size=SIZE) as pilot:

        def is_idle():
            return app.state and not app.activity and all(worker.is_finished for worker in app.workers)

        async def press(*keys):
            for key in keys:
                await wait_until(pilot, is_idle)
                await pilot.press(key)
            await wait_until(pilot, is_idle)

        await press("a", "n", "x", "enter")
        await wait_until(pilot, lambda: app.state.flips)
        await press("G")
        return app.export_screenshot(title="tracekit browse")


def self_contained(svg):
    """Remove the font that Rich links to, which a page that shows the picture wouldn't load anyway."""
    svg = re.sub(r"@font-face \{.*?\}", "", svg, flags=re.S)
    svg = svg.replace("Fira Code", "Menlo, 'DejaVu Sans Mono', Consolas")
    svg = svg.replace("<svg ", '<svg xml:space="preserve" ', 1)
    return "".join(f"{line.strip()}\n" for line in svg.splitlines() if line.strip())


def main():
    output = Path(sys.argv[1] if len(sys.argv) > 1 else ROOT / "docs/browse.svg").resolve()
    os.environ.pop("NO_COLOR", None)
    with tempfile.TemporaryDirectory() as copy:
        for folder in ("traces", "graders"):
            shutil.copytree(ROOT / folder, Path(copy, folder), ignore=shutil.ignore_patterns(".cache"))
        os.chdir(copy)
        output.write_text(self_contained(asyncio.run(draw())), "utf-8")


if __name__ == "__main__":
    main()
