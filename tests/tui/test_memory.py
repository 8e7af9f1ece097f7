import pytest

from tests.support import ROOT
from tests.tui.driving import LARGE, SMALL, drive, program_at, zoo


@pytest.mark.parametrize("size", [SMALL, LARGE])
def test_an_access_shows_its_lanes_and_enter_goes_to_its_instruction(size):
    async def script(user):
        await user.press("enter")
        screen = await user.press("A", "G", "k")
        assert "LDG.E at 0xf0  lanes are 4,096 B apart" in screen
        assert "0xa1000|·····1··|" in screen
        await user.press("enter")
        assert user.instruction.opcode == "LDG"

    drive(program_at(ROOT / "samples/memory/column.ikp"), "column", script, size)


def test_with_no_trace_the_key_says_how_to_take_one():
    async def script(user):
        assert "replay --trace-memory" in await user.press("A")

    drive(zoo(), "strided", script)
