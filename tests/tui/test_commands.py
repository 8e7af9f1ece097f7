"""Going places, following values, copying, help and the palette."""

import re

from ikp_wb.tui.screens.commands import COMMANDS
from ikp_wb.tui.screens.export import write_lines
from ikp_wb.tui.state.session import View
from tests.support import CUBINS, RECORDINGS, ROOT
from tests.timed import PIPELINE
from tests.tui.driving import SMALL, drive, program_at, zoo

PHASES = RECORDINGS / "phases"


def test_go_to_an_offset_a_line_or_a_line_of_ptx():
    async def script(user):
        code = user.session.analysis.code
        await user.enter("colon", "0x44")
        assert user.session.offset == 0x40
        await user.enter("colon", "zoo.cu:65")
        assert user.session.frame.line == 65
        await user.enter("colon", f"ptx:{code.ptx_line(0x100)}")
        assert code.ptx_line(user.session.offset) == code.ptx_line(0x100)
        for text, complaint in (
            ("0x9999", "last instruction"),
            ("B99", "last block"),
            ("9999", "No code"),
            ("[/]", "[/]"),
        ):
            await user.enter("colon", text)
            assert complaint in user.footer

    drive(zoo(), "chase", script, SMALL)


def test_go_to_a_line_that_starts_with_inlined_code_shows_that_line():
    async def script(user):
        analysis, lines = user.session.analysis, user.session.index.lines_of(user.session.frame.file)
        line = next(line for line, offsets in lines.items() if analysis.user_line(min(offsets)).line != line)
        await user.enter("colon", f"pipeline.cu:{line}")
        assert user.session.frame.line == line
        await user.enter("colon", "other.cu:3")
        assert "No code comes from other.cu" in user.footer

    drive(program_at(PIPELINE), "serial", script, SMALL)


def test_next_spill_and_next_hot_spot():
    async def script(user):
        analysis = user.session.analysis
        sites = [site.offset for site in analysis.spills.sites]
        await user.press("6", "g", "s", "s")
        assert user.session.offset == sites[1]
        await user.press("S", "S")
        assert user.session.offset == sites[-1]
        ranked = sorted(analysis.blame.samples.values(), reverse=True)
        for samples in ranked[:3]:
            await user.press("x")
            assert analysis.blame.samples[user.session.offset] == samples

    drive(zoo(), "spill_hot", script, SMALL)


def test_next_divergent_branch_passes_over_uniform_ones():
    async def script(user):
        await user.press("6", "g")
        visited = []
        for _ in range(4):
            await user.press("d")
            visited.append(user.session.offset)
        assert visited == [0xB0, 0xD0, 0xF0, 0xB0]  # The three that CUPTI counted as divergent.

    drive(zoo(), "four_way", script, SMALL)


def test_definitions_and_uses():
    async def script(user):
        await user.press("6")
        load = user.instruction
        assert "Definitions" in await user.press("r")
        await user.press("G", "enter")
        assert user.instruction.operands[0] in load.operands[1]
        await user.press("u")
        assert user.instruction == load

    drive(zoo(), "chase", script, SMALL)


def test_a_call_opens_its_callee_and_back_returns():
    async def script(user):
        await user.press("6")
        await user.enter("slash", "polish")
        call = user.session.offset
        await user.press("enter")
        assert user.session.analysis.entry.display_name == "polish"
        assert "perhaps" in await user.press("2")
        await user.press("b")
        assert (user.session.analysis.entry.display_name, user.session.offset) == ("phases", call)

    drive(program_at(PHASES / "phases.cubin"), None, script)


def test_a_call_to_a_local_subroutine_is_followed_in_place():
    program = program_at(CUBINS / "spill.sm_90a.cubin")
    entry = next(entry for entry in program.entries if entry.info.subroutines)

    async def script(user):
        call = next(call for call in user.session.analysis.code.calls if call.routine)
        await user.press("6")
        await user.enter("colon", hex(call.offset))
        assert "subroutine " in await user.press("enter")
        assert user.session.offset == call.routine.start

    drive(program, entry.name, script, SMALL)


def test_the_inline_chain_is_walked_both_ways():
    async def script(user):
        await user.press("6")
        await user.enter("slash", "SHFL")
        inner, outer = user.session.analysis.code.source(user.session.offset)
        await user.press("C")
        assert (user.session.view, user.session.frame) == (View.SOURCE, inner)
        assert re.search(r"▸.* 20 +out\[i\] = x \+ __shfl_xor_sync", await user.press("c"))
        assert user.session.frame == outer

    drive(zoo(), "four_way", script, SMALL)


def test_copy_and_write_which_never_overwrites(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    async def script(user):
        await user.press("y")
        assert user.session.analysis.findings[0].advice in user.app.clipboard
        await user.press("6", "escape", "y")
        assert user.app.clipboard == f"/*0100*/ {user.instruction.text}"
        await user.press("Y", "enter")
        written = (tmp_path / "chase.sass.txt").read_text()
        assert all(instruction.text in written for instruction in user.session.analysis.code.instructions)
        await user.press("B", "Y", "enter")
        assert "exists" in user.footer
        assert (tmp_path / "chase.sass.txt").read_text() == written
        await user.enter("Y", "no/where")
        assert "Cannot write no/where" in user.footer

    drive(zoo(), "chase", script, SMALL)


def test_a_written_pane_spells_out_control_characters(tmp_path):
    write_lines(str(tmp_path / "pane.txt"), ["CALL `(\x1b[2Jname)"])
    assert (tmp_path / "pane.txt").read_text() == "CALL `(\\x1b[2Jname)\n"


def test_help_and_the_palette():
    async def script(user):
        assert "Cycle the heat metric" in await user.press("question_mark")
        assert "next visit" in await user.press("G")
        await user.press("escape", "ctrl+p", *"cycle heat")
        await user.app.workers.wait_for_complete()
        await user.press("enter")
        assert "heat: executed" in user.footer

    drive(zoo(), "chase", script)


def test_keys_are_distinct_and_in_the_manual():
    commands = [command for group in COMMANDS.values() for command in group]
    keys = [key for command in commands for key in command.keys.split(",")]
    assert len(keys) == len(set(keys))
    manual = (ROOT / "docs/guides/tui.md").read_text()
    assert [key for command in commands for key in command.shown_keys.split() if f"`{key}`" not in manual] == []
