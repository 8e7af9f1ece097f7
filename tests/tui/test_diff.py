import asyncio
import re

import pytest

from ikp_wb.tui.diff.app import DiffApp
from ikp_wb.workbench.build_diff import diff_programs
from tests.builds import SPILLING_LINE, built
from tests.support import CUBINS
from tests.tui.driving import LARGE, SMALL, User, program_at


class Reader(User):
    async def settle(self):
        await self.pilot.pause()
        await self.app.workers.wait_for_complete()
        return await super().settle()

    @property
    def cursor(self):
        """The code's row under the cursor."""
        return [line for line in self.screen.splitlines() if line[1] in "▸>"][-1]


def drive(old, new, script, size=LARGE, ascii_only=False):
    async def run():
        programs = program_at(old), program_at(new)
        async with DiffApp(*programs, diff_programs(*programs), ascii_only).run_test(size=size) as pilot:
            reader = Reader(pilot)
            await reader.settle()
            await script(reader)

    asyncio.run(run())


@pytest.mark.parametrize("size", [SMALL, LARGE])
def test_it_opens_on_the_worst_change_with_its_code_side_by_side(size):
    async def script(user):
        assert re.search(rf"▸ worse +loop at k.cu:{SPILLING_LINE}: 0 to", user.screen)
        assert user.screen.count(f"loop at k.cu:{SPILLING_LINE} ─") == 2
        for _ in range(4):
            await user.press("n")
            if "↑LDL" in user.cursor:
                break
        assert re.search(r"▸ +\+ \w{4}↑LDL", user.cursor)
        assert "added  k.cu:" in user.screen
        assert "Scheduling only" in await user.press("question_mark", "G")

    drive(built("roomy"), built("tight"), script, size)


def test_what_is_the_same_is_folded_and_opens():
    async def script(user):
        assert user.screen.isascii()
        assert " ! " in user.cursor
        assert re.search(r"changed: 2 to [\d.]+  k.cu:1", user.screen)
        await user.press(*"l" * 12)
        assert re.search(r"R\d", user.cursor)
        await user.press(*"h" * 3)
        assert "EXIT" in await user.press("z")
        assert "that do the same" not in user.screen
        assert "that do the same" in await user.press("z")
        await user.click("that do the same", times=2)
        assert "LDC R1" in user.screen

    drive(built("roomy"), built("times three"), script, ascii_only=True)


def test_each_function_is_loaded_when_it_is_chosen():
    async def script(user):
        assert "is in only one of the builds" in user.screen
        assert "is in only one of the builds" in await user.press("G", "n", "z", "enter")

    drive(CUBINS / "spill.sm_80.cubin", CUBINS / "late_reconv.sm_80.cubin", script)

    async def script(user):
        first = re.search(r"old  sm_75, \d+ instructions", user.screen)[0]
        assert first not in await user.press("G")
        assert first in await user.press("g")

    drive(CUBINS / "late_reconv.sm_75.cubin", CUBINS / "late_reconv.sm_120.cubin", script)
