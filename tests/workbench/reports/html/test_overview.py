"""The HTML report's view of a whole run, against the rows of the Nsight Systems export that it was made from."""

import sqlite3
from contextlib import closing

import pytest

from ikp_wb.cli.demo import SAMPLE
from ikp_wb.workbench.program import open_program
from ikp_wb.workbench.reports.render import render
from ikp_wb.workbench.support.figures import format_duration
from tests.profiled import TWINS, overlaid
from tests.support import RECORDINGS, ROOT

STEPS = RECORDINGS / "steps"
_LAUNCHES = """SELECT start, end, value FROM CUPTI_ACTIVITY_KIND_KERNEL JOIN StringIds ON shortName = id
    ORDER BY end - start DESC"""


def written(path, program, entries):
    path.write_text("".join(render(program, entries, "html").pieces), encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def steps(tmp_path_factory):
    program = overlaid(STEPS / "steps.cubin", STEPS / "steps.sqlite")
    return written(tmp_path_factory.mktemp("steps") / "steps.html", program, program.entries)


@pytest.fixture(scope="module")
def launches():
    """The start, end and name of each, the longest first."""
    with closing(sqlite3.connect(f"file:{STEPS / 'steps.sqlite'}?immutable=1", uri=True)) as export:
        return export.execute(_LAUNCHES).fetchall()


def test_the_kernels_come_by_time_and_sort_by_it(page, steps, launches):
    def column(number):
        return page.texts(f'[id="overview/kernels"] td:nth-child({number})')

    page.open(steps)
    assert column(1) == ["smooth<2000>", "scale", "smooth<10>"]
    assert column(3)[1] == format_duration(sum(end - start for start, end, name in launches if name == "scale"))
    page.click("th button", "time")
    page.click("th button", "time")
    assert column(1) == ["smooth<10>", "scale", "smooth<2000>"]  # As text, "221 us" would come first.
    assert page.texts('[id="overview/launchers"] td:first-child')[0] == "step > forward"


@pytest.mark.parametrize("page", ["chromium", "firefox"], indirect=True)
def test_the_timeline_is_to_scale_zooms_on_a_drag_and_leads_to_a_kernel(page, steps, launches):
    page.open(steps, "#overview/timeline")
    assert page.in_sight(".launches .tick")[0] == "0 ns"
    longest = sorted(launches[:3])
    first, second, _ = page.boxes(".launches .event.s0")
    width_over_gap = (longest[0][1] - longest[0][0]) / (longest[1][0] - longest[0][0])
    assert first["width"] / (second["left"] - first["left"]) == pytest.approx(width_over_gap, rel=0.05)
    middle = first["top"] + first["height"] / 2
    page.drag((first["left"] - 20, middle), (first["right"] + 20, middle))
    assert page.boxes(".launches .event.s0")[0]["width"] > 10 * first["width"]
    page.click(".launches .event.s0")
    assert page.texts("h1") == ["smooth<2000>"]
    page.back()
    assert page.in_sight(".pointed")[0].startswith(format_duration(longest[0][1] - longest[0][0]))


@pytest.mark.parametrize("run", [SAMPLE, ROOT / "samples/tutorial/mlp.ikp"], ids=["a pause first", "counted last"])
def test_the_timeline_opens_on_the_work_and_not_on_the_pauses_of_counting(page, tmp_path, run):
    program = open_program(run)
    page.open(written(tmp_path / "run.html", program, program.entries), "#overview/timeline")
    (picture,), work = page.boxes(".launches svg"), page.boxes(".launches svg .s0")
    assert work[-1]["right"] - work[0]["left"] > 0.8 * picture["width"]
    assert not page.boxes(".launches svg .s-instrumented")
    page.click("button", "All")
    assert page.boxes(".launches svg .s-instrumented")


def test_a_finding_has_its_share_of_the_run(page, tmp_path):
    program = overlaid(TWINS)
    page.open(written(tmp_path / "twins.html", program, program.select("divide_")))
    (entry,) = program.select("divide_wide")
    saving = program.run.shares[entry] * program.analyze(entry).findings[0].saving.share
    assert page.texts(".saves")[0] == f"~{saving:.0%} of the run"
    assert page.texts(".ranked a")[0] == "divide_wide"


def test_long_names_leave_a_finding_s_message_its_room(page, zoo):
    with page.window(960, 700):
        page.open(zoo)
        page.evaluate(
            'document.querySelectorAll(".ranked :is(a, .note)").forEach(node => node.append("_x".repeat(30)))'
        )
        assert min(box["width"] for box in page.boxes(".ranked .message")) > 600
