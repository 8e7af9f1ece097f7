"""What the HTML report says and draws, as a browser shows it."""

import re

import pytest
from msgspec.structs import replace

from benchmarks.synthetic import branches
from ikp_wb.workbench.model.metrics import EXECUTED, SAMPLES
from ikp_wb.workbench.program import Options, open_program
from ikp_wb.workbench.reports.html import render_html
from tests.code import compiled
from tests.profiled import TWINS, ZOO, ZOO_CUBIN, analyses, built
from tests.support import KERNELS, ROOT, ikp_wb


def show(page, tmp_path, shown, warnings=()):
    (tmp_path / "report.html").write_text(render_html(list(shown), warnings), encoding="utf-8")
    page.open(tmp_path / "report.html")


def detail(page, part=".of-place"):
    return dict(zip(page.texts(f"{part} dt"), page.texts(f"{part} dd"), strict=True))


def test_it_opens_on_ranked_findings_that_lead_to_their_code(page, tmp_path):
    zoo = tmp_path / "zoo.html"
    assert ikp_wb("analyze", ZOO_CUBIN, "--profile", ZOO / "zoo.ncu-rep", "-o", zoo).returncode == 0
    page.open(zoo)
    assert page.texts("h2") == ["Findings", "Functions"]
    assert "spill-in-loop" in page.texts(".ranked code")[0]
    page.click(".ranked a", "strided")
    assert page.texts("h1") == ["strided"]
    page.click(".finding a", "zoo.cu:76")
    assert [text for text in page.texts(".sass .lit code") if text.startswith("LDS")]
    assert page.texts(".source .lit i") == ["76"]
    assert detail(page, ".of-instruction")["memory"] == "32 wavefronts an issue, where 1 would do"
    assert not re.search(r"(?:src|href)=\"(?!#|data:)|url\(|@import", zoo.read_text())


def test_a_source_line_shows_its_metrics_and_lights_its_ptx_and_sass(page, zoo, zoo_kernels):
    chase = zoo_kernels["chase"]
    offsets = chase.by_line[chase.user_line(0x100)[:2]]
    page.open(zoo)
    page.click("td a", "chase")
    page.click(".source .row", "int i = blockIdx")
    page.click(".source .row", chase.sources.text(*chase.user_line(0x100)[:2]))
    assert page.texts(".sass .lit i") == [f"{offset:04x}" for offset in offsets]
    assert any("ld.global" in text for text in page.texts(".ptx .lit"))
    assert any("LDG" in text for text in page.texts(".node.lit"))
    share = chase.measured.total(SAMPLES, offsets) / chase.measured.total(SAMPLES)
    assert detail(page)["samples"].startswith(f"{share:.0%} waited here")
    share = chase.measured.total(EXECUTED, offsets) / chase.measured.total(EXECUTED)
    assert detail(page)["issues"].startswith(f"{share:.0%} of the function's")


def test_the_graph_s_text_fits_its_boxes_and_a_box_selects_its_code(page, zoo):
    page.open(zoo)
    page.click("td a", "four_way")
    assert page.evaluate("""[...document.querySelectorAll(".view:not([hidden]) .node")].every(node => {
        const box = node.querySelector("rect").getBBox();
        return [...node.querySelectorAll("text")].every(text => text.getBBox().x + text.getBBox().width <= box.width);
    })""")
    assert any(text.startswith("back, ") for text in page.texts(".edge"))
    page.click(".node", "loop at")
    assert "loop at" in page.texts(".of-place h4")[0]
    assert "BRA" in page.texts(".sass .lit code")[-1]
    width = 'document.querySelector(".view:not([hidden]) .canvas svg").clientWidth'
    before = page.evaluate(width)
    page.click("[data-zoom]", "+")
    assert page.evaluate(width) > before


def test_regions_and_the_timeline(page, tmp_path):
    program = open_program(ROOT / "samples/timing/pipeline.ikp")
    show(page, tmp_path, program.analyze_all(program.select("pipelined")))
    assert page.texts("h2")[-4:] == ["Regions", "Registers", "Reconvergence", "Timeline"]
    rows = page.texts("[open] .timeline + .timeline .visits")
    assert {text.split(",")[0] for text in rows} == {"load", "compute"}
    visits = page.evaluate('[...document.querySelectorAll("[open] .histogram .filled")].map(bar => bar.title)')
    assert sum(int(text.split()[0].replace(",", "")) for text in visits) == 2 * 1536
    page.click("[open] th button", "min")
    assert page.texts("[open] td:first-child")[:2] == ["compute", "load"]  # 1.79 us, then 864 ns.
    page.click(".bars a", "compute")
    assert page.texts(".of-place h4") == ["compute"]
    assert "FLOPs" in detail(page)


def test_the_dram_tracks_are_as_high_as_the_rates_that_were_sampled(page, tmp_path):
    program = open_program(ROOT / "samples/timing/copy.ikp")
    (analysis,) = program.analyze_all(program.select("copy_once"))
    show(page, tmp_path, [analysis])
    launch = analysis.timing.launches[-1]
    labels = page.texts(".timeline .name")
    peaks = []
    for counter in launch.timeline.counters:
        inside = [sample for sample in counter.samples if sample.end > 0 and sample.start < launch.length_ns]
        peaks.append(max(sample.value / (sample.end - sample.start) for sample in inside))  # Bytes a nanosecond.
        assert labels[labels.index(counter.name) + 1] == f"to {peaks[-1] / 1000:.2f} TB/s"
    boxes = page.evaluate("""[...document.querySelectorAll("[open] .timeline path:not(.visits)")]
        .map(path => path.getBBox()).map(box => [Math.round(box.width), Math.round(box.height)])""")
    assert boxes == [[1000, round(36 * peak / max(peaks))] for peak in peaks]


def test_a_late_block_s_axis_counts_from_its_start_and_no_other_kernel_s_ptx_is_shown(page, tmp_path):
    program = open_program(ROOT / "samples/timing/copy.ikp")
    show(page, tmp_path, program.analyze_all(program.select("copy_once")))
    assert page.texts(".timeline figcaption")[1].endswith("alone, from 252 us on")
    ticks = page.texts("[open] .timeline + .timeline .tick")
    assert (ticks[0], len(set(ticks))) == ("0 ns", 6)
    assert ".entry _Z9copy_once" in page.evaluate('document.querySelector(".ptx .row").textContent')
    assert page.texts(".charts .legend > span").count("other") == 1


def test_names_and_source_stay_text(page, tmp_path):
    markup = "</script><!--<script><img src=x onerror=alert(1)>&amp;\"'"
    source = tmp_path / "<b>.cu"
    source.write_text(
        f"__global__ void k(int* p) {{ for (int i = 0; i < p[0]; i++) p[i + 1] ^= i; }}  // {markup}\x1b\n"
    )
    program = open_program(compiled(source, tmp_path / "k.cubin", "-lineinfo"), Options(regions=[f"<u>={source}:1-1"]))
    entries = [replace(program.entries[0], display_name=markup + "\u202e")] * 2
    show(page, tmp_path, map(program.analyze, entries), [markup])
    assert page.texts(".warnings li") == [markup]
    page.click("td a")
    assert page.texts("h1") == [markup + "\\u202e"]
    page.click(".source .row", "__global__")
    assert page.texts(".source .chosen code")[0].endswith(markup + "\\x1b")
    assert page.texts(".of-place h4") == ["<b>.cu:1"]
    assert "<u>" in page.texts("td a")
    assert page.evaluate('document.querySelectorAll("img, u, script:not([type])").length') == 1


def test_source_that_changed_since_the_build_says_so_where_it_is_shown(page, tmp_path):
    source = tmp_path / "k.cu"
    source.write_text("__global__ void k(int* p) { *p = 1; }\n")
    cubin = compiled(source, tmp_path / "k.cubin", "-lineinfo")
    source.write_text("// A new first line.\n" + source.read_text())
    show(page, tmp_path, open_program(cubin, Options(source_map=[f"{tmp_path}={tmp_path}"])).analyze_all())
    assert page.texts(".source .heading")[0].startswith("k.cu (changed since the build")


def test_a_large_function_without_line_info_or_a_profile_is_folded(page, tmp_path):
    (tmp_path / "k.ptx").write_text(branches(110))
    (analysis,) = open_program(tmp_path / "k.ptx").analyze_all()
    show(page, tmp_path, [analysis])
    assert 1 < len(page.texts(".node")) < len(analysis.code.cfg.blocks) / 4
    assert len(page.texts(".sass .row i")) == len(analysis.code.instructions)
    assert "not measured" in page.texts(".chips span")
    assert "samples" not in detail(page, ".of-instruction")


def test_a_spin_wait_is_one_named_box(page, tmp_path):
    show(page, tmp_path, [built("waits.cu")["lock"]])
    assert len([title for title in page.texts(".node .title") if "wait for a lock" in title]) == 1


def test_a_box_names_its_role_and_keeps_the_number_of_a_line_in_a_long_file_name(page, tmp_path):
    source = tmp_path / "sm90_gemm_tma_warpspecialized_cooperative_with_a_long_name.cu"
    source.write_text((KERNELS / "roles.cu").read_text())
    kernel = analyses(compiled(source, tmp_path / "roles.cubin", "-lineinfo"))["budgeted"]
    show(page, tmp_path, [kernel])
    texts = page.texts(".node text")
    assert {text for text in texts if text.startswith("role")} == {"role: producer", "role: consumer"}
    lines = {text.rpartition("name.cu:")[2] for text in texts}
    assert {loop.name.rpartition("name.cu:")[2] for loop in kernel.regions.loops} <= lines


def test_spills_that_ptxas_does_not_count_are_named(page, tmp_path):
    source = tmp_path / "k.cu"
    source.write_text("""__global__ void __launch_bounds__(1024, 2) k(long* out, const long* in, int n, long m) {
      long h[14];
      _Pragma("unroll") for (int j = 0; j < 14; j++) h[j] = in[j * 1024 + threadIdx.x];
      _Pragma("unroll 1") for (int t = 0; t < n; t++)
        _Pragma("unroll") for (int j = 0; j < 14; j++) h[j] = (h[j] * 31 + in[t]) % m;
      _Pragma("unroll") for (int j = 0; j < 14; j++) out[j * 1024 + threadIdx.x] = h[j];
    }""")
    (analysis,) = open_program(compiled(source, tmp_path / "k.cubin")).analyze_all()
    show(page, tmp_path, [analysis])
    (said,) = [text for text in page.texts(".plain dd") if "in ptxas's own subroutines" in text]
    assert re.findall(r"(\d+) B", said) == [
        str(analysis.spills.builtin_store_bytes),
        str(analysis.spills.builtin_load_bytes),
    ]


def test_a_subroutine_s_cost_is_on_the_line_that_calls_it(page, tmp_path):
    kernel = analyses(TWINS)["divide_wide"]
    (division,) = kernel.code.routines[1:]
    share = kernel.measure(kernel.callers.offsets_of(division)).blamed_share
    show(page, tmp_path, [kernel])
    figures = dict(zip(page.texts(".source .row i"), page.texts(".source .row b"), strict=True))
    assert float(figures["63"].rstrip("%")) >= 100 * share > 70


def test_lines_that_share_a_subroutine_share_its_cost_and_a_long_line_says_that_it_is_cut(page, tmp_path):
    source = tmp_path / "k.cu"
    source.write_text(f"""__global__ void k(long* p, long m, int n) {{
      p[0] /= m;
      _Pragma("unroll 1") for (int i = 1; i < n; i++)
        p[i] /= p[i + 1];
      asm volatile("{{ .reg .b32 {"x" * 500}; mov.u32 {"x" * 500}, %clock; }}");
    }}""")
    (kernel,) = open_program(compiled(source, tmp_path / "k.cubin", "-lineinfo")).analyze_all()
    parts = {kernel.user_line(call).line: sum(each.values()) for call, each in kernel.callers.parts.items()}
    assert parts == {2: pytest.approx(1 / 33), 4: pytest.approx(32 / 33)}  # A loop is taken to make 32 trips.
    show(page, tmp_path, [kernel])
    assert sum(float(text.strip("~%")) for text in page.texts(".source .row b") if text) == pytest.approx(100, abs=1)
    for pane in ".source", ".ptx":
        assert re.search(r"x … \([\d,]+ more characters\)$", max(page.texts(f"{pane} .row code"), key=len))


def test_the_register_figures_are_explained_and_the_occupancy_steps_drawn(page, zoo):
    page.open(zoo, "#spill_hot/spills")
    peaks = dict(zip(page.texts(".peaks b"), page.texts(".peaks dt"), strict=True))
    assert peaks == {"allocated": "32", "live": "30", "needed": "58"}
    assert page.texts(".plot .up span")[0] == "58"
    assert page.texts(".steps span") == ["64", "48", "40", "32", "24", "16", "8"]
    heights = [box["height"] for box in page.boxes(".steps span")]
    assert heights == sorted(set(heights), reverse=True)


def test_the_register_figures_say_why_more_can_be_live_than_are_allocated(page, tmp_path):
    show(page, tmp_path, [built("roles.cu")["budgeted"]])
    assert "some get up to 232." in page.texts(".peaks dd")[0]


def test_the_frame_moves_inlined_code_s_heat_from_its_own_line_to_the_call(page, tmp_path):
    def hottest_line():
        rows = zip(page.texts(".source .row b"), page.texts(".source .row code"), strict=True)
        return max((float(figure.rstrip("%") or 0), text) for figure, text in rows)[1]

    show(page, tmp_path, [analyses(TWINS)["divide_wide"]])
    assert "divide_wide" not in hottest_line()
    page.press("f", "f")
    assert "divide_wide" in hottest_line()
    assert page.settled_address().endswith("&frame=outermost")

    program = open_program(TWINS, Options(frame="outermost"))
    show(page, tmp_path, program.analyze_all(program.select("divide_wide")))
    assert "divide_wide" in hottest_line()


@pytest.mark.parametrize("page", ["chromium", "firefox"], indirect=True)
def test_the_graph_and_the_hottest_lines_follow_the_frame_as_in_a_report_made_with_it(page, tmp_path):
    def open_with(frame):
        program = open_program(TWINS, Options(frame=frame))
        show(page, tmp_path, program.analyze_all(program.select("divide_wide")))
        page.click(".node")

    def shown():
        parts = ".node .title", ".hottest h4", ".hottest td", ".tools [data-frame]", ".of-place h4"
        return [page.texts(part) for part in parts]

    open_with("telling")
    telling = shown()
    page.press("f", "f")
    by_key = shown()
    open_with("outermost")
    assert by_key == shown()
    assert all(before != after for before, after in zip(telling[:4], by_key, strict=False))


def test_a_kernel_opens_on_its_limiter_and_a_finding_on_its_saving(page, zoo, zoo_kernels):
    kernel = zoo_kernels["strided"]
    page.open(zoo, "#strided")
    assert page.in_sight(".limit")[0].lower() == kernel.limiter.sentence.lower() + "."
    assert page.texts(".saving b")[0] == f"~{kernel.findings[0].saving.share:.0%}"
    whole, busiest = page.boxes(".units .bar")[0], page.boxes(".units .bar span")[0]
    assert busiest["width"] / whole["width"] == pytest.approx(kernel.limiter.share_of_peak, abs=0.01)


def test_the_branches_that_split_lead_and_the_rest_are_folded_away(page, zoo, zoo_kernels):
    branches = zoo_kernels["four_way"].reconvergence.branches
    page.open(zoo, "#four_way/reconvergence")
    splitting = {f"{branch.offset:#06x}" for branch in branches if branch.splits}
    assert set(page.texts(".reconvergence td:first-child")) == splitting != set()
    page.click("summary", "not known to split")
    assert len(page.texts(".reconvergence td:first-child")) == len(branches)


def test_a_line_of_ttgir_lights_its_source_and_its_sass(page, tmp_path):
    show(page, tmp_path, open_program(ROOT / "tests/data/triton/twice.cubin").analyze_all())
    page.click(".ttgir .row", "tt.store")
    assert "tl.store" in page.texts(".source .cursor code")[0]
    assert any("STG" in text for text in page.texts(".sass .lit code"))
