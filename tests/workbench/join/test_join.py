import json
import shutil
from dataclasses import replace

import pytest

from ikp_wb.workbench.errors import BuildMismatchError
from ikp_wb.workbench.importers.load import load_profile
from ikp_wb.workbench.join.name_index import NameIndex
from ikp_wb.workbench.join.overlay import Overlay
from ikp_wb.workbench.join.sass_text import first_difference
from ikp_wb.workbench.model.metrics import EXECUTED, GLOBAL_SECTORS, SAMPLES, TAKEN
from ikp_wb.workbench.model.timeline.model import Timeline
from tests.code import compiled, cubin_at, functions_at
from tests.profiled import PHASES, PHASES_CUBIN, ZOO, ZOO_CUBIN, analyses, overlaid
from tests.support import gencode, ikp_wb, nvcc

WITH_CODE = [ZOO / "zoo.ncu-rep", ZOO / "zoo_ncu_source.csv", ZOO / "ikp"]
WITHOUT_CODE = [ZOO / "ikp_cupti/sassmetrics.json", ZOO / "ikp_cupti/pcsampling.json"]


def name_of(path):
    return path.name


def with_other_constant(cubin, function, offset, output):
    """Write the cubin with one bit flipped in one instruction's immediate."""
    data = bytearray(cubin.read_bytes())
    data[data.index(cubin_at(cubin).code(function)) + offset + 4] ^= 1
    output.write_bytes(data)
    return output


@pytest.fixture(scope="module")
def one_constant_off(tmp_path_factory):
    return with_other_constant(ZOO_CUBIN, "four_way", 0x380, tmp_path_factory.mktemp("zoo") / "zoo.cubin")


@pytest.fixture(scope="module")
def unrolled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("zoo")
    (folder / "zoo.cu").write_text((ZOO / "zoo.cu").read_text().replace("#pragma unroll 1", "#pragma unroll 2"))
    return compiled(folder / "zoo.cu", folder / "zoo.cubin", arch="sm_90")


@pytest.mark.parametrize("profile", [*WITH_CODE, ZOO], ids=name_of)
def test_one_changed_constant_is_refused_by_name(one_constant_off, profile):
    with pytest.raises(BuildMismatchError, match=r"another build of .*four_way.*0x380"):
        overlaid(one_constant_off, profile)


@pytest.mark.parametrize("profile", [*WITH_CODE, *WITHOUT_CODE, ZOO / "ikp_cupti"], ids=name_of)
def test_same_named_kernels_of_another_build_are_refused(unrolled, profile):
    with pytest.raises(BuildMismatchError, match="another build of"):
        overlaid(unrolled, profile)


def test_refusal_exits_2_even_for_a_kernel_that_is_unchanged(one_constant_off):
    done = ikp_wb("analyze", one_constant_off, "-k", "chase", "--profile", ZOO / "zoo_ncu_source.csv")
    assert (done.returncode, done.stdout) == (2, "")
    assert "another build of four_way" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("profile", [PHASES / "phases.ncu-rep", PHASES / "ikp"], ids=name_of)
def test_a_changed_callee_is_refused(tmp_path, profile):
    with pytest.raises(BuildMismatchError, match="polish"):
        overlaid(with_other_constant(PHASES_CUBIN, "_Z6polishf", 0, tmp_path / "phases.cubin"), profile)


@pytest.mark.parametrize("profile", [*WITH_CODE, *WITHOUT_CODE], ids=name_of)
def test_profile_of_another_program_is_refused(profile):
    with pytest.raises(BuildMismatchError, match="the target does not hold"):
        overlaid(PHASES_CUBIN, profile)


@pytest.mark.parametrize("profile", WITHOUT_CODE, ids=name_of)
@pytest.mark.parametrize("shift", [16, 32])
def test_figures_with_no_code_must_fit_the_opcodes(tmp_path, profile, shift):
    document = json.loads(profile.read_text())
    key = "records" if "records" in document else "pc_records"
    moved = [{**record, "pcOffset": record["pcOffset"] - shift} for record in document[key]]
    document[key] = [record for record in moved if record["pcOffset"] >= 0 and record["functionName"] == "chase"]
    (tmp_path / "moved.json").write_text(json.dumps(document))
    with pytest.raises(BuildMismatchError, match="another build of chase"):
        overlaid(ZOO_CUBIN, tmp_path / "moved.json")


def test_counts_that_no_cap_explains_are_another_builds(tmp_path):
    document = json.loads(next(PHASES.glob("ikp/pc2region_*.json")).read_text())
    rows = [row for row in document["pc2region"] if row["function_name"].startswith("phases")]
    document["pc2region"] = [{**row, "pc_offset": row["pc_offset"] - 48} for row in rows if row["pc_offset"] >= 48]
    (tmp_path / "moved.json").write_text(json.dumps(document))
    with pytest.raises(BuildMismatchError, match="another build of phases"):
        overlaid(PHASES_CUBIN, tmp_path / "moved.json")


def test_text_of_a_running_program_matches_through_relocations(tmp_path):
    folder = shutil.copytree(PHASES / "ikp", tmp_path / "ikp", ignore=shutil.ignore_patterns("*.cubin"))
    assert analyses(PHASES_CUBIN, folder)["phases"].measured.counts.verified


@pytest.mark.parametrize(
    ("offset", "text", "same"),
    [
        (0x100, "LDG.E R3, [R2.64] ;", True),
        (0xE0, "IMAD.WIDE R2, R3.reuse, 0x4, R6", True),
        (0x110, "@!P0  BRA 0xd0", True),
        (0x110, "@P0 BRA 0xd0", False),
        (0x110, "@!P0 BRA 0xe0", False),
        (0xE0, "IMAD.WIDE R2, R3, 0x8, R6", False),
        (0xE0, "IMAD.WIDE R2, -R3, 0x4, R6", False),
        (0x100, "LDG.E.64 R3, desc[UR6][R2.64]", False),
        (0x140, "EXIT", False),
    ],
)
def test_spelling_is_no_difference_and_meaning_is(offset, text, same):
    code = functions_at(ZOO_CUBIN)["chase"]
    sass = {instruction.offset: instruction.text for instruction in code.instructions} | {offset: text}
    assert (first_difference(sass, code) is None) == same


def test_in_a_fatbin_only_the_architecture_that_ran_is_measured(tmp_path):
    other = compiled(ZOO / "zoo.cu", tmp_path / "other.cubin", arch="sm_80")
    shutil.copy(ZOO_CUBIN, other.with_name("ran.cubin"))
    for profile in (*WITH_CODE, WITHOUT_CODE[0]):
        program = overlaid(tmp_path, profile)
        assert [entry.arch for entry in program.entries if program.is_measured(entry)] == ["sm_90"] * 6


def test_of_two_builds_only_the_one_that_a_profile_carries_is_measured(tmp_path, one_constant_off):
    shutil.copy(ZOO_CUBIN, tmp_path / "ran.cubin")
    shutil.copy(one_constant_off, tmp_path / "other.cubin")
    program = overlaid(tmp_path, ZOO / "zoo.ncu-rep")
    assert ["ran.cubin" in entry.origin for entry in program.entries if program.is_measured(entry)] == [True] * 6


def test_two_builds_that_fit_equally_get_nothing(tmp_path, one_constant_off):
    shutil.copy(ZOO_CUBIN, tmp_path / "a.cubin")
    shutil.copy(one_constant_off, tmp_path / "b.cubin")
    program = overlaid(tmp_path, WITHOUT_CODE[0])
    assert {entry.name for entry in program.entries if not program.is_measured(entry)} == {"four_way"}
    assert any("several builds" in warning and "four_way" in warning for warning in program.warnings)


def test_folder_with_a_marker_build_and_a_plain_one_serves_both(tmp_path):
    shutil.copytree(PHASES / "ikp", tmp_path / "nvbit")
    document = json.loads(WITHOUT_CODE[0].read_text())
    # The plain build is played by `chase`, under the name of the kernel with the markers.
    records = [record for record in document["records"] if record["functionName"] == "chase"]
    document["records"] = [{**record, "functionName": "_Z6phasesPfPKfi"} for record in records]
    (tmp_path / "sassmetrics.json").write_text(json.dumps(document))
    program = overlaid(PHASES_CUBIN, tmp_path)
    assert program.analyze(*program.select("phases")).measured.counts.tool == "IKP NVBit"
    assert any("another build" in warning for warning in program.warnings)

    source = (ZOO / "zoo.cu").read_text().replace("void chase(", "void _Z6phasesPfPKfi(").partition("int main")[0]
    (tmp_path / "plain.cu").write_text(source)
    program = overlaid(compiled(tmp_path / "plain.cu", tmp_path / "plain.cubin", arch="sm_90"), tmp_path)
    assert program.analyze(*program.select("phases")).measured.counts.tool == "IKP CUPTI"
    assert any("nvbit are left out" in warning for warning in program.warnings)


def test_profiles_fill_each_others_gaps_and_are_never_added():
    measured = analyses(ZOO_CUBIN, ZOO / "ikp", *WITHOUT_CODE)["strided"].measured
    assert measured.at(EXECUTED, 0) == 8448
    assert (measured.counts.tool, measured.counts.verified) == ("IKP NVBit", True)
    assert all(map(measured.has, (TAKEN, GLOBAL_SECTORS)))
    assert (measured.total(SAMPLES), measured.samples.verified) == (1_373_293, False)


def test_counts_of_other_work_are_not_mixed_in(tmp_path):
    document = json.loads(WITHOUT_CODE[0].read_text())
    for record in document["records"]:
        record["metrics"] = {name: 2 * value for name, value in record["metrics"].items()}
    (tmp_path / "twice.json").write_text(json.dumps(document))
    program = overlaid(ZOO_CUBIN, tmp_path / "twice.json", ZOO / "ikp")
    assert not program.analyze(*program.select("strided")).measured.has(GLOBAL_SECTORS)
    assert any("twice.json are not shown" in warning for warning in program.warnings)


def test_times_pass_by_name_from_a_build_whose_counts_do_not(one_constant_off):
    profile = load_profile(ZOO / "zoo.ncu-rep")
    timeline = Timeline("ikp-wb", ())
    timed = [
        replace(each, measurements=replace(each.measurements, timelines=(timeline,))) for each in profile.functions
    ]
    program = overlaid(one_constant_off)
    overlay = Overlay([replace(profile, functions=tuple(timed))], program.entries, load_code=None)
    measured = overlay.measurements(program.entries[0], None)
    assert (measured.timelines, measured.values) == ((timeline,), {})
    assert "another build" in overlay.warnings[0]


def test_busiest_functions_come_first():
    entries = overlaid(ZOO_CUBIN).entries
    overlay = Overlay([load_profile(ZOO / "zoo.ncu-rep")], entries, load_code=None)
    assert [entry.name for entry in overlay.busiest(entries)][:3] == ["spill_hot", "local_array", "chase"]


def test_names_as_each_tool_spells_them(tmp_path):
    (tmp_path / "k.cu").write_text(
        "namespace ns { template <class T, int N, bool B> __global__ void k(const T* p) {} }\n"
        "template __global__ void ns::k<float, 4, true>(const float*);\n"
        "template __global__ void ns::k<float, 8, true>(const float*);\n"
    )
    nvcc("-cubin", gencode("sm_90"), "k.cu", cwd=tmp_path)
    index = NameIndex(overlaid(tmp_path / "k.cubin").entries)
    for spelling in ("void ns::k<float, 8, true>(float const*)", "void ns::k<float, (int)8, (bool)1>(const T1 *)"):
        assert [entry.name for entry in index.named(spelling)] == ["_ZN2ns1kIfLi8ELb1EEEvPKT_"]
    assert not index.named("void ns::k<float, 16, true>(float const*)")
    assert len(index.namesakes("k")) == 2
