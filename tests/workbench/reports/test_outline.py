"""The tree of regions that the views show, and the width of the text report."""

import pytest

import ikp_wb
from ikp_wb.cli.demo import SAMPLE
from ikp_wb.workbench.queries.outline import loop_start, outline, way_in
from ikp_wb.workbench.reports.table import Column, Kind, Table, format_table
from tests.code import compiled
from tests.profiled import ZOO_CUBIN, built
from tests.support import ROOT

LIBRARY = """
template <int... N> struct Stage {
  template <int I> static __device__ __forceinline__ float step(float x) {
    if constexpr (I == 0) return x; else return step<I - 1>(x) * x + I;
  }
};
template <int... N> __device__ __forceinline__ float hand_on(float x) { return Stage<N...>::template step<40>(x); }
template <int... N> __global__ void kernel(float* out) { *out = hand_on<N...>(*out); }
template __global__ void kernel<NUMBERS>(float*);
""".replace("NUMBERS", ",".join(map(str, range(1000, 1100))))


@pytest.fixture(scope="module")
def templated(tmp_path_factory):
    source = tmp_path_factory.mktemp("outline") / f"{'long_' * 40}.cu"
    source.write_text(LIBRARY)
    return ikp_wb.open(compiled(source, source.with_name("k.cubin"), "-lineinfo")).functions[0]


def test_a_wait_stands_under_the_mainloop_and_is_entered_at_its_first_try():
    analysis = built("waits.cu")["two_barriers"]
    items = outline(analysis)
    (place,) = (place for place, item in enumerate(items) if item.is_mainloop)
    loop, wait = items[place : place + 2]
    assert (loop.depth, wait.depth, bool(wait.region.wait)) == (0, 1, True)
    assert way_in(analysis, loop.region) == analysis.mainloop.header
    assert way_in(analysis, wait.region) == min(wait.region.offsets)


def test_of_many_inlined_functions_only_those_that_narrow_the_code_are_shown(templated):
    few, every = outline(templated.analysis), outline(templated.analysis, everything=True)
    assert len(every) == len(list(templated.analysis.regions)) > 2 * len(few) > 0
    sizes = [len(item.region.offsets) for item in few]
    assert sizes == sorted(set(sizes), reverse=True)
    assert len({item.label for item in every}) == len(every)
    assert max(len(item.label) for item in every) < 60


def test_a_report_says_how_to_test_a_fix_only_where_it_predicts_a_saving():
    assert "ikp-wb capture" in ikp_wb.open(SAMPLE).report()
    assert "ikp-wb capture" not in ikp_wb.open(ZOO_CUBIN).report()


def test_no_line_of_a_full_report_passes_200_columns(templated):
    assert max(map(len, templated.report(full=True).splitlines())) <= 200


def test_a_warning_about_kernels_with_long_names_keeps_within_them_too():
    warnings = ikp_wb.open(ROOT / "samples/tutorial/mlp.ikp").warnings
    assert any("and 7 more" in warning for warning in warnings)
    assert max(map(len, warnings)) <= 200


def test_a_table_gives_up_the_middle_of_its_widest_cells():
    table = Table([Column("name", Kind.TEXT), Column("count")], [("a" * 500 + ".cu:41", 1234)])
    (_, row) = format_table(table)
    assert len(row) <= 200
    assert row.endswith("a.cu:41  1,234")
    assert "a...a" in row


def test_the_frame_option_chooses_the_line_that_inlined_code_counts_under():
    def lines(**options):
        return {line["line"] for line in ikp_wb.open(ZOO_CUBIN, **options)["four_way"].to_dict(full=True)["lines"]}

    assert lines() == lines(frame="outermost") == lines(frame=0)
    assert lines(frame="innermost") == lines(frame=9) != lines()
    with pytest.raises(ikp_wb.ERRORS, match="no frame 'middle'"):
        lines(frame="middle")


# `#line` gives the start of the first loop a line above it, as the compiler does when it recomputes a value.
RECOMPUTED = """__global__ void kernel(volatile float* data, int trips) {
  float sum = 0;
#pragma unroll 1
  for (int trip = 0; trip < trips; ++trip) {
#line 2
    float x = *data;
#line 5
    sum = __sinf(sum + x) * __cosf(x) + __expf(x);
  }
  do {
    sum = __sinf(sum) * data[trips];
  } while (sum < --trips);
  *data = sum;
}
"""


def test_a_loop_is_entered_at_a_line_of_its_own(tmp_path):
    (tmp_path / "k.cu").write_text(RECOMPUTED)
    analysis = ikp_wb.open(compiled(tmp_path / "k.cu", tmp_path / "k.cubin", "-lineinfo")).functions[0].analysis
    counted, do_while = sorted(analysis.code.loops, key=lambda loop: loop.header)
    assert analysis.user_line(counted.header).line == 2
    assert analysis.user_line(loop_start(analysis, counted)).line in (4, 5)
    assert loop_start(analysis, do_while) == do_while.header
