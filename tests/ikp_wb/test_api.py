import json

import networkx
import pandas
import pytest

import ikp_wb
from tests import support
from tests.fake_nvdisasm import runs, wrapped_nvdisasm
from tests.support import CUBINS, RECORDINGS

ZOO = RECORDINGS / "zoo/zoo.cubin"
REPORT = RECORDINGS / "zoo/zoo.ncu-rep"


@pytest.fixture(scope="module")
def zoo():
    return ikp_wb.open(ZOO, profiles=[REPORT])


def test_python_gets_what_the_command_prints(zoo):
    printed = json.loads(support.ikp_wb("analyze", ZOO, "--profile", REPORT, "--format", "json").stdout)
    assert zoo.to_dict() == printed
    assert [function.to_dict() for function in zoo] == printed["functions"]


def test_frames_hold_the_same_totals(zoo):
    totals = {function.name: function.to_dict()["totals"]["executed"] for function in zoo}
    assert zoo.instructions.groupby("function").executed.sum().to_dict() == totals
    assert zoo.lines.groupby("function").executed.sum().to_dict() == totals
    assert zoo["chase"].regions.name.tolist() == ["loop at zoo.cu:64"]


@pytest.mark.parametrize("name", ikp_wb.Target.frame_names)
def test_a_frame_has_the_same_columns_with_and_without_measurements(name, zoo):
    measured, bare = zoo.frame(name), ikp_wb.open(ZOO)["chase"].frame(name)
    assert measured.columns.is_unique
    assert list(measured.columns) == list(bare.columns)


def test_what_was_not_measured_is_na():
    assert ikp_wb.open(ZOO)["chase"].instructions.executed[0] is pandas.NA


def test_the_graph_is_one_that_networkx_can_use(zoo):
    four_way = zoo["four_way"]
    dominators = networkx.immediate_dominators(four_way.graph(), 0)
    ours = four_way.analysis.code.dominators
    assert all(ours.immediate(block) == above for block, above in dominators.items() if block)
    assert len(dominators) >= 18


def test_a_pattern_that_fits_several_functions_names_them(zoo):
    assert {function.name for function in zoo.select("^s")} == {"strided", "spill_hot"}
    with pytest.raises(ikp_wb.ERRORS, match="matches 2 functions"):
        zoo["^s"]


def test_another_builds_profile_raises_its_own_error():
    with pytest.raises(ikp_wb.BuildMismatchError):
        ikp_wb.open(RECORDINGS / "late_join/late_join.cubin", REPORT)


def test_diff_gives_what_the_command_prints():
    old, new = (CUBINS / f"spill.{arch}.cubin" for arch in ("sm_80", "sm_90a"))
    printed = json.loads(support.ikp_wb("diff", old, new, "--format", "json").stdout)
    assert ikp_wb.open(old).diff(ikp_wb.open(new)) == printed
    assert printed["functions"]


def test_a_loop_over_a_small_cubins_functions_starts_nvdisasm_twice(tmp_path):
    target = ikp_wb.open(ZOO, nvdisasm=wrapped_nvdisasm(tmp_path))
    counts = []
    for function in target:
        assert function.analysis.code.info.name == function.name
        counts.append(len(runs(tmp_path)))
    assert counts == [1] + [2] * (len(target) - 1)
    assert len(target) > 2
