"""Spills in the text report, JSON and tables."""

import json

from ikp_wb.workbench.analysis.code.occupancy import MULTIPROCESSORS
from ikp_wb.workbench.reports.json.function import function_json
from ikp_wb.workbench.reports.topics.spills import TOPIC
from ikp_wb.workbench.reports.topics.topic import Detail
from tests.profiled import ZOO, ZOO_CUBIN, analyses
from tests.support import DATA
from tests.written import analysis_of


def text(analysis, detail=Detail.NORMAL):
    return "\n".join(TOPIC.text(analysis, detail))


def test_json_has_the_contracts_keys_and_null_for_what_was_not_measured():
    document = json.loads(json.dumps(function_json(analyses(ZOO_CUBIN)["spill_hot"])))
    spills = document["spills"]
    assert (spills["evidence"], spills["store_bytes"], spills["load_bytes"]) == ("compiler", 348, 372)
    assert (spills["callee_saved_store_bytes"], spills["callee_saved_load_bytes"], spills["other_sites"]) == (0, 0, [])
    forms = {(site["op"], site["space"], site["bytes"], site["loop_depth"]) for site in spills["sites"]}
    assert forms == {(op, "local", 4, depth) for op in ("store", "load") for depth in (0, 1)}
    first = spills["values"][0]
    assert (first["cost"]["basis"], first["cost"]["executed"], first["cost"]["samples"]) == ("estimated", None, None)
    reached = {offset for store in first["stores"] for offset in store["reaches"]}
    assert reached == {reload["offset"] for reload in first["reloads"]}
    assert (document["pressure"]["cap"], document["pressure"]["cap_cause"]) == (32, "maxnreg")
    assert document["occupancy"]["steps"][0] == {"registers": 32, "warps": 64}


def test_text_tells_a_history_and_how_its_cost_is_known():
    static, measured = (analyses(ZOO_CUBIN, *profiles)["spill_hot"] for profiles in ((), (ZOO / "ikp_cupti",)))
    for part in ("marked by the compiler", "estimated from loop depth", "made ", "stored ", "reloaded ", "used "):
        assert part in text(static)
    assert "estimated" not in text(measured)
    assert text(static, Detail.FULL).count(" B: estimated") == len(static.spills.values)


def test_text_says_inferred_for_an_old_ptxas_and_is_brief_about_clean_code():
    assert "spills (inferred" in text(analyses(DATA / "old_ptxas/spill.cubin")["k_spill"], Detail.BRIEF)
    assert text(analyses(ZOO_CUBIN)["chase"], Detail.BRIEF) == ""
    assert "no spills\n  not spills, but an array" in text(analyses(ZOO_CUBIN)["local_array"])


def test_text_says_so_where_a_frame_has_no_local_access():
    assert "no local load or store: its 64 B of stack" in text(analysis_of("ST.E [R2.64], R0", "EXIT", stack_bytes=64))


def test_tables_have_a_row_for_each_site_value_and_instruction():
    analysis = analyses(ZOO_CUBIN)["spill_hot"]
    tables = {name: build(analysis) for name, build in TOPIC.tables.items()}
    assert {name: len(table.rows) for name, table in tables.items()} == {
        "spills": 180,
        "local_traffic": 180,
        "spilled_values": len(analysis.spills.values),
        "pressure": 353,
    }
    assert all(len(row) == len(table.columns) for table in tables.values() for row in table.rows)


def test_an_architecture_of_unknown_limits_says_that_it_has_no_occupancy(monkeypatch):
    assert "64 of 64 warps" in text(analysis_of("EXIT"))
    monkeypatch.delitem(MULTIPROCESSORS, 90)
    assert "occupancy: unknown, since ikp-wb does not know the limits of sm_90" in text(analysis_of("EXIT"))
