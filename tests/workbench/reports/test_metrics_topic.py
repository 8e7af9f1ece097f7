import pytest

from ikp_wb.workbench.reports.json.function import function_json
from ikp_wb.workbench.reports.json.report import encode
from ikp_wb.workbench.reports.topics.metrics import TOPIC
from ikp_wb.workbench.reports.topics.topic import Detail
from tests.profiled import PHASES, PHASES_CUBIN, ZOO, ZOO_CUBIN, analyses, built


@pytest.fixture(scope="module")
def chase():
    return analyses(ZOO_CUBIN, ZOO / "zoo.ncu-rep")["chase"]


def rows_of(analysis, name):
    table = TOPIC.tables[name](analysis)
    return [dict(zip((column.key for column in table.columns), row, strict=True)) for row in table.rows]


def test_json_says_where_it_waited_and_what_for(chase):
    report = function_json(chase, full=True)
    by_offset = {each["offset"]: each["metrics"] for each in report["instructions"]}
    assert by_offset[0x100]["blamed_samples"] >= 0.95 * report["totals"]["samples"] > by_offset[0x100]["samples"]
    assert (report["waits"][0]["waiter"], report["waits"][0]["cause"]) == (0xE0, 0x100)
    assert report["stall_meanings"].keys() == report["totals"]["stalls"].keys()
    assert report["loops"][0]["metrics"]["bytes"] == {"global": 4 * 64 * 1056 * 256}
    assert '"blamed_samples": ' in encode(report)


def test_text_names_the_cause_and_the_meaning(chase):
    (line,) = (line for line in TOPIC.text(chase, Detail.NORMAL) if line.startswith("  long_scoreboard"))
    assert "LDG at 0x100, zoo.cu:64" in line
    assert "waiting for data" in line


@pytest.mark.parametrize("name", ["regions", "loops", "lines", "waits"])
def test_tables_have_the_same_columns_with_and_without_a_profile(chase, name):
    static = analyses(ZOO_CUBIN)["chase"]
    assert TOPIC.tables[name](chase).columns == TOPIC.tables[name](static).columns
    assert all(row["samples"] is None and row["flops"] is None for row in rows_of(static, name))
    assert any(row["samples"] for row in rows_of(chase, name))


def test_a_region_is_its_own_part_and_its_childrens():
    phases = analyses(PHASES_CUBIN, PHASES / "phases.ncu-rep")["phases"]
    rows = {row["name"]: row for row in rows_of(phases, "regions")}
    assert rows["1"]["executed"] == rows["1"]["own_executed"] + sum(rows[name]["executed"] for name in "234")
    assert sum(row["executed"] for row in rows_of(phases, "lines")) == function_json(phases)["totals"]["executed"]


def test_roles_are_reported_with_budget_pressure_and_spills():
    starved = built("roles.cu")["starved"]
    producer = next(role for role in function_json(starved)["roles"] if role["name"] == "producer")
    expected = ["producer", "24", str(producer["peak_registers"]), str(producer["spill_sites"])]
    assert expected in [line.split() for line in TOPIC.text(starved, Detail.NORMAL)]
