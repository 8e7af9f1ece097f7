"""The mainloop, the choice of frame, and a Triton kernel's IR."""

import re

from ikp_wb.tui.look.ink import Ink, crop_middle, fit, text_of
from ikp_wb.tui.look.marks import name_beside
from ikp_wb.tui.state.session import View
from tests.support import ROOT
from tests.tui.driving import SMALL, drive, program_at, zoo

TWICE = ROOT / "tests/data/triton/twice.cubin"


def test_the_mainloop_is_one_key_away():
    async def script(user):
        await user.press("5", "g", "1", "*")
        assert (user.session.view, user.session.offset) == (View.GRAPH, user.session.analysis.mainloop.header)
        assert "mainloop at twice.py:21" in user.screen

    drive(program_at(TWICE), None, script, SMALL)


def test_the_frame_key_moves_an_inlined_instruction_to_another_line_in_every_view():
    async def script(user):
        await user.press("6")
        await user.enter("slash", "SHFL")
        offset = user.session.offset
        inner, outer = user.session.analysis.code.source(offset)
        assert f"Frame 2 of 3, innermost: {inner}" in await user.press("e")
        assert (user.session.offset, user.session.view) == (offset, View.SASS)
        assert offset in user.session.analysis.by_line[inner[:2]]
        assert "frame: innermost" in await user.press("7")
        await user.press("E")
        assert offset in user.session.analysis.by_line[outer[:2]]
        assert re.search(r"▸.* 20 +out\[i\] = x \+ __shfl_xor_sync", user.screen)

    drive(zoo(), "four_way", script, SMALL)


def test_ttgir_follows_the_cursor_and_leads_back_to_the_code():
    async def script(user):
        await user.press("6")
        assert re.search(r"▸.* math\.exp2", await user.enter("slash", "MUFU"))
        await user.press("0")
        assert "sizePerThread" in await user.enter("slash", "tt.store")
        await user.press("enter")
        assert (user.session.view, user.session.frame.line) == (View.SASS, 23)

    drive(program_at(TWICE), None, script)


def test_a_long_name_gives_up_its_files_name_before_its_caller():
    name = "wait for an mbarrier in consumer_wait() at sm100_mma_warpspecialized.hpp:684"
    assert text_of(crop_middle([(name, Ink.TEXT)], 52)) == "wait for an mbarrier in consumer_wait() at ….hpp:684"


def test_a_row_is_marked_as_cut_only_if_more_than_padding_is_lost():
    assert [text_of(fit([(text, Ink.TEXT)], 6)) for text in ("EXIT    ", "BSYNC B1")] == ["EXIT  ", "BSYNC…"]


def test_another_kernels_name_keeps_what_tells_it_from_this_ones():
    this = "_fused_neighborhood_attention_qk_kernel"
    assert name_beside("_fused_neighborhood_attention_grad_qk_kernel", this, 24) == "…grad_qk_kernel"
    assert name_beside("_fused_softmax", this, 24) == "_fused_softmax"
