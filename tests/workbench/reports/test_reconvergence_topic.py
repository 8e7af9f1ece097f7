import json

from ikp_wb.workbench.reports.json.function import function_json
from ikp_wb.workbench.reports.topics.reconvergence import TOPIC, census_by_arch
from ikp_wb.workbench.reports.topics.topic import Detail
from tests.profiled import ZOO, analyses
from tests.support import CUBINS, RECORDINGS

LATE_JOIN = RECORDINGS / "late_join"


def as_json(analysis):
    return json.loads(json.dumps(function_json(analysis)))


def test_json_of_a_late_branch_has_nulls_for_what_was_not_measured():
    keys = as_json(analyses(LATE_JOIN / "late_join.cubin")["late_join"])
    branch = next(each for each in keys["branches"] if each["verdict"] == "late")
    assert (branch["offset"], branch["post_dominator"], branch["joins_at"]) == (0x210, 0x220, 0x2A0)
    assert branch["fragments"] == [{"first": 0x220, "last": 0x290}]
    assert branch["forced_by"] == {"from": 0x160, "to": 0x2A0}
    assert {branch[key] for key in ("lanes_before", "ways", "splits", "lost_issues", "late_issues")} == {None}
    regions = [(each["start"], each["join"], each["parent"]) for each in keys["convergence_regions"]]
    assert regions == [(0x90, 0x2D0, None), (0x110, 0x2A0, 0x90)]
    assert (keys["census"]["branches"], keys["census"]["late"], keys["census"]["block_barriers"]) == (5, 1, 1)


def test_text_explains_the_late_branch_with_its_counts():
    text = "\n".join(TOPIC.text(analyses(LATE_JOIN / "late_join.ncu-rep")["late_join"], Detail.NORMAL))
    assert "5 branches: 5 split (4 join on time, 1 joins late); 2 convergence regions, 1 block barrier" in text
    assert "8 instructions (0x220-0x290) run in fragments" in text
    assert "the edge from 0x160 (late_join.cu:17) to 0x2a0" in text
    assert "40.2k to the late join" in text


def test_a_uniform_kernel_is_left_out_of_a_brief_report_and_listed_in_a_full_one():
    chase = analyses(ZOO / "zoo.ncu-rep")["chase"]
    assert TOPIC.text(chase, Detail.BRIEF) == []
    assert sum(" uniform " in line for line in TOPIC.text(chase, Detail.FULL)) == 2


def test_tables_have_a_cell_for_each_column():
    analysis = analyses(ZOO / "zoo.ncu-rep")["four_way"]
    tables = {name: build(analysis) for name, build in TOPIC.tables.items()}
    assert {name: len(table.rows) for name, table in tables.items()} == {"branches": 11, "convergence": 1, "census": 1}
    assert all(len(row) == len(table.columns) for table in tables.values() for row in table.rows)


def test_the_census_sets_architectures_side_by_side_oldest_first():
    kernels = [analyses(CUBINS / f"cflow.{arch}.cubin")["c_break"] for arch in ("sm_100a", "sm_90a", "sm_90a")]
    censuses = [(each.entry.arch, each.reconvergence.census) for each in kernels]
    rows = [" ".join(line.split()) for line in census_by_arch(censuses)]
    assert {"sm_90a sm_100a", "functions 2 1", "regions 6 3", "reliable regions 0 2", "deepest region 3 3"} <= set(rows)
    assert census_by_arch(censuses[1:]) == []
