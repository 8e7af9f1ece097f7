import pytest

from ikp_wb.workbench.reports.html import render_html
from tests.profiled import analyses
from tests.support import ROOT


def test_a_bank_conflict_is_drawn_as_a_stack_of_lanes(page, tmp_path):
    path = tmp_path / "transpose.html"
    path.write_text(render_html(list(analyses(ROOT / "samples/memory/transpose.ikp").values())), encoding="utf-8")
    page.open(path, "#transpose/memory")
    lanes = page.boxes("svg.lanes rect:has(title)")[:32]  # The first picture is of the most wasteful access.
    assert (len({box["left"] for box in lanes}), len({box["top"] for box in lanes})) == (1, 32)


def test_the_roofline_s_dot_lies_where_its_axes_say(page, tmp_path):
    kernel = analyses(ROOT / "samples/memory/stencil.ikp")["stencil"]
    path = tmp_path / "stencil.html"
    path.write_text(render_html([kernel]), encoding="utf-8")
    page.open(path, "#stencil/limits")
    labels = dict(zip(page.texts(".roofline text"), page.boxes(".roofline text"), strict=True))
    (dot,) = page.boxes(".roofline circle")

    def decades(side, size, first, next_one):
        start, step, point = (box[side] + box[size] / 2 for box in (labels[first], labels[next_one], dot))
        return (point - start) / (step - start)

    # Its counters give 1.02 TFLOP/s at 0.851 FLOP a byte.
    assert 10 ** decades("left", "width", "1", "10") == pytest.approx(0.851, rel=0.05)
    assert 10 ** decades("top", "height", "1.00 TOP/s", "10.0 TOP/s") == pytest.approx(1.02, rel=0.1)
