"""The graph view: zoom, edges, folds, the minimap and the mouse."""

import re
from dataclasses import replace

import pytest

from benchmarks import synthetic
from ikp_wb.tui.state.session import View
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model.metrics import EXECUTED, SAMPLES
from tests.code import compiled
from tests.support import RECORDINGS
from tests.timed import PIPELINE
from tests.tui.driving import SMALL, drive, program_at, zoo


def block_of(user):
    return user.session.analysis.code.cfg.block_at(user.session.offset).number


def test_edges_are_marked_by_kind_with_their_counts():
    async def script(user):
        # 8,448 warps each go round the loop 64 times, so they go back 63 times.
        assert re.search(r"fall B1 8,448 +taken B3 0", user.screen)
        assert re.search(r"fall B3 8,448 +back B2 532.2k", user.screen)
        assert all(glyphs in user.screen for glyphs in ("╔═▶", "╚══", "◀─╯"))

    drive(zoo(), "spill_hot", script)


def test_a_loop_s_box_shows_the_loop_s_statement_and_not_its_hottest_line():
    async def script(user):
        assert re.search(r"B2 loop zoo.cu:39 .*\n.* for \(int t = 0; t < trips", await user.press("5"))

    drive(zoo(), "spill_hot", script, SMALL)


def test_three_zooms():
    async def script(user):
        code = user.session.analysis.code
        assert "zoom: full" in await user.press("5")
        assert all(instruction.text in user.screen for instruction in code.instructions)
        assert "zoom: summary" in await user.press("minus")
        assert "32 lanes" in user.screen
        assert not all(instruction.text in user.screen for instruction in code.instructions)
        assert "zoom: line" in await user.press("minus")
        assert len(re.findall(r"\[.B\d", user.screen)) == len(code.cfg.blocks)

    drive(zoo(), "chase", script)


def test_the_keys_reach_every_instruction_and_follow_edges():
    async def script(user):
        code = user.session.analysis.code
        await user.press("5", "g")
        seen = [user.session.offset]
        for _ in code.instructions[1:]:
            await user.pilot.press("j")
            seen.append(user.session.offset)
        assert seen == list(code.index_of)
        await user.press("g", "t")
        assert user.session.offset == code.cfg.blocks[0].last.targets[0]
        await user.press("b", "f")
        assert block_of(user) == 1

    drive(zoo(), "chase", script, SMALL)


def test_a_wide_graph_has_a_minimap_and_scrolls_to_the_cursor():
    async def script(user):
        assert "◆" in await user.press("5")
        for block in user.session.analysis.code.cfg.blocks[::3]:
            assert f"▸{block.start:04x}" in await user.enter("colon", f"B{block.number}")
        assert "◆" not in await user.press("M")

    drive(zoo(), "four_way", script, SMALL)


def test_the_mouse_picks_a_tab_and_an_instruction():
    async def script(user):
        await user.click("EXIT")
        assert (user.session.view, user.instruction.opcode) == (View.GRAPH, "EXIT")
        await user.click("6 SASS")
        assert user.session.view is View.SASS
        await user.click("BRA", times=2)
        assert user.session.offset == user.session.analysis.code.cfg.blocks[0].last.targets[0]

    drive(zoo(), "chase", script)


@pytest.fixture(scope="module")
def many_loops(tmp_path_factory):
    path = tmp_path_factory.mktemp("big") / "loops.ptx"
    path.write_text(synthetic.loops(40))
    return program_at(compiled(path, path.with_suffix(".cubin")))


def test_a_big_kernel_opens_folded_and_a_jump_unfolds_its_goal(many_loops):
    async def script(user):
        graph = user.app.screen.panes[View.GRAPH]
        blocks = user.session.analysis.code.cfg.blocks
        await user.press("5")
        assert len(graph.scene.boxes) <= 10 < len(blocks) // 4
        assert "+ B0-B" in user.screen
        assert f"▸{blocks[50].start:04x}" in await user.enter("colon", "B50")
        opened = len(graph.scene.boxes)
        await user.press("space")
        assert len(graph.scene.boxes) < opened
        await user.press("enter")
        assert len(graph.scene.boxes) == opened
        await user.press("a")
        assert len(graph.scene.boxes) == len(blocks)

    drive(many_loops, None, script)


def test_unfolding_zooming_and_folding_a_big_kernel_lay_nothing_out_afresh(many_loops, monkeypatch):
    monkeypatch.setattr("ikp_wb.tui.drawing.scenes._FITTED_NODES", 20)

    async def script(user):
        await user.press("5")
        monkeypatch.setattr("ikp_wb.tui.drawing.scenes.lay_out", None)
        monkeypatch.setattr("ikp_wb.tui.state.session.heat_of", None)
        assert "zoom: full" in await user.press("a", "m", "minus", "plus", "plus")
        assert len(user.app.screen.panes[View.GRAPH].scene.boxes) == len(user.session.analysis.code.cfg.blocks)
        assert "1 fold" in await user.press("space")
        assert "+ B0-B" in await user.press("minus", "minus")

    drive(many_loops, None, script)


def test_without_line_info_the_listing_takes_the_place_of_the_source(many_loops):
    async def script(user):
        assert re.search("6 SASS +7 Source", user.screen)
        assert "no line info" in await user.press("G")
        assert "-lineinfo" in await user.press("7")
        assert "carries no PTX" in await user.press("8")
        await user.enter("colon", "1220")
        assert user.session.offset == 0x1220

    drive(many_loops, None, script)


def test_a_block_that_was_sampled_but_never_counted_is_not_said_to_have_never_run():
    async def script(user):
        measured, graph = user.session.analysis.measured, user.app.screen.panes[View.GRAPH]
        blocks = user.session.analysis.code.cfg.blocks
        timed = next(b for b in blocks if not measured.at(EXECUTED, b.start) and measured.total(SAMPLES, b.offsets))
        await user.press("z")
        assert timed.start in graph.scene.boxes
        assert "Not in a counted launch" in await user.enter("colon", f"B{timed.number}")
        assert "never ran" not in user.screen

    drive(program_at(PIPELINE), "pipelined", script)


def test_counts_that_are_not_exact_hide_no_block():
    async def script(user):
        analysis, graph = user.session.analysis, user.app.screen.panes[View.GRAPH]
        inexact = replace(analysis.measured, counts=replace(analysis.measured.counts, exact=False))
        user.session.attribute_to(FunctionAnalysis(analysis.entry, analysis.code, inexact))
        assert "any block may have run" in await user.press("z")
        assert len(graph.scene.boxes) == len(analysis.code.cfg.blocks)

    drive(program_at(RECORDINGS / "twins/twins.ikp"), "divide_narrow", script)


def test_blocks_that_never_ran_can_be_hidden():
    async def script(user):
        analysis, graph = user.session.analysis, user.app.screen.panes[View.GRAPH]
        blocks = analysis.code.cfg.blocks
        ran = {block.start for block in blocks if analysis.measured.at(EXECUTED, block.start)}
        assert "2 blocks that never ran hidden" in await user.press("z")
        assert set(graph.scene.boxes) == ran
        unrun = next(block for block in blocks if block.start not in ran)
        assert "1 block that never ran hidden" in await user.enter("colon", f"B{unrun.number}")
        await user.press("z")
        assert len(graph.scene.boxes) == len(blocks)

    drive(program_at(RECORDINGS / "twins/twins.ikp"), "divide_narrow", script)
