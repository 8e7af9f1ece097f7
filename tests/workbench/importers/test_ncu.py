import csv
import io
import re
import shutil
import sys

import pytest

from ikp_wb.workbench.errors import MissingExtraError, ProfileError
from ikp_wb.workbench.importers.load import load_profile
from ikp_wb.workbench.importers.ncu.sheet_numbers import SheetNumbers
from ikp_wb.workbench.model.metrics import EXECUTED, SAMPLES, SASS_METRICS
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
