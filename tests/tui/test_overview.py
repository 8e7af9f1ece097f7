"""A recording opens on its run."""

from ikp_wb.tui.overview.screen import OverviewScreen
from tests.support import DATA
from tests.tui.driving import SMALL, drive, program_at

ZOO = DATA / "collected/format1.ikp"


def test_a_kernel_and_a_finding_are_each_one_key_away_and_b_comes_back():
    async def script(user):
        assert "GPU time" in user.screen
        assert user.find("spill_hot")[1] < user.find("Time by kernel")[1] < user.find("▸  46%")[1]
        await user.press("j", "enter")
        assert user.session.analysis.entry.name == "local_array"
        await user.press("b")
        assert isinstance(user.app.screen, OverviewScreen)
        await user.press("shift+tab", "enter")
        assert user.session.analysis.entry.name == "spill_hot"
        assert user.session.offset in user.session.analysis.findings[0].offsets
        await user.press("O", "tab", "tab", "enter")  # From the detail pane, Enter opens what it explains.
        assert user.session.analysis.entry.name == "local_array"
        await user.press("O", "v")
        assert "no launch sites" in user.footer

    drive(program_at(ZOO), None, script, SMALL)


def test_the_summary_and_the_warnings_can_be_read_whole_in_a_small_window():
    program = program_at(DATA / "recordings/shapes/shapes.ikp")

    async def script(user):
        shown = "".join(character for character in await user.press("i") if character.isalnum())
        assert program.warnings
        for text in ("GPU time", *program.warnings):
            assert "".join(filter(str.isalnum, text)) in shown

    drive(program, None, script, SMALL)


def test_one_kernel_opens_at_once_and_the_run_is_a_key_away():
    async def script(user):
        assert user.session.analysis.entry.name == "chase"
        assert "spill_hot" in await user.press("O")
        await user.press("b")
        assert user.session.analysis.entry.name == "chase"

    drive(program_at(ZOO), "chase", script)


def test_v_groups_the_kernels_by_site_and_by_range():
    async def script(user):
        assert "mostly idle" in user.screen
        assert "pipeline.cu:33 in backward" in await user.press("v")
        assert "step > backward" in await user.press("v")

    drive(program_at(DATA / "collected/format2.ikp"), None, script, SMALL)


def test_in_a_narrow_window_a_finding_gives_up_its_file_s_name_before_its_kernel_s():
    async def script(user):
        assert "spill-in-loop at line 42 in spill_hot" in user.screen

    drive(program_at(ZOO), None, script, (49, 24))


def test_a_run_with_no_code_does_not_claim_that_nothing_is_worth_fixing():
    async def script(user):
        assert "Findings need the kernels' code." in user.screen

    drive(program_at(DATA / "recordings/steps/steps.sqlite"), None, script, SMALL)
