from ikp_wb.workbench.reports.html import render_html
from tests.profiled import analyses
from tests.support import ROOT


def test_a_bank_conflict_is_drawn_as_a_stack_of_lanes(page, tmp_path):
    path = tmp_path / "transpose.html"
    path.write_text(render_html(list(analyses(ROOT / "samples/memory/transpose.ikp").values())), encoding="utf-8")
    page.open(path, "#transpose/memory")
    lanes = page.boxes("svg.lanes rect:has(title)")[:32]  # The first picture is of the most wasteful access.
    assert (len({box["left"] for box in lanes}), len({box["top"] for box in lanes})) == (1, 32)
