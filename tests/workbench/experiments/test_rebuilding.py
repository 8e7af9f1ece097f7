"""`try` on a binary, which needs no GPU."""

import json
import re

import pytest

import ikp_wb
from ikp_wb.disasm.elf.cubin import Cubin
from ikp_wb.disasm.elf.parameters import parameter_layout
from ikp_wb.workbench.errors import WorkbenchError
from ikp_wb.workbench.experiments.rebuild import Ptx
from tests.support import CUBINS, RECORDINGS, nvcc
from tests.support import ikp_wb as command

ZOO = RECORDINGS / "zoo/zoo.cubin"
PTX = """.version 9.0
.target sm_90
.address_size 64
.extern .shared .b8 tile[];
.visible .entry other() .maxnreg 40 { .reg .b32 a; mov.u32 a, tile; ret; }
.visible .entry spill_hot(.param .u64 out, .param .u64 in, .param .u32 trips)
.maxntid 256, 1, 1
.minnctapersm 8
{ .reg .f32 x; div.rn.f32 x, x, x; ret; }
"""


@pytest.fixture(scope="module")
def spill_hot():
    with ikp_wb.Experiment(ZOO, "spill_hot") as experiment:
        yield experiment


def test_caps_are_rebuilt_from_line_info_and_nothing_is_claimed_of_time(spill_hot):
    trial = spill_hot.run().to_dict()
    assert (trial["baseline"]["registers"], trial["baseline"]["spill_bytes"], trial["warnings"]) == (32, 348, [])
    by_name = {variant["name"]: variant for variant in trial["variants"]}
    assert list(by_name) == ["max-registers 64", "max-registers 40", "max-registers 48", "spills in shared memory"]
    assert by_name["max-registers 64"]["spill_bytes"] == 0
    assert by_name["max-registers 64"]["occupancy"] < trial["baseline"]["occupancy"]
    assert "52 to 0 reloads" in by_name["max-registers 64"]["changes"][0]["message"]
    assert {(each["time_ns"], each["speedup"], each["verdict"]) for each in by_name.values()} == {(None, None, None)}


def test_a_rebuild_spills_what_the_same_cap_in_the_source_does(spill_hot, tmp_path):
    (tmp_path / "zoo.cu").write_text(ZOO.with_suffix(".cu").read_text().replace("__maxnreg__(32)", "__maxnreg__(40)"))
    said = nvcc("-arch=sm_90", "-cubin", "-Xptxas=-v", "zoo.cu", cwd=tmp_path)
    rebuilt, given = spill_hot.run(max_registers=40).variants[0], spill_hot.run(tmp_path / "zoo.cubin").variants[0]
    assert rebuilt.spill_bytes == given.spill_bytes == max(map(int, re.findall(r"(\d+) bytes spill stores", said)))
    assert rebuilt.keep == "Change the __maxnreg__ of spill_hot to __maxnreg__(40)"


def test_a_build_with_the_baselines_own_code_is_said_to_be(spill_hot):
    trial = spill_hot.run(ZOO, max_registers=64)
    assert [variant.same_code for variant in trial.variants] == [True, False]
    assert trial.report().count("the same machine code as the baseline") == 1


def test_a_rebuild_that_is_not_the_original_is_said_and_shown():
    with ikp_wb.Experiment(RECORDINGS / "triton_matmul/mm.cubin") as experiment:
        trial = experiment.run(max_registers=255)
    assert [variant.name for variant in trial.variants] == ["rebuilt unchanged", "max-registers 255"]
    assert "not the original's code" in trial.warnings[0]
    assert "maxnreg=255" in trial.variants[1].keep


def test_a_changed_parameter_layout_is_refused(tmp_path):
    (tmp_path / "edited.ptx").write_text(PTX.replace(".u32 trips", ".u64 trips"))
    done = command("try", ZOO, "-k", "spill_hot", "--with", tmp_path / "edited.ptx")
    assert done.returncode == 2
    assert "takes parameters of 8, 8, 8 bytes, not 8, 8, 4" in done.stderr


def test_a_build_that_does_not_compile_fails_alone(tmp_path):
    (tmp_path / "good.ptx").write_text(PTX)
    (tmp_path / "bad.ptx").write_text(PTX.replace("div.rn", "divide"))
    builds = "--with", tmp_path / "bad.ptx", "--with", tmp_path / "good.ptx"
    done = command("try", ZOO, "-k", "spill_hot", *builds, "--format", "json")
    bad, good = json.loads(done.stdout)["variants"]
    assert (done.returncode, bad["verdict"], good["verdict"], good["spill_bytes"]) == (1, "failed", None, 0)


@pytest.mark.parametrize(
    ("kernel", "options", "message"),
    [
        (None, {}, "takes one kernel"),
        ("chase", {"grid": 4}, "needs a capture"),
        ("chase", {"max_registers": 300}, "not from 24 to 255"),
        ("chase", {"tolerance": 0.1}, "go together"),
        ("chase", {"tolerance": float("nan"), "dtype": "float32"}, "makes no sense"),
    ],
)
def test_bad_requests_are_refused(kernel, options, message):
    with pytest.raises(WorkbenchError, match=message), ikp_wb.Experiment(ZOO, kernel) as experiment:
        experiment.run(**options)


def test_a_binary_with_no_ptx_says_how_to_get_some():
    target = RECORDINGS.parent / "old_ptxas/spill.cubin"
    with ikp_wb.Experiment(target, ikp_wb.open(target).functions[0].name) as experiment:
        with pytest.raises(WorkbenchError, match="no PTX") as refusal:
            experiment.run()
        assert "-lineinfo" in refusal.value.hint


def test_edits_touch_only_their_kernel():
    ptx = Ptx.around(PTX, "spill_hot")
    assert str(ptx) == PTX
    capped = str(ptx.with_max_registers(64))
    assert re.findall(r"\.(maxnreg \d+|minnctapersm|maxntid)", capped) == ["maxnreg 40", "maxntid", "maxnreg 64"]
    assert "div.approx.f32" in str(ptx.with_approximate_math())
    assert "enable_smem_spilling" in ptx.with_shared_spills(256).body
    assert Ptx.around(PTX, "other").with_shared_spills(256) is None  # It uses dynamic shared memory.


@pytest.mark.parametrize("path", sorted(CUBINS.glob("spill.*.cubin")), ids=lambda path: path.name)
def test_the_parameters_fill_their_constant_bank(path):
    cubin = Cubin(path.read_bytes(), path.name)
    for name, info in cubin.functions.items():
        if layout := parameter_layout(cubin, name):
            assert (layout[0].offset, sum(layout[-1])) == (0, len(info.parameters))
        else:
            assert not info.parameters
