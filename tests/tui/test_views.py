"""What each view shows, at both sizes."""

import re

import pytest

from ikp_wb.tui.state.session import View
from ikp_wb.workbench.model.stalls import stall_meaning
from tests.support import CUBINS, RECORDINGS
from tests.tui.driving import LARGE, SMALL, ZOO, drive, program_at, screen_lines, zoo

both_sizes = pytest.mark.parametrize("size", [SMALL, LARGE], ids=["80x24", "160x50"])


def row_with(user, text):
    """Return the last row that holds the text, which is not the detail pane's."""
    return next(line for line in reversed(screen_lines(user.app)) if text in line)


@both_sizes
def test_it_opens_on_the_findings_and_enter_goes_to_the_evidence(size):
    async def script(user):
        first, second = user.session.analysis.findings[:2]
        assert re.search(r"▸high +~\d+% +zoo.cu:75 +global load takes 8x", user.screen)
        assert first.advice[:30] in user.screen
        assert second.advice[:30] in await user.press("j")
        await user.press("enter")
        assert (user.session.view, user.session.offset) == (View.SASS, second.offset)
        assert re.search(rf"▸.* {second.offset:04x} .*(LDS|STS)", user.screen)
        await user.press("b")
        assert user.session.view is View.FINDINGS

    drive(zoo(), "strided", script, size)


@both_sizes
def test_brackets_in_sass_are_never_read_as_markup(size):
    async def script(user):
        texts = [each.text for each in user.session.analysis.code.instructions]
        for pattern in (r"LDS R\d+, \[R\d+\]", r"LDG.*desc\[UR\d+\]\[R\d+.64\]"):
            text = next(text for text in texts if re.fullmatch(pattern, text))
            await user.press("6")
            assert (await user.enter("slash", text[:6] if "LDS" in text else "LDG")).count(text) >= 2  # And the detail.
            assert (await user.press("5")).count(text) >= 2
        await user.press("8")
        assert "[strided_param_0]" in await user.enter("slash", "[strided_param_0")

    drive(zoo(), "strided", script, size)


def test_scrolling_sideways_stops_where_nothing_more_is_cut_off():
    async def script(user):
        findings = user.screen
        assert await user.press("l", "l") == findings
        await user.press("7")
        assert "…" in row_with(user, " 42 ")
        await user.press(*"l" * 20)
        assert re.search(r"\d% .* 42 .*\);", user.screen)
        assert "for (int k" in await user.press("h", "h", "h")

    drive(zoo(), "spill_hot", script, SMALL)


def test_a_source_line_shows_its_metrics_and_lights_its_sass_and_ptx():
    async def script(user):
        analysis = user.session.analysis
        await user.press("6", "7", "j")
        offsets = analysis.by_line["/src/zoo.cu", 76]
        assert user.session.frame.line == 76
        assert "32.0× the wavefronts" in user.screen
        listed = re.findall(r"^.[▸•].*? ([0-9a-f]{4}) ", user.screen, re.MULTILINE)
        assert [int(offset, 16) for offset in listed] == offsets
        assert re.search(r"▸.* ld.volatile.shared.f32", user.screen)
        assert re.search(r"•.* add.f32", user.screen)

    drive(zoo(), "strided", script)


def test_ptxass_own_subroutines_are_not_laid_to_the_last_line_of_ptx():
    async def script(user):
        code = user.session.analysis.code
        body, division = code.routines
        assert code.ptx_line(division.start) == code.ptx_line(body.end - 16)  # So says the line table.
        await user.enter("colon", f"ptx:{code.ptx_line(division.start)}")
        assert {code.routine_of(offset) for offset in user.session.lit} == {body}
        await user.enter("colon", hex(division.start))
        assert user.app.screen.panes[View.PTX].row is None

    drive(program_at(CUBINS / "late_reconv.sm_90a.cubin"), "r_uniform", script)


def test_every_view_switches_between_where_it_waited_and_what_it_waited_for():
    def share(user, text):
        return int(re.search(r"(\d+)%", row_with(user, text)[:20])[1])

    async def script(user):
        await user.press("6")
        assert user.session.offset == 0x100
        assert share(user, " 0100 ") >= 95
        assert "by what it waited for" in user.footer
        before = row_with(user, "ld.global")[96:]
        await user.press("w")
        assert "where it waited" in user.footer
        assert share(user, " 0100 ") < 5
        assert row_with(user, "ld.global")[96:] != before
        assert re.search(r"0100.*LDG.* <?[0-4]% ", await user.press("5"))
        assert "waiter" in await user.press("W")
        await user.press("enter")
        assert user.session.analysis.measured.stalls[user.session.offset]["long_scoreboard"] > 0
        assert f"long_scoreboard: {stall_meaning('long_scoreboard')[:16]}" in user.screen

    drive(zoo(), "chase", script)


@both_sizes
def test_spills_are_marked_and_a_history_is_walked(size):
    async def script(user):
        worst = user.session.analysis.spills.values[0]
        assert re.search(r"registers: ~\d+ wanted, cap 32", await user.press("3", "g"))
        assert "occupancy" in user.screen
        assert f"in slot {worst.slot:#x}" in await user.press("j")
        await user.press("enter")
        assert re.search(r"▸.* \d+ ━+[╸·]* .*[↑↓](LDL|STL).* (reload|spill)", user.screen)
        walked = set()
        for _ in worst.steps:
            await user.press("v")
            walked.add(user.session.offset)
        assert walked == set(worst.steps)

    drive(zoo(), "spill_hot", script, size)


@both_sizes
def test_a_late_join_is_listed_bracketed_and_marked_in_the_graph(size):
    folder = RECORDINGS / "late_join"

    async def script(user):
        assert re.search(r"▸0210 .*join.cu:22 +joins late +0220 +02a0", await user.press("4", "g", *"jjj"))
        assert re.search(r"0210 .*│.*BRA 0x170 +joins late", await user.press("enter"))
        assert "split, late" in await user.press("5")
        assert re.search(r"B6 join", await user.enter("colon", "0x2a0"))
        assert re.search(r"02a0└ BSYNC B1", user.screen)
        assert re.search(r"02a0 .*└ +BSYNC B1", await user.press("6"))

    drive(program_at(folder / "late_join.cubin", folder / "late_join.ncu-rep"), None, script, size)


@both_sizes
def test_the_region_tree_nests_and_gives_each_its_metrics(size):
    folder = RECORDINGS / "phases"

    async def script(user):
        await user.press("2", "g", "j", "j", "j")
        assert re.search(r"├ total.*\n.*│ ├ load.*\n.*▸│ ├ compute +8\d%", user.screen)
        assert all(word in user.screen for word in ("From IKP's call markers", "samples", "stalls"))
        assert "FLOPs" in await user.press("i")
        await user.press("i", "space")
        assert "+ compute" in await user.press("5")

    program = program_at(folder / "phases.cubin", folder / "phases.ncu-rep", labels="1:total,2:load,3:compute")
    drive(program, None, script, size)


def test_the_detail_explains_the_opcode_and_its_control_bits():
    async def script(user):
        control = user.instruction.control
        assert "global memory" in await user.press("B", "i")
        assert f"holds scoreboard {control.write_scoreboard} until its result is written" in user.screen
        assert "st W R waits" in await user.press("escape")

    drive(zoo(), "chase", script, SMALL)


def test_without_a_profile_heat_is_labelled_an_estimate():
    async def script(user):
        assert "not measured" in screen_lines(user.app)[0]
        assert "estimated issues" in user.footer
        assert "~32" in await user.press("6")
        await user.press("w")
        assert "Nothing was sampled" in user.footer
        await user.press("m")
        assert "live registers" in user.footer

    drive(program_at(ZOO / "zoo.cubin"), "chase", script, SMALL)


def test_counts_that_were_cut_off_are_flagged_in_the_header():
    async def script(user):
        assert "not exact" in screen_lines(user.app)[0]

    drive(program_at(ZOO / "zoo.cubin", ZOO / "ikp"), "four_way", script, SMALL)


def test_a_missing_source_gets_a_hint_and_keeps_its_lines():
    async def script(user):
        assert "--source-map" in await user.press("7")
        line = user.session.frame.line
        await user.press("k")
        assert user.session.frame.line < line

    program = program_at(CUBINS / "spill.sm_90a.cubin")
    drive(program, max(program.entries, key=lambda entry: entry.spill_sites).name, script, SMALL)


def test_the_top_row_says_what_limits_the_kernel_and_shows_each_unit():
    async def script(user):
        limiter = user.session.analysis.limiter
        assert limiter.sentence[1:50] in screen_lines(user.app)[3]
        assert re.search(rf"shared memory +{limiter.share_of_peak:.0%} █", await user.press("g"))

    drive(zoo(), "strided", script, SMALL)
