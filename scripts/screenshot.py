"""Photograph the real app for the manual. It needs chromium-headless-shell and DejaVu Sans Mono."""

import asyncio
import os
import re
import subprocess
import tempfile
from pathlib import Path

from ikp_wb.cli.demo import SAMPLE
from ikp_wb.tui.app import WorkbenchApp
from ikp_wb.tui.overview.screen import OverviewScreen
from ikp_wb.tui.screens.function import FunctionScreen
from ikp_wb.workbench.program import open_program

ROOT = Path(__file__).resolve().parent.parent
# The picture, the kernel asked for, the keys pressed first, and the terminal's size.
SHOTS = (
    ("screenshot-run.png", None, ("shift+tab",), (130, 32)),
    ("screenshot.png", "spill_hot", (), (160, 50)),
    ("screenshot-graph.png", "four_way", ("5", "F", "escape", "g"), (160, 50)),
)


def save_png(svg: str, path: Path) -> None:
    """Render Textual's SVG with a local font, sized so that box-drawing characters meet."""
    svg = re.sub(r"@font-face \{.*?\}", "", svg, flags=re.DOTALL).replace("Fira Code", "DejaVu Sans Mono")
    svg = re.sub(r' clip-path="url\(#[\w-]+-line-\d+\)"', "", svg).replace("font-size: 20px", "font-size: 20.6px")
    width, height = (round(float(side)) for side in re.findall(r'viewBox="0 0 ([\d.]+) ([\d.]+)"', svg)[0])
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        page = Path(scratch, "page.html")
        page.write_text(f'<meta charset="utf-8"><body style="margin:0;width:{width}px">{svg}', encoding="utf-8")
        command = [
            "chromium-headless-shell",
            "--headless",
            "--no-sandbox",
            "--hide-scrollbars",
            "--disable-lcd-text",
            "--default-background-color=00000000",
        ]
        command += [f"--screenshot={path}", f"--window-size={width},{height}", f"--user-data-dir={scratch}/profile"]
        subprocess.run([*command, page.as_uri()], check=True, capture_output=True)


async def photograph(kernel: str | None, keys: tuple[str, ...], size: tuple[int, int]) -> str:
    program = open_program(SAMPLE)
    app = WorkbenchApp(program, program.select(kernel))
    async with app.run_test(size=size) as pilot:
        while not isinstance(app.screen, FunctionScreen | OverviewScreen):
            await pilot.pause()
        await app.workers.wait_for_complete()
        await pilot.press(*keys)
        await pilot.pause()
        command = "ikp-wb analyze demo.ikp"
        return app.export_screenshot(title=f"{command} -k {kernel}" if kernel else command)


def main() -> None:
    os.environ.pop("NO_COLOR", None)
    os.environ.update(COLORTERM="truecolor", IKP_WB_THEME="dark")
    for name, kernel, keys, size in SHOTS:
        save_png(asyncio.run(photograph(kernel, keys, size)), ROOT / "docs" / name)


if __name__ == "__main__":
    main()
