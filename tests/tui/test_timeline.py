import asyncio

import pytest

from ikp_wb.tui.state.session import View
from ikp_wb.tui.timeline import TimelinePane
from ikp_wb.tui.timeline.trace_app import TraceApp
from ikp_wb.workbench.analysis.measured.timing.launch import time_launch
from tests.timed import COPY, DROPPED, PIPELINE, PLAIN_PIPELINE, timeline_of, warp
from tests.tui.driving import LARGE, SMALL, User, drive, program_at


def pane_of(user):
    return user.app.screen.query_one(TimelinePane)


def row_of(screen, label):
    return next(line for line in screen.split("\n") if f"{label} " in line)


@pytest.mark.parametrize("size", [SMALL, LARGE])
def test_each_warp_has_a_row_and_enter_goes_to_its_regions_code(size):
    async def script(user):
        screen = await user.press("9")
        assert "load" in row_of(screen, "b0 w3")
        assert "compute" in row_of(screen, "b0 w4")
        await user.press("j", "j", "j", "j", "enter")
        session = user.session
        assert session.view is not View.TIMELINE
        assert (session.selection.label, session.analysis.regions.at(session.offset)) == ("compute", ("compute",))
        assert not any("ikp_wb" in frame.file for frame in session.analysis.code.source(session.offset))
        await user.press("b")
        assert session.view is View.TIMELINE

    drive(program_at(PIPELINE), "pipelined", script, size)


def test_enter_finds_the_code_in_another_build():
    async def script(user):
        await user.press("9", "enter")
        assert user.session.analysis.regions.at(user.session.offset) == ("load",)

    drive(program_at(PLAIN_PIPELINE, PIPELINE), "serial", script)


def test_zooming_keeps_the_cursor_and_moving_past_the_edge_pans():
    async def script(user):
        await user.press("9", "shift+right", "shift+right")
        whole = pane_of(user).viewport
        await user.press("+", "+", "+")
        near = pane_of(user).viewport
        assert (near.width, near.cursor) == (whole.width / 8, whole.cursor)
        await user.press(*["shift+right"] * 6)
        assert pane_of(user).viewport.start > near.start
        await user.press("a")
        assert pane_of(user).viewport.width == 3 * pane_of(user).visit.duration
        await user.press("0", "-")
        assert (pane_of(user).viewport.start, pane_of(user).viewport.width) == (0, whole.width)

    drive(program_at(PIPELINE), "serial", script, SMALL)


def test_space_walks_a_warps_visits_and_a_click_picks_one():
    async def script(user):
        await user.press("9", "j", "j", "j", "j")
        pane = pane_of(user)
        for expected in pane.picture.tracks[4].spans[:3]:
            await user.press("space")
            assert pane.visit == expected
        await user.press("0")
        await user.pilot.click(offset=(60, user.find("b0 w1")[1]))
        assert pane.row == 1
        assert pane.viewport.cursor > pane.viewport.length / 2

    drive(program_at(PIPELINE), "serial", script, SMALL)


def test_brackets_change_the_launch_and_dropped_warps_are_marked():
    async def script(user):
        screen = await user.press("9")
        assert "launch 4" in screen
        assert "b0 w0!" in screen
        assert "launch 3" in await user.press("[")

    drive(program_at(DROPPED), "serial", script)


def test_dram_is_drawn_on_the_same_axis():
    async def script(user):
        screen = await user.press("9", "shift+right")
        assert "TB/s" in screen
        assert row_of(screen, " DRAM read  ").count("▄") > 30

    drive(program_at(COPY), "copy_strided", script, SMALL)


@pytest.mark.parametrize(
    "warps", [(), (warp(0, 0),), (warp(0, 0, (0, 0, "[b]x")),), (warp(0, 0, (0, 900, "[/y\x1b")),)]
)
def test_a_bare_trace_takes_every_key_however_little_it_holds(warps):
    async def run():
        async with TraceApp(time_launch(timeline_of(*warps))).run_test(size=SMALL) as pilot:
            screen = await User(pilot).press("+", "l", "space", "a", "j", "]", "enter", "-", "0")
            assert "\x1b" not in screen
            spans = [span for track in warps for span in track.spans]
            assert (spans[0].region[:3] if spans else "No visit") in screen

    asyncio.run(run())
