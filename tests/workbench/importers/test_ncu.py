import csv
import io
import re
import shutil
import struct
import sys
from dataclasses import replace

import pytest
import zstandard

from ikp_wb.workbench.analysis.measured import totals as measured_totals
from ikp_wb.workbench.errors import MissingExtraError, ProfileError
from ikp_wb.workbench.importers.load import is_profile, load_profile
from ikp_wb.workbench.importers.ncu import launches
from ikp_wb.workbench.importers.ncu import report as report_reader
from ikp_wb.workbench.importers.ncu.container import embedded_cubins
from ikp_wb.workbench.importers.ncu.sheet_numbers import SheetNumbers
from ikp_wb.workbench.model.counters import counters_from
from ikp_wb.workbench.model.measurements import Measurements
from ikp_wb.workbench.model.metrics import EXECUTED, SAMPLES, SASS_METRICS
from ikp_wb.workbench.model.profile import ProfiledFunction
from ikp_wb.workbench.queries.totals import total_facts
from ikp_wb.workbench.reports.text.report import FunctionText, report_lines
from ikp_wb.workbench.reports.topics.topic import Detail
from ikp_wb.workbench.targets.module import Workspace
from ikp_wb.workbench.targets.recorded import open_recorded
from tests.code import cubin_at
from tests.profiled import PHASES, PHASES_CUBIN, ZOO, ZOO_CUBIN, analyses, cupti_figures, nonzero, overlaid
from tests.support import RECORDINGS

REPORT, SOURCE_CSV = ZOO / "zoo.ncu-rep", ZOO / "zoo_ncu_source.csv"


@pytest.mark.parametrize("profile", [REPORT, SOURCE_CSV], ids=["report", "csv"])
def test_every_count_equals_cupti_at_every_offset(profile):
    expected = cupti_figures(ZOO / "cupti_counts.csv")
    zoo = analyses(ZOO_CUBIN, profile)
    assert len(zoo) == 6
    for name, analysis in zoo.items():
        for cupti_name, metric in SASS_METRICS.items():
            assert nonzero(analysis, metric) == expected[name, cupti_name], (name, metric.key)
        counts = analysis.measured.counts
        assert (counts.exact, counts.verified, counts.launches) == (True, True, 1)


def test_report_and_csv_hold_the_same_samples():
    for name, analysis in analyses(ZOO_CUBIN, REPORT).items():
        assert analysis.measured.stalls == analyses(ZOO_CUBIN, SOURCE_CSV)[name].measured.stalls
        assert sum(analysis.totals().stalls.values()) == analysis.totals().get(SAMPLES) > 0


def test_callees_get_their_own_counts():
    expected = cupti_figures(PHASES / "cupti_counts.csv")
    functions = analyses(PHASES_CUBIN, PHASES / "phases.ncu-rep").values()
    assert len(functions) == 10
    for analysis in functions:
        assert nonzero(analysis, EXECUTED) == expected[analysis.entry.name, "smsp__sass_inst_executed"] != {}


def test_the_csv_names_the_callees_that_the_report_does_not():
    from_csv, from_report = (
        analyses(PHASES_CUBIN, PHASES / name) for name in ("phases_ncu_source.csv", "phases.ncu-rep")
    )
    for name, analysis in from_report.items():
        assert nonzero(from_csv[name], EXECUTED) == nonzero(analysis, EXECUTED) != {}
        assert from_csv[name].measured.stalls == analysis.measured.stalls


def test_report_opens_with_nothing_beside_it(tmp_path):
    alone = shutil.copy(RECORDINGS / "late_join/late_join.ncu-rep", tmp_path / "größe ohne Endung")
    assert list(load_profile(alone).cubins.values()) == [(RECORDINGS / "late_join/late_join.cubin").read_bytes()]
    measured = analyses(alone)["late_join"].measured
    assert measured.at(EXECUTED, 0x220) == 15_080
    assert measured.samples.period_cycles
    assert measured.durations_ns


def test_report_gives_the_launch_shape():
    (shape,) = analyses(ZOO_CUBIN, REPORT)["chase"].measured.shapes
    assert (shape.grid, shape.block) == ((1056, 1, 1), (256, 1, 1))


@pytest.mark.parametrize("kept", [4, 100, 5_000, 300_000, -1])
def test_truncated_report_is_an_error(tmp_path, kept):
    (tmp_path / "cut.ncu-rep").write_bytes(REPORT.read_bytes()[:kept])
    with pytest.raises(ProfileError, match="cut short"):
        load_profile(tmp_path / "cut.ncu-rep")


def test_damage_that_aborts_nvidias_reader_is_an_error(tmp_path, capfd):
    data = bytearray((RECORDINGS / "late_join/late_join.ncu-rep").read_bytes())
    data[188] = 0x2E
    (tmp_path / "damaged").write_bytes(data)
    with pytest.raises(ProfileError, match="damaged"):
        load_profile(tmp_path / "damaged")
    assert capfd.readouterr().err == ""


def test_missing_reader_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "ncu_report", None)
    with pytest.raises(MissingExtraError, match="'ncu' extra"):
        load_profile(REPORT)


def chase_rows():
    rows = list(csv.reader(SOURCE_CSV.read_text().splitlines()))
    first = rows.index(["Kernel Name", "chase", ""])
    return rows[first : first + 34]


def saved(path, rows, encoding="utf-8", **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    path.write_text(text.getvalue(), encoding=encoding, newline="")
    return path


def numbers_as(spell):
    return [[spell(int(cell)) if cell.isdecimal() else cell for cell in row] for row in chase_rows()]


def by_samples():
    name, header, *body = chase_rows()
    return [name, header, *sorted(body, key=lambda row: -int(row[4]))]


SPREADSHEETS = {
    "german": (lambda: numbers_as(lambda n: f"{n:,}".replace(",", ".")), {"delimiter": ";", "encoding": "utf-8-sig"}),
    "grouped": (lambda: numbers_as("{:,}".format), {}),
    "three decimals": (lambda: numbers_as("{:.3f}".format), {}),
    "unicode text": (chase_rows, {"delimiter": "\t", "encoding": "utf-16"}),
    "title rows": (lambda: [["==PROF== Connected"], [], *chase_rows(), [""] * 5, ["Total", "", "26069"]], {}),
    "quoted formulas": (lambda: [[re.sub("^@", "'@", cell) for cell in row] for row in chase_rows()], {}),
    "other headings": (
        lambda: [
            [cell.replace(" (", "（").title() for cell in row] if row[0] == "Address" else row for row in chase_rows()
        ],
        {},
    ),
    "sorted": (by_samples, {}),
    "no kernel name": (lambda: chase_rows()[1:], {}),
    "printed twice": (lambda: chase_rows() * 2, {}),
    "twice, with row numbers": (lambda: [[number, *row] for number, row in enumerate(chase_rows() * 2)], {}),
}


@pytest.mark.parametrize("form", SPREADSHEETS)
def test_csv_survives_a_spreadsheet(tmp_path, form):
    rows, options = SPREADSHEETS[form]
    (expected,) = load_profile(saved(tmp_path / "plain.csv", chase_rows())).functions
    (found,) = load_profile(saved(tmp_path / "saved.csv", rows(), **options)).functions
    assert (found.measurements, found.sass) == (expected.measurements, expected.sass)
    assert found.measurements.at(EXECUTED, 0x100) == 8448 * 64


def test_the_order_of_columns_does_not_break_a_tie_between_stalls():
    ties = [{0: dict.fromkeys(order, 1)} for order in (("wait", "drain"), ("drain", "wait"))]
    assert [list(measured_totals._by_reason(stalls, None)) for stalls in ties] == [["drain", "wait"]] * 2


def test_moved_columns_keep_each_kernels_name(tmp_path):
    rows = [["Kernel Name", "first", ""], *chase_rows()[1:], *chase_rows()]
    width = max(map(len, rows))
    mirrored = [(row + [""] * (width - len(row)))[::-1] for row in rows]
    first, second = load_profile(saved(tmp_path / "saved.csv", mirrored)).functions
    assert (first.name, second.name) == ("first", "chase")
    assert second.measurements.at(EXECUTED, 0x100) == 8448 * 64


def test_table_with_no_name_is_found_by_its_code(tmp_path):
    zoo = analyses(ZOO_CUBIN, saved(tmp_path / "page.csv", chase_rows()[1:]))
    assert [name for name, analysis in zoo.items() if analysis.is_counted] == ["chase"]


def test_tables_with_different_samples_are_two_launches(tmp_path):
    second = chase_rows()
    second[2][4] = str(int(second[2][4]) + 1)
    measured = analyses(ZOO_CUBIN, saved(tmp_path / "two.csv", chase_rows() + second))["chase"].measured
    assert (measured.counts.launches, measured.at(EXECUTED, 0)) == (2, 2 * 8448)


def test_instructions_that_a_spreadsheet_took_for_formulas_are_not_another_build(tmp_path):
    rows = [[re.sub(r"^\s*@.*", "#NAME?", cell) for cell in row] for row in chase_rows()]
    program = overlaid(ZOO_CUBIN, saved(tmp_path / "page.csv", rows))
    assert program.analyze(*program.select("chase")).measured.at(EXECUTED, 0x100) == 8448 * 64
    assert ["took 2 instructions for formulas" in warning for warning in program.warnings] == [True]


def test_rounded_counts_are_not_exact(tmp_path):
    profile = load_profile(saved(tmp_path / "e.csv", numbers_as(lambda n: f"{n:.2E}" if n > 99_999 else str(n))))
    assert not profile.functions[0].measurements.counts.exact
    assert "rounded" in profile.warnings[0]


def test_deleted_rows_are_an_error(tmp_path):
    rows = chase_rows()
    with pytest.raises(ProfileError, match="rows are missing before line 6"):
        load_profile(saved(tmp_path / "filtered.csv", rows[:5] + rows[6:]))


def test_bad_cell_names_its_line(tmp_path):
    rows = chase_rows()
    rows[5][5] = "#VALUE!"
    with pytest.raises(ProfileError, match="line 6: '#VALUE!' is not a count"):
        load_profile(saved(tmp_path / "bad.csv", rows))


@pytest.mark.parametrize("cell", ["1,234", "1.234", "1 234", "1'234", "1\u202f234", "1234.0", "1,234.00", "1.234,00"])
def test_counts_in_any_locale(cell):
    assert SheetNumbers([]).count(cell) == 1234


@pytest.mark.parametrize("cell", ["12.5", "-3", "1,23", "0.125", "²", "9" * 30])
def test_what_is_no_count_is_refused(cell):
    with pytest.raises(ValueError, match="not a count"):
        SheetNumbers([]).count(cell)


def test_samples_times_their_period_are_the_cycles_that_ncu_counted():
    (hot,) = (f.measurements for f in load_profile(RECORDINGS / "zoo/zoo.ncu-rep").functions if f.name == "spill_hot")
    active_cycles = 175_149_065  # The report's l1tex__cycles_active.sum, over its 132 SMs.
    assert hot.total(SAMPLES) * hot.samples.period_cycles == pytest.approx(active_cycles, rel=0.01)


def test_a_compressed_report_is_the_same(tmp_path):
    """`ncu --export run.ncu-repz` writes the report as one zstd stream."""
    (tmp_path / "run.ncu-repz").write_bytes(zstandard.compress(REPORT.read_bytes()))
    assert load_profile(tmp_path / "run.ncu-repz").cubins == {cubin_at(ZOO_CUBIN).digest: ZOO_CUBIN.read_bytes()}
    assert is_profile(tmp_path)


def test_a_report_gives_its_gpu_and_its_kernels_totals():
    measured = analyses(ZOO_CUBIN, REPORT)["chase"].measured
    assert (measured.gpu.sm, measured.gpu.sm_count) == (90, 132)
    assert measured.counters.totals.executed == measured.total(EXECUTED)


def test_totals_are_enough_for_counters():
    shared = "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_{}.sum"
    metrics = {shared.format("ld"): 992, shared.format("st"): 992, "gpu__time_duration.sum": 2560}
    metrics["smsp__sass_average_data_bytes_per_sector_mem_global_op_st.ratio"] = 4
    totals = counters_from(metrics, "Nsight Compute").totals
    assert (totals.bank_conflicts, totals.global_stores.used_share, totals.executed) == (1984, 0.125, None)
    assert "1,984 bank conflicts (992 of loads, 992 of stores)" in [fact[1] for fact in total_facts(totals)]


def test_a_kernel_with_sass_and_no_cubin_opens_as_a_listing():
    profile = replace(load_profile(REPORT), cubins={})
    profile = replace(profile, functions=[replace(function, cubin_digest=None) for function in profile.functions])
    found = {
        info.name: info for module in open_recorded(profile, "r", Workspace()).modules for info in module.functions
    }
    for name, real in cubin_at(ZOO_CUBIN).functions.items():
        assert (found[name].size, found[name].registers, found[name].shared_bytes) == (
            real.size,
            max(real.registers, 16),  # The fewest that a launch is given.
            real.shared_bytes,
        )


def test_a_csv_opens_alone():
    alone, beside = analyses(SOURCE_CSV), analyses(ZOO_CUBIN, SOURCE_CSV)
    for name, real in beside.items():
        assert (alone[name].code.cfg.edges, alone[name].measured.values) == (real.code.cfg.edges, real.measured.values)


def test_a_cubin_that_was_kept_as_loaded_is_put_back_as_built():
    """Nsight Compute 2020 left each function's address in its symbol, its callers and the debug sections."""
    built = cubin_at(PHASES_CUBIN)
    elf, loaded = built.elf, bytearray(built.data)
    addresses = {info.symbol_index: 0x7F5E16FB0000 + 0x1000 * info.symbol_index for info in built.functions.values()}
    for number, address in addresses.items():
        struct.pack_into("<Q", loaded, elf.section(".symtab").offset + 24 * number + 8, address)
    for name in (".debug_frame", ".debug_line"):
        for at, symbol, _ in elf.relocations(name):
            at += elf.section(name).offset
            struct.pack_into(
                "<Q", loaded, at, struct.unpack_from("<Q", loaded, at)[0] + addresses.get(symbol.number, 0)
            )
    for at, symbol, _ in elf.relocations(".text._Z6phasesPfPKfi"):
        struct.pack_into("<I", loaded, elf.section(".text._Z6phasesPfPKfi").offset + at + 4, symbol.number << 12)
    assert [cubin.digest for cubin in embedded_cubins(b"before" + loaded + b"after", "r")] == [built.digest]


def test_a_cubin_whose_section_table_comes_first_is_found_whole():
    """As cuBLAS's `ampere_*` kernels have it: here, one section is moved past the tables."""
    data = bytearray(ZOO_CUBIN.read_bytes())
    section = cubin_at(ZOO_CUBIN).elf.section(".text.chase")
    struct.pack_into("<Q", data, struct.unpack_from("<Q", data, 40)[0] + 64 * section.number + 24, len(data))
    (cubin,) = embedded_cubins(bytes(data) + cubin_at(ZOO_CUBIN).code("chase") + b"after", "r")
    assert cubin.code("chase") == cubin_at(ZOO_CUBIN).code("chase")


class AsAnOldReport:
    """A launch as a V100's report has it: no text, and its functions' addresses in ascending order."""

    def __init__(self, action):
        self._action = action

    def __getattr__(self, name):
        return getattr(self._action, name)

    def sass_by_pc(self, address):
        return "???" if self._action.sass_by_pc(address) else ""


def test_with_no_text_a_kernel_is_told_from_its_callees_by_size():
    import ncu_report

    report = ncu_report.load_report(str(PHASES / "phases.ncu-rep"))
    action, name = AsAnOldReport(report.range_by_idx(0)[0]), "_Z6phasesPfPKfi"
    addresses = action.metric_by_name("launch__function_pcs")
    bases = [addresses.as_uint64(index) for index in range(addresses.num_instances())]
    ordered = launches._kernel_first(bases[::-1], action, [cubin_at(PHASES_CUBIN).functions[name].size])
    kernel = launches._read_kernel(name, ordered, [action])
    assert (ordered[0], kernel.sass) == (bases[0], None)
    assert (
        kernel.measurements.values[EXECUTED]
        == cupti_figures(PHASES / "cupti_counts.csv")[name, "smsp__sass_inst_executed"]
    )


def test_a_csv_is_found_after_a_long_log_with_a_stray_quote(tmp_path):
    log = '{"step": 1}\n' + "loss 0.5, at address 0x7f00\n" * 5000 + '"unfinished\n'
    (tmp_path / "out").write_text(log + SOURCE_CSV.read_text())
    assert load_profile(tmp_path / "out").functions == load_profile(SOURCE_CSV).functions


def test_a_csv_that_is_cut_at_any_row_of_code_says_so(tmp_path):
    rows = chase_rows()
    code = [number for number, row in enumerate(rows) if number > 1 and not re.search("NOP", row[1])]
    for last in code[:-2]:  # The last two are its EXIT, and the branch that pads it.
        with pytest.raises(ProfileError, match="is cut short"):
            load_profile(saved(tmp_path / "cut.csv", rows[: last + 1]))


def test_a_launch_that_was_not_measured_is_named(monkeypatch):
    kernels = [*load_profile(REPORT).functions, ProfiledFunction("_Z7crashedv", Measurements())]
    monkeypatch.setattr(report_reader, "_read_apart", lambda *_: (kernels, None))
    profile = load_profile(REPORT)
    assert (len(profile.functions), "no figures for a launch of crashed()" in profile.warnings[0]) == (6, True)


def test_the_text_report_begins_with_the_kernel_that_took_longest():
    # Samples alone would mislead, since Nsight Compute chooses an interval for each launch.
    def part(name, time_ns, samples):
        return FunctionText((0, time_ns, samples), [], ("sm_90", {}), [f"== {name}"])

    lines = report_lines([part("short", 5_000, 900), part("long", 800_000, 0)], Detail.BRIEF)
    assert [line for line in lines if line.startswith("==")] == ["== long", "== short"]
