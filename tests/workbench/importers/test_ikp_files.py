import json
import shutil
from collections import Counter

import pytest

from ikp_wb.workbench.errors import ProfileError
from ikp_wb.workbench.importers.load import is_profile, load_profile
from ikp_wb.workbench.model.metrics import DIVERGENT, EXECUTED, SAMPLES, SASS_METRICS, THREAD_EXECUTED
from tests.profiled import PHASES, PHASES_CUBIN, ZOO, ZOO_CUBIN, analyses, cupti_figures, nonzero, overlaid

ZOO_COUNTS = cupti_figures(ZOO / "cupti_counts.csv")
PHASES_EVENTS = next((PHASES / "ikp").glob("pc2region_*"))


def edited(source, destination, change):
    document = json.loads(source.read_text())
    destination.write_text(json.dumps(change(document) or document))
    return destination


def test_whole_nvbit_counts_equal_cupti():
    expected = cupti_figures(PHASES / "cupti_counts.csv")
    functions = analyses(PHASES_CUBIN, PHASES / "ikp")
    for analysis in (functions["phases"], functions["polish"]):
        assert nonzero(analysis, EXECUTED) == expected[analysis.entry.name, "smsp__sass_inst_executed"]
        assert analysis.measured.counts.exact
        assert analysis.measured.counts.verified
        assert not analysis.measured.has(THREAD_EXECUTED)
    assert functions["polish"].measured.region_hits[0] == {3: 33_792, 4: 2_112}


def test_cut_off_counts_are_flagged_and_hotspots_stand_in():
    (warning,) = overlaid(ZOO_CUBIN, ZOO / "ikp").warnings
    assert "cut off" in warning
    assert "1,048,576" in warning
    for name, analysis in analyses(ZOO_CUBIN, ZOO / "ikp").items():
        assert nonzero(analysis, EXECUTED) == ZOO_COUNTS[name, "smsp__sass_inst_executed"]
        assert nonzero(analysis, DIVERGENT) == ZOO_COUNTS[name, "smsp__sass_branch_targets_threads_divergent"]


def test_block_counts_after_a_bsync_are_corrected_and_called_estimates():
    measured = analyses(ZOO_CUBIN, ZOO / "ikp")["four_way"].measured
    assert (measured.at(EXECUTED, 0x3B0), measured.at(EXECUTED, 0x3C0)) == (33_792, 8_448)
    assert not measured.counts.exact


def test_hotspots_alone_equal_cupti_through_calls_and_joins(tmp_path):
    hotspots = shutil.copy(next((PHASES / "ikp").glob("hotspots_*")), tmp_path)
    expected = cupti_figures(PHASES / "cupti_counts.csv")["_Z6phasesPfPKfi", "smsp__sass_inst_executed"]
    assert nonzero(analyses(PHASES_CUBIN, hotspots)["phases"], EXECUTED) == expected


def test_cut_off_counts_alone_are_never_shown(tmp_path):
    program = overlaid(ZOO_CUBIN, shutil.copy(ZOO / "ikp/pc2region_four_way_0.json", tmp_path / "renamed"))
    assert "IKP_NVBIT_PCMAP_CAP" in program.warnings[0]
    assert program.analyze(*program.select("four_way")).totals().get(EXECUTED) is None


def test_a_cap_other_than_the_default_shows_in_the_flow(tmp_path):
    source = ZOO / "ikp/pc2region_chase_4.json"
    shutil.copy(ZOO / "ikp/sass_all_chase_4.sass", tmp_path)
    program = overlaid(ZOO_CUBIN, edited(source, tmp_path / source.name, lambda d: d["pc2region"].pop() and None))
    assert any("cut off" in warning for warning in program.warnings)
    assert not program.analyze(*program.select("chase")).is_counted


def test_a_run_told_to_sample_one_block_is_not_exact(tmp_path):
    folder = shutil.copytree(PHASES / "ikp", tmp_path / "ikp")
    summary = next(folder.glob("summary_*"))
    summary.write_text(summary.read_text().replace("sample_cta=4294967295", "sample_cta=0"))
    counts = analyses(PHASES_CUBIN, folder)["phases"].measured.counts
    assert (counts.exact, counts.caveat) == (False, "IKP was set to count only one block")


def test_launches_of_one_run_are_added_and_runs_are_not(tmp_path):
    for run, launch in (("pcmap", 0), ("pcmap", 1), ("all", 0), ("all", 1)):
        (tmp_path / run).mkdir(exist_ok=True)
        shutil.copy(PHASES_EVENTS, tmp_path / run / f"pc2region_phases_{launch}.json")
    measured = analyses(PHASES_CUBIN, tmp_path)["phases"].measured
    assert (measured.at(EXECUTED, 0), measured.counts.launches) == (2 * 2112, 2)


def test_older_spellings_are_read(tmp_path):
    spellings = {"entry_pc": "start_pc", "n_instrs": "num_instrs", "pc_offset": "pc", "function_name": "function"}
    spellings |= {"taken_warp": "taken", "fallthrough_warp": "fallthrough"}
    text = source = (ZOO / "ikp/hotspots_chase_4.json").read_text()
    for new, old in spellings.items():
        text = text.replace(f'"{new}"', f'"{old}"')
    (tmp_path / "old").write_text(text)
    (tmp_path / "new").write_text(source)
    assert load_profile(tmp_path / "old").functions == load_profile(tmp_path / "new").functions != ()

    (tmp_path / "events").write_text(PHASES_EVENTS.read_text().replace("total_exec_count", "executed_count"))
    assert {each.measurements.at(EXECUTED, 0) for each in load_profile(tmp_path / "events").functions} == {2112, 35_904}


def test_flat_map_gives_regions_and_no_counts(tmp_path):
    (tmp_path / "map.json").write_text('{"0x00000100": 1, "0x00000280": 2}')
    measured = analyses(PHASES_CUBIN, tmp_path / "map.json")["phases"].measured
    assert ({offset: set(hits) for offset, hits in measured.region_hits.items()}, measured.values) == (
        {0x100: {1}, 0x280: {2}},
        {},
    )


def test_cupti_files_are_read_whole_and_shown_as_unverified():
    samples = cupti_figures(ZOO / "cupti_samples.csv")
    for name, analysis in analyses(ZOO_CUBIN, ZOO / "ikp_cupti").items():
        for cupti_name, metric in SASS_METRICS.items():
            assert nonzero(analysis, metric) == ZOO_COUNTS[name, cupti_name]
        # Adding the `_not_issued` twins would nearly double these.
        reasons = [figures for key, figures in samples.items() if key[0] == name and "not_issued" not in key[1]]
        expected, last = sum(map(Counter, reasons), Counter()), analysis.code.instructions[-1].offset
        expected[last] += expected.pop(last + 16)  # The EXIT's samples are taken on the padding after it.
        assert nonzero(analysis, SAMPLES) == expected
        assert not analysis.measured.counts.verified
        assert not analysis.measured.samples.verified
    total = json.loads((ZOO / "ikp_cupti/pcsampling.json").read_text())["ranges"][0]["total_samples"]
    assert sum(each.measured.total(SAMPLES) for each in analyses(ZOO_CUBIN, ZOO / "ikp_cupti").values()) == total


def test_instrexec_layout(tmp_path):
    def as_instrexec(document):
        counts = [record for record in document["records"] if "smsp__sass_inst_executed" in record["metrics"]]
        records = [{**record, "executed": record.pop("metrics")["smsp__sass_inst_executed"]} for record in counts]
        return {"tool": "ikp_cupti_instrexec", "records": records}

    path = edited(ZOO / "ikp_cupti/sassmetrics.json", tmp_path / "instrexec.json", as_instrexec)
    assert nonzero(analyses(ZOO_CUBIN, path)["chase"], EXECUTED) == ZOO_COUNTS["chase", "smsp__sass_inst_executed"]


@pytest.mark.parametrize(("key", "said"), [("dropped_samples", "dropped"), ("hardware_buffer_full", "buffer filled")])
def test_lost_samples_are_reported(tmp_path, key, said):
    path = edited(PHASES / "ikp_cupti/pcsampling.json", tmp_path / "p.json", lambda d: d["ranges"][0].update({key: 1}))
    profile = load_profile(path)
    assert said in profile.warnings[0]
    assert not profile.functions[0].measurements.samples.exact


def test_valid_file_with_no_records_warns_and_measures_nothing():
    program = overlaid(ZOO_CUBIN, ZOO / "ikp_cupti/sassmetrics_empty.json")
    assert "holds no records" in program.warnings[0]
    assert not any(map(program.is_measured, program.entries))


def test_file_with_only_metrics_that_are_not_read_says_so(tmp_path):
    def keep_one(document):
        document["records"] = [{**document["records"][0], "metrics": {"smsp__sass_inst_executed_op_shared": 1}}]

    (warning,) = load_profile(edited(ZOO / "ikp_cupti/sassmetrics.json", tmp_path / "m.json", keep_one)).warnings
    assert "none of a metric" in warning


def test_files_are_known_by_content_in_any_encoding(tmp_path):
    source = PHASES / "ikp_cupti/sassmetrics.json"
    text = json.dumps(json.loads(source.read_text()) | {"unread": float("nan")}, indent=4, sort_keys=True)
    (tmp_path / "notes.txt").write_text(text, encoding="utf-16", newline="\r\n")
    assert load_profile(tmp_path / "notes.txt").functions == load_profile(source).functions != ()
    assert is_profile(tmp_path)
    assert not any(map(is_profile, (ZOO_CUBIN, ZOO / "zoo.cu", ZOO / "cupti_counts.csv", tmp_path / "missing")))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "is empty"),
        ("hello", "is not a profile"),
        ("copy(address, source, count);", "is not a profile"),
        ('{"tool": "ikp_cupti_pmsamp"}', "measures nothing by instruction"),
        ('{"tool": "ikp_cupti_sassmetrics", "records": [{"functionName": null}]}', "got `null` - at .*functionName"),
        ('{"tool": "ikp_cupti_sassmetrics", "records": [{"pcOff', "cut short"),
        ('{"tool": "ikp_cupti_sassmetrics", "records": [{"functionName": "k"}]}', "missing required field `pcOffset`"),
        ('{"kernel": "k", "pc2region": [{"pc_offset": 0, "total_exec_count": -1}]}', ">= 0 - at .*total_exec_count"),
        ('{"pc2region": 7}', "not a valid IKP NVBit file"),
        ('"ID","Kernel Name","Metric Name"\n', "not the SASS view"),
    ],
)
def test_bad_file_is_one_clear_error(tmp_path, text, said):
    (tmp_path / "file").write_text(text)
    with pytest.raises(ProfileError, match=said):
        load_profile(tmp_path / "file")


def test_one_damaged_file_does_not_lose_the_folder(tmp_path):
    folder = shutil.copytree(PHASES / "ikp_cupti", tmp_path / "cupti")
    (folder / "pcsampling.json").write_text((folder / "pcsampling.json").read_text()[:5000])
    profile = load_profile(folder)
    assert "pcsampling.json is cut short" in profile.warnings[0]
    assert profile.functions[0].measurements.has(EXECUTED)


def test_a_name_with_other_spaces_is_the_same_function(tmp_path):
    source = next((PHASES / "ikp").glob("hotspots_*"))

    def respace(document):
        document["bb_entries"][0]["function_name"] = document["bb_entries"][0]["function_name"].replace(" ", "\xa0")
        for record in document["bb_entries"][1:]:
            record["function_name"] = record["function_name"].replace(" ", "  ")

    expected = load_profile(edited(source, tmp_path / "plain.json", lambda _: None)).functions
    found = load_profile(edited(source, tmp_path / "respaced.json", respace)).functions
    assert [(each.name, each.counted_blocks) for each in found] == [(e.name, e.counted_blocks) for e in expected]
