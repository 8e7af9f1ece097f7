"""Spills against `ptxas -v`, the kinds of other traffic, and the histories of values."""

import subprocess
from random import Random

import pytest

from ikp_wb.disasm.sass.opcodes import Space
from tests.profiled import MATMUL_CUBIN, ZOO, ZOO_CUBIN, analyses, built, cupti_figures, line_of
from tests.spill_oracle import counted, kinds, reported
from tests.support import ARCHS, DATA, KERNELS, gencode, nvcc
from tests.written import MARK, analysis_of

OLD = DATA / "old_ptxas"
FRAME = "IADD3 R1, R1, -0x10, RZ"


def ptxas(*arguments):
    return subprocess.run(["ptxas", "-v", *map(str, arguments)], capture_output=True, text=True, check=True).stderr


def assert_reloads_have_stores(analysis):
    for value in analysis.spills.values:
        stores = {store.offset: store for store in value.stores}
        for reload in value.reloads:
            site = reload.site
            assert reload.stores, hex(site.offset)
            for store in map(stores.get, reload.stores):
                assert store.space is site.space
                assert store.slot < site.slot + site.bytes
                assert site.slot < store.slot + store.bytes


@pytest.fixture(scope="module")
def spill_ptx(tmp_path_factory):
    path = tmp_path_factory.mktemp("spill") / "spill.ptx"
    nvcc("-ptx", "-arch=sm_75", KERNELS / "spill.cu", "-o", path)
    return path


@pytest.mark.parametrize("cap", [24, 32, 48])
@pytest.mark.parametrize("arch", ARCHS)
def test_bytes_equal_ptxas_v(spill_ptx, arch, cap, tmp_path):
    cubin = tmp_path / "spill.cubin"
    expected = reported(ptxas(f"-arch={arch}", f"-maxrregcount={cap}", spill_ptx, "-o", cubin))
    assert counted(analyses(cubin)) == expected
    assert min(expected["k_spill"] + expected["k_spill64"] + expected["k_callee"]) > 0
    for analysis in analyses(cubin).values():
        assert analysis.spills.evidence == "compiler"
        assert_reloads_have_stores(analysis)


@pytest.mark.parametrize("arch", ["sm_80", "sm_120"])
def test_bytes_of_a_triton_kernel_equal_ptxas_v(arch, tmp_path):
    cubin = tmp_path / "mm.cubin"
    expected = reported(ptxas(f"-arch={arch}", OLD / "triton_mm.ptx", "-o", cubin))
    assert counted(analyses(cubin)) == expected
    assert min(expected["mm"]) > 0


@pytest.mark.parametrize("name", ["spill", "local_traffic", "triton_mm"])
def test_inferred_bytes_equal_what_the_old_ptxas_said(name):
    cubin = OLD / f"{name}.cubin"
    assert counted(analyses(cubin)) == reported(cubin.with_suffix(".txt").read_text())
    assert {analysis.spills.evidence for analysis in analyses(cubin).values()} == {"inferred"}


def test_spills_to_shared_memory_show_apart_from_local_ones(tmp_path):
    cubin = tmp_path / "smem.cubin"
    log = nvcc("-cubin", gencode("sm_90a"), "-Xptxas=-v", KERNELS / "smem_spill.cu", "-o", cubin)
    analysis = analyses(cubin)["k_smem"]
    shared = [site for site in analysis.spills.sites if site.space is Space.SHARED]
    assert {(site.op, analysis.code.at(site.offset).opcode) for site in shared} == {("store", "STS"), ("load", "LDS")}
    assert [site.offset for site in analysis.spills.sites] == list(analysis.code.info.spill_offsets)
    assert analysis.spills.shared_store_bytes + analysis.spills.shared_load_bytes == 4 * len(shared)
    assert counted(analyses(cubin)) == reported(log)
    assert_reloads_have_stores(analysis)


@pytest.mark.parametrize("old", [False, True])
def test_other_traffic_is_classed(old):
    spill = analyses(OLD / "spill.cubin" if old else DATA / "cubins/spill.sm_90a.cubin")
    traffic = analyses(OLD / "local_traffic.cubin") if old else built("local_traffic.cu")
    assert set(kinds(spill["k_array"])) == {"array"}
    assert set(kinds(spill["k_printf"])) == {"call-arguments"}
    assert set(kinds(spill["k_callee"])) == {"callee-saved"}
    assert set(kinds(traffic["sine64"])) == {"math-slow-path"}
    assert set(kinds(traffic["array_and_spills"])) == {"array", "spill"}
    assert kinds(traffic["array_and_printf"]) == {"array": 7, "call-arguments": 1}
    assert "spill" not in kinds(traffic["by_address"])


@pytest.mark.parametrize("arch", ["sm_75", "sm_120"])
def test_sinf_has_a_stack_but_no_spills(arch, tmp_path):
    source, cubin = tmp_path / "sine.cu", tmp_path / "sine.cubin"
    source.write_text('extern "C" __global__ void k(float* p, int n) { while (n--) p[n] = sinf(p[n]) + tanf(p[0]); }')
    nvcc("-cubin", "-rdc=true", gencode(arch), source, "-o", cubin)
    analysis = analyses(cubin)["k"]
    assert set(kinds(analysis)) == {"math-slow-path"}
    assert analysis.findings == ()


def test_local_array_has_no_spills():
    analysis = analyses(ZOO_CUBIN)["local_array"]
    assert (analysis.spills.sites, set(kinds(analysis))) == ((), {"array"})


def test_a_history_runs_from_the_maker_through_copies_to_the_consumers():
    (value,) = analysis_of(
        *("FMUL R4, R5, R5", "MOV R6, R4", "STL [R1+0x4], R6" + MARK),
        *(".L_a:", "LDL R7, [R1+0x4]" + MARK, "FADD R8, R7, R8", "@P0 BRA `(.L_a)"),
        *("LDL.LU R9, [R1+0x4]" + MARK, "STS [R9], R8", "EXIT"),
    ).spills.values
    assert (value.slot, value.bytes, value.origins, value.consumers) == (4, 4, (0x00,), (0x40, 0x70))
    assert value.reloads_reached_by(0x20) == (0x30, 0x60)
    assert [reload.site.loop_depth for reload in value.reloads] == [1, 0]
    assert value.steps == (0x00, 0x20, 0x30, 0x40, 0x60, 0x70)


def test_a_slot_used_again_is_another_history():
    once = ("FMUL R4, R4, R4", "STL [R1], R4" + MARK, "LDL.LU R4, [R1]" + MARK)
    values = analysis_of(*once, *once, "STS [RZ], R4", "EXIT").spills.values
    assert [(value.slot, value.steps) for value in values] == [
        (0, (0, 0x10, 0x20, 0x30)),
        (0, (0x30, 0x40, 0x50, 0x60)),
    ]


def test_stores_on_two_paths_are_one_history():
    (value,) = analysis_of(
        "STL [R1], RZ" + MARK, "@P0 BRA `(.L_a)", "STL [R1], R4" + MARK, ".L_a:", "LDL R5, [R1]" + MARK, "EXIT"
    ).spills.values
    assert value.reloads[0].stores == (0x00, 0x20)


@pytest.mark.parametrize(
    ("store", "load"), [("STL.64 [R1], R4", "LDL R6, [R1+0x4]"), ("STL [R1+0x1c], R4", "LDL.LU.S16 R6, [R1+0x1e]")]
)
def test_a_reload_can_take_part_of_a_store(store, load):
    (value,) = analysis_of(store + MARK, load + MARK, "EXIT").spills.values
    assert value.reloads[0].stores == (0x00,)


def test_a_recursive_call_has_a_frame_of_its_own():
    spills = analysis_of(
        *("CALL.REL.NOINC `(f)", "EXIT", "f:", FRAME, "STL [R1], R4" + MARK, "@P0 CALL.REL.NOINC `(f)"),
        *("LDL R4, [R1]" + MARK, "STL [R1], R5" + MARK, "LDL R5, [R1]" + MARK),
        *("IADD3 R1, R1, 0x10, RZ", "RET.REL.NODEC R20 `(written)"),
    ).spills
    assert [value.reloads[0].stores for value in spills.values] == [(0x30,), (0x60,)]


def test_arguments_on_the_stack_are_not_inferred_to_be_spills():
    analysis = analysis_of(
        *(FRAME, "LDL R4, [R1+0x10]", "STL [R1+0x8], R4", "STL [R1], R5", "CALL.ABS.NOINC `(g)", "LDL R4, [R1+0x8]"),
        "RET.ABS.NODEC R20 0x0",
        kind="device",
        old_ptxas=True,
        stack_bytes=0x10,
    )
    assert [site.kind for site in analysis.spills.traffic] == ["call-arguments", "spill", "call-arguments", "spill"]


def test_ten_spills_outside_a_loop_rank_below_one_inside():
    outside = ["STL [R1+0x4], R5" + MARK, *["LDL R5, [R1+0x4]" + MARK] * 9]
    loop = (".L_a:", "LDL R4, [R1]" + MARK, "@P0 BRA `(.L_a)")
    first, second = analysis_of(*outside, "STL [R1], R4" + MARK, *loop, "EXIT").spills.values
    assert (first.slot, len(second.sites)) == (0, 10)
    assert not first.cost.is_measured
    assert (first.cost.executed, first.cost.bytes, first.cost.samples) == (None, None, None)


def test_measured_costs_are_cuptis_and_rank_the_loop_first():
    analysis = analyses(ZOO_CUBIN, ZOO / "ikp_cupti")["spill_hot"]
    issues = cupti_figures(ZOO / "cupti_counts.csv")["spill_hot", "smsp__sass_inst_executed"]
    values = analysis.spills.values
    for value in values:
        assert value.cost.executed == sum(issues[site.offset] for site in value.sites)
        assert value.cost.bytes == value.cost.executed * 32 * 4
    in_loop = [any(site.loop_depth for site in value.sites) for value in values]
    assert in_loop == sorted(in_loop, reverse=True)
    assert set(in_loop) == {True, False}
    assert sum(value.cost.share for value in values) > 0.8
    update = line_of(ZOO / "zoo.cu", "acc[k] = fmaf")
    assert update in {analysis.user_line(origin).line for origin in values[0].origins}


def test_a_recorded_triton_kernels_reloads_have_stores():
    analysis = analyses(MATMUL_CUBIN)["mm"]
    assert analysis.spills.values
    assert_reloads_have_stores(analysis)


def random_statements(random, depth):
    def value():
        return f"v{random.randrange(28)}"

    def block():
        return f"{{ {random_statements(random, depth - 1)} }}"

    choices = [
        lambda: f"{value()} = {value()} * {value()} + {value()};",
        lambda: f"{value()} += p[I + {random.randrange(999)}];",
        lambda: f"p[I + {random.randrange(999)}] = {value()} / {value()};",
        lambda: f"if ({value()} > {value()}) {block()} else {block()}",
        lambda: f"for (int t = p[{random.randrange(99)}]; t > 0; --t) {block()}",
        lambda: f"if ({value()} < 0) {value()} = helper({value()}, p);",
    ]
    return " ".join(random.choice(choices if depth else choices[:2])() for _ in range(4))


@pytest.mark.parametrize(("seed", "arch"), [(1, "sm_80"), (2, "sm_120")])
def test_in_random_kernels_every_reload_is_reached_by_a_store_to_its_slot(seed, arch, tmp_path):
    random = Random(seed)
    lines = ["#define I threadIdx.x", "__device__ __noinline__ float helper(float x, float* p) { return x * p[7]; }"]
    for number in range(6):
        loads = (f"{random.choice(['float', 'float', 'double'])} v{n} = p[I + {n * 64}];" for n in range(28))
        stores = (f"p[I + {n * 64}] = v{n};" for n in range(28))
        lines += [
            f'extern "C" __global__ void k{number}(float* p) {{',
            *loads,
            random_statements(random, 2),
            *stores,
            "}",
        ]
    source, cubin = tmp_path / "random.cu", tmp_path / "random.cubin"
    source.write_text("\n".join(lines))
    log = nvcc("-cubin", gencode(arch), "-maxrregcount=24", "-Xptxas=-v", source, "-o", cubin)
    assert counted(analyses(cubin)) == reported(log)
    assert sum(len(value.reloads) for each in analyses(cubin).values() for value in each.spills.values) > 100
    for analysis in analyses(cubin).values():
        assert_reloads_have_stores(analysis)


def test_a_value_that_every_branch_may_rewrite_is_one_history_with_only_the_nearest_links():
    lines = ["MOV R4, 0x1", "STL [R1], R4" + MARK]
    for step in range(200):
        lines += [
            f"@P0 BRA `(.L_{step})",
            "LDL R4, [R1]" + MARK,
            "FADD R4, R4, R4",
            "STL [R1], R4" + MARK,
            f".L_{step}:",
        ]
    spills = analysis_of(*lines, "LDL R4, [R1]" + MARK, "EXIT").spills
    (value,) = spills.values
    last = value.reloads[-1]
    assert (len(value.stores), len(value.reloads), len(value.origins), value.complete) == (201, 201, 201, False)
    assert last.stores == spills.stack.stores_reaching(last.site.offset)[-8:]
    assert len(spills.stack.stores_reaching(last.site.offset)) == 201


def test_one_store_lists_all_its_many_reloads():
    (value,) = analysis_of("STL [R1], RZ" + MARK, *["LDL R4, [R1]" + MARK] * 100, "EXIT").spills.values
    assert (len(value.reloads_reached_by(0)), value.origins, value.complete) == (100, (0,), True)


def test_the_bytes_of_an_array_below_the_spills_are_not_inferred_to_be_spills():
    analysis = analysis_of(
        *(FRAME, "IMAD.IADD R5, R1, 0x1, R5", "STL.U8 [R1+0x3], R4", "LDL.U8 R4, [R1+0x3]", "LDL.U8 R5, [R5]"),
        *("STL [R1+0x8], R4", "LDL.LU R4, [R1+0x8]", "EXIT"),
        old_ptxas=True,
    )
    assert kinds(analysis) == {"array": 3, "spill": 2}


def test_an_array_whose_address_is_spilled_is_still_an_array():
    analysis = analysis_of(
        *(FRAME, "MOV R5, R1", "STL [R1+0x8], R5" + MARK, "CALL.ABS.NOINC `(g)", "LDL R5, [R1+0x8]" + MARK),
        *("IADD3 R5, R5, R6, RZ", "STL [R5], R4", "LDL R4, [R1]", "EXIT"),
    )
    assert kinds(analysis) == {"array": 2, "spill": 2}
