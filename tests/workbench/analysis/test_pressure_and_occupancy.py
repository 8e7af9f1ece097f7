"""Register pressure, what set the cap, and occupancy against the toolkit's calculator."""

import subprocess
from dataclasses import replace
from importlib.metadata import files
from itertools import product
from random import Random

import pytest

from ikp_wb.workbench.analysis.code.occupancy import MULTIPROCESSORS, Footprint, Step, block_limits, register_steps
from tests.code import compiled
from tests.profiled import MATMUL_CUBIN, ZOO, ZOO_CUBIN, analyses, built, line_of
from tests.support import CUBINS, DATA, KERNELS
from tests.written import MARK, analysis_of

SOURCE = KERNELS / "local_traffic.cu"
CALCULATOR = r"""
#include <cstdio>
#include <cuda_occupancy.h>
int main() {
  cudaOccDeviceProp device;
  cudaOccFuncAttributes kernel;
  cudaOccDeviceState state;
  cudaOccResult result;
  int sm, warps, kib, threads, shared;
  while (scanf("%d %d %d %d %d %d %d", &sm, &warps, &kib, &threads, &kernel.numRegs, &shared,
               &kernel.numBlockBarriers) == 7) {
    device.computeMajor = sm / 10, device.computeMinor = sm % 10;
    device.maxThreadsPerBlock = kernel.maxThreadsPerBlock = 1024;
    device.maxThreadsPerMultiprocessor = 32 * warps;
    device.regsPerBlock = device.regsPerMultiprocessor = 65536;
    device.warpSize = 32, device.numSms = 1;
    device.sharedMemPerBlock = 48 * 1024, device.sharedMemPerMultiprocessor = kib * 1024;
    device.reservedSharedMemPerBlock = sm >= 80 ? 1024 : 0;
    device.sharedMemPerBlockOptin = kib * 1024 - device.reservedSharedMemPerBlock;
    kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN, kernel.maxDynamicSharedSizeBytes = shared;
    int error = cudaOccMaxActiveBlocksPerMultiprocessor(&result, &device, &kernel, &state, threads, shared);
    printf("%d\n", error ? -1 : result.activeBlocksPerMultiprocessor);
  }
}
"""


@pytest.fixture(scope="module")
def toolkit_blocks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calculator")
    (folder / "main.cpp").write_text(CALCULATOR)
    # The header in NVIDIA's wheel is newer than that of the toolkit, and knows more GPUs.
    header = next(file for file in files("nvidia-cuda-runtime") if file.name == "cuda_occupancy.h").locate()
    subprocess.run(["g++", "-I", header.parent, "main.cpp", "-o", "calculator"], cwd=folder, check=True)

    def blocks(sm, footprints, shared_kib=None):
        device = f"{sm} {MULTIPROCESSORS[sm].warps} {shared_kib or MULTIPROCESSORS[sm].shared_kib}"
        rows = "".join(f"{device} {f.threads} {f.registers} {f.shared_bytes} {f.barriers}\n" for f in footprints)
        done = subprocess.run([folder / "calculator"], input=rows, capture_output=True, text=True, check=True)
        return list(map(int, done.stdout.split()))

    return blocks


@pytest.mark.parametrize("sm", MULTIPROCESSORS)
@pytest.mark.newest
def test_blocks_equal_cuda_occupancy_h(toolkit_blocks, sm):
    random, most = Random(sm), (MULTIPROCESSORS[sm].shared_kib if sm >= 70 else 48) * 1024
    footprints = [Footprint(*pair) for pair in product((32, 96, 128, 160, 384, 1024), range(16, 256))]
    footprints += [
        Footprint(
            random.randint(1, 1024), random.randint(8, 128), int(most * random.random() ** 4), random.randint(0, 16)
        )
        for _ in range(1000)
    ]
    assert [min(block_limits(sm, each).values()) for each in footprints] == toolkit_blocks(sm, footprints)


@pytest.mark.parametrize("sm", [sm for sm in MULTIPROCESSORS if sm >= 70])
@pytest.mark.newest
def test_shared_memory_is_the_largest_carve_out_that_the_header_knows(toolkit_blocks, sm):
    kib = MULTIPROCESSORS[sm].shared_kib
    assert [toolkit_blocks(sm, [Footprint(32, 32)], size)[0] > 0 for size in (kib, kib + 1)] == [True, False]


@pytest.mark.parametrize(("sm", "threads"), list(product((75, 80, 89, 90, 120), (64, 160, 256, 1024))))
def test_one_register_past_a_step_loses_warps(toolkit_blocks, sm, threads):
    block = Footprint(threads, 0, 4096, 1)
    warps = [count * block.warps for count in toolkit_blocks(sm, [replace(block, registers=n) for n in range(1, 256)])]
    drops = [Step(n, now) for n, (now, after) in enumerate(zip(warps, [*warps[1:], 0], strict=True), 1) if now > after]
    assert list(register_steps(sm, block)) == drops


@pytest.mark.parametrize("sm", [75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121])
def test_warps_are_as_many_as_ptxas_accepts(sm, tmp_path):
    blocks = MULTIPROCESSORS[sm].warps // 8
    kernels = (
        f".entry {name}() .maxntid 256 .minnctapersm {n} {{ ret; }}"
        for name, n in (("full", blocks), ("over", blocks + 1))
    )
    (tmp_path / "k.ptx").write_text("\n".join([".version 8.0", ".target sm_75", ".address_size 64", *kernels]))
    said = subprocess.run(
        ["ptxas", f"-arch=sm_{sm}", "k.ptx"], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert ("full" in said.stderr, "over" in said.stderr) == (False, True)


def test_occupancy_says_where_the_block_size_came_from():
    recorded = analyses(ZOO_CUBIN, ZOO / "zoo.ncu-rep")["strided"].occupancy
    assert (recorded.threads, recorded.threads_from, recorded.blocks) == (256, "the recorded launch", 6)
    assert recorded.limited_by == ("shared memory",)
    unknown = analyses(ZOO_CUBIN)["strided"].occupancy
    assert (unknown.threads, unknown.blocks, unknown.warps) == (None, None, 64)
    assert built("local_traffic.cu")["five_blocks"].occupancy.blocks == 5
    assert analyses(MATMUL_CUBIN)["mm"].occupancy.threads_from == ".reqntid"


@pytest.mark.parametrize(
    ("name", "registers", "cause"),
    [
        ("uncapped", 255, "hardware"),
        ("capped", 40, "maxnreg"),
        ("five_blocks", 48, "launch-bounds"),
        ("compiler_choice", 32, "compiler"),
    ],
)
def test_what_set_the_cap(name, registers, cause):
    cap = built("local_traffic.cu")[name].pressure.cap_at(0)
    assert (cap.registers, cap.cause) == (registers, cause)


def test_the_option_is_named_only_where_the_cubin_keeps_it():
    cubins = CUBINS / "spill.sm_80.cubin", DATA / "old_ptxas/spill.cubin"
    causes = [analyses(cubin)["k_spill"].pressure.cap_at(0).cause for cubin in cubins]
    assert causes == ["maxrregcount", "maxnreg-or-maxrregcount"]


def test_the_advice_for_the_compilers_own_cap_works(tmp_path):
    source = tmp_path / "advised.cu"
    source.write_text(SOURCE.read_text().replace("__launch_bounds__(1024)", "__launch_bounds__(1024, 1)"))
    before = built("local_traffic.cu")["compiler_choice"]
    after = analyses(compiled(source, tmp_path / "advised.cubin"))["compiler_choice"]
    assert "__launch_bounds__(THREADS, 1)" in before.findings[0].advice
    assert after.code.info.registers == before.pressure.cap_at(0).allowed == 64
    assert after.spills.load_bytes < before.spills.load_bytes


def test_each_role_has_the_cap_that_setmaxnreg_gave_it():
    pressure = analysis_of(
        *("@P0 BRA `(.L_a)", "USETMAXREG.DEALLOC.CTAPOOL 0x18", "@P1 BRA `(.L_b)", ".L_b:", "EXIT"),
        *(".L_a:", "USETMAXREG.TRY_ALLOC.CTAPOOL UP0, 0xe8", "@P1 BRA `(.L_a)", "EXIT"),
    ).pressure
    assert [pressure.cap_at(offset).registers for offset in (0x00, 0x30, 0x60)] == [32, 24, 232]


def test_the_peak_is_among_the_warps_that_spill():
    roomy = [f"MOV R{n}, 0x1" for n in range(2, 60)] + [f"STS [RZ], R{n}" for n in range(2, 60)]
    pressure = analysis_of(
        *("@P0 BRA `(.L_a)", "USETMAXREG.DEALLOC.CTAPOOL 0x18", "STL [R1], RZ" + MARK, "LDL R4, [R1]" + MARK, "EXIT"),
        *(".L_a:", "USETMAXREG.TRY_ALLOC.CTAPOOL UP0, 0xe8", *roomy, "EXIT"),
    ).pressure
    assert pressure.cap_at(pressure.peak_offset).registers == 24


@pytest.mark.parametrize(("flags", "blocks"), [(("-lineinfo",), "7"), ((), "7 to 8")])
def test_the_blocks_of_launch_bounds_are_not_guessed(flags, blocks, tmp_path):
    source = tmp_path / "bounds.cu"
    source.write_text('extern "C" __global__ void __launch_bounds__(256, 7) k(int* p) { *p = 1; }')
    cap = analyses(compiled(source, tmp_path / "bounds.cubin", *flags))["k"].pressure.cap_at(0)
    assert (cap.registers, cap.reason) == (32, f"set by launch bounds of 256 threads and {blocks} blocks an SM")


def test_a_device_functions_cap_is_the_option_and_not_its_count():
    cap = analysis_of("RET.ABS.NODEC R20 0x0", kind="device", max_registers=None, registers=24).pressure.cap_at(0)
    assert (cap.registers, cap.cause) == (32, "maxrregcount")


def test_demand_under_a_cap_is_about_what_the_uncapped_build_takes():
    kernels = built("local_traffic.cu")
    needed = kernels["uncapped"].code.info.registers
    for name in ("capped", "five_blocks"):
        pressure = kernels[name].pressure
        assert pressure.cap - 4 <= pressure.peak + pressure.reserved <= pressure.cap
        assert pressure.demand_at(pressure.peak_offset) == pytest.approx(needed, rel=0.1)


def test_the_lines_alive_add_up_to_the_demand_with_an_instructions_own_result():
    for name in ("chase", "strided", "four_way"):
        analysis = analyses(ZOO_CUBIN)[name]
        pressure = analysis.pressure
        for offset in list(analysis.code.index_of)[1:]:
            listed = sum(line.registers for line in pressure.live_lines(offset))
            assert listed + 1 + pressure.reserved == pressure.demand_at(offset)  # One is the stack pointer.


def test_the_peak_names_the_line_whose_values_fill_it():
    analysis = built("local_traffic.cu")["capped"]
    pressure = analysis.pressure
    most, *_ = lines = pressure.live_lines(pressure.peak_offset)
    assert analysis.code.loop_depth(pressure.peak_offset) == 1
    assert most.source.line == line_of(SOURCE, "a[i] = a[i] * a[")
    assert most.registers + most.spilled >= 60
    assert sum(line.spilled for line in lines) == pressure.spilled_at(pressure.peak_offset) > 20


def test_a_value_in_a_register_and_in_its_slot_counts_once():
    pressure = analysis_of(
        *("MOV R4, 0x1", "STL [R1], R4" + MARK, "STS [RZ], R4", "NOP", "LDL R5, [R1]" + MARK, "STS [RZ], R5", "EXIT")
    ).pressure
    assert [pressure.spilled_at(offset) for offset in range(0, 0x70, 16)] == [0, 0, 0, 1, 1, 0, 0]
    assert {pressure.demand_at(offset) for offset in range(0, 0x60, 16)} == {4}
