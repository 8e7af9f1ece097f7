import pytest

from ikp_wb.disasm.sass.opcodes import Space
from ikp_wb.workbench.analysis.code.work import work_of
from ikp_wb.workbench.reports.json.function import function_json
from tests.code import instructions_of
from tests.profiled import MATMUL, MATMUL_CUBIN, PHASES, PHASES_CUBIN, TWINS, ZOO, ZOO_CUBIN, analyses, cupti_figures
from tests.written import analysis_of

LANES = 1056 * 256


@pytest.fixture(scope="module")
def zoo():
    return analyses(ZOO_CUBIN, ZOO / "zoo.ncu-rep")


def test_strided_loop_in_closed_form(zoo):
    (loop,) = zoo["strided"].regions.loops
    figures = zoo["strided"].measure(loop.offsets)
    trips = 32 * LANES
    assert (figures.bytes_read, figures.bytes_written) == (
        {"global": 4 * trips, "shared": 4 * trips},
        {"shared": 4 * trips},
    )
    assert (figures.flops, figures.tensor_flops, figures.flops_per_byte) == (trips, 0, 0.25)
    assert (figures.coalescing, figures.bank_conflicts, figures.lanes) == (8, 32, 32)
    assert figures.mix["memory"] == 3 * trips // 32


def test_lanes_that_idle_do_no_work(zoo):
    (loop,) = zoo["ragged_loop"].regions.loops
    figures = zoo["ragged_loop"].measure(loop.offsets)
    assert figures.lanes == 16.5
    assert figures.flops == 2 * 8448 * sum(16 * (lane + 1) for lane in range(32))
    assert figures.flops_per_byte is None


@pytest.mark.parametrize("name", ["spill_hot", "local_array"])
def test_bytes_agree_with_cuptis_counts_by_width(zoo, name):
    counts = cupti_figures(ZOO / "cupti_counts.csv")
    issues = {
        width: sum(counts[name, f"smsp__sass_inst_executed_op_memory_{8 * width}b"].values()) for width in (4, 16)
    }
    figures = zoo[name].measure()
    assert figures.bytes_in(Space.GLOBAL) + figures.bytes_in(Space.LOCAL) == 32 * (4 * issues[4] + 16 * issues[16])


def test_tensor_flops_of_eleven_4096_cubed_products():
    matmul = analyses(MATMUL_CUBIN, MATMUL / "ikp_cupti")["mm"]
    assert matmul.measure().tensor_flops == 11 * 2 * 4096**3
    assert matmul.measure().bytes_written["global"] == 11 * 2 * 4096**2
    assert [(each.feature, len(each.offsets), each.ran) for each in matmul.notable()] == [
        ("wgmma", 16, True),
        ("cp.async", 72, True),
        ("ldmatrix", 32, True),
    ]


def test_an_mma_whose_guard_never_held_never_ran():
    kernel = analyses(TWINS)["async_mma"]
    assert {each.opcode: each.ran for each in kernel.notable()} == {"HMMA": True, "IMMA": False, "LDGSTS": True}
    figures = kernel.measure(kernel.regions.loops[0].offsets)
    assert figures.operations == {"tensor": 16 * 8448 * 2 * 16 * 8 * 16}
    assert figures.bytes == {"global": 16 * 16 * LANES, "shared": 2 * 16 * 16 * LANES}


def test_lines_add_up_to_the_function(zoo):
    lines = [zoo["four_way"].measure(offsets) for offsets in zoo["four_way"].by_line.values()]
    assert sum(line.flops for line in lines) == zoo["four_way"].measure().flops
    assert sum(line.issue_share for line in lines) == pytest.approx(1)


def test_what_is_not_measured_is_none():
    figures = function_json(analyses(MATMUL_CUBIN)["mm"])["metrics"]
    assert {key for key, value in figures.items() if value is not None} == {"mix", "mix_is_counted"}
    assert figures["mix"]["tensor"] == 16
    assert {each.ran for each in analyses(MATMUL_CUBIN)["mm"].notable()} == {None}


def test_counts_of_warps_alone_give_no_bytes_or_flops():
    figures = analyses(PHASES_CUBIN, PHASES / "ikp")["phases"].measure()
    assert figures.mix_is_counted
    assert (figures.bytes_in(Space.GLOBAL), figures.flops, figures.lanes) == (None, None, None)


@pytest.mark.parametrize(
    ("text", "per_warp"),
    [
        ("FFMA R0, R1, R2, R0", 64),
        ("HFMA2.BF16_V2 R0, R1, R2, R0", 128),
        ("HFMA2.MMA R5, -RZ, RZ, 0, 0", 0),
        ("HADD2.F32 R0, -RZ, R1.H0_H0", 0),
        ("HADD2.F32 R0, R1.H0_H0, -RZ.H0_H0", 0),
        ("DADD R0, R2, R4", 32),
        ("HMMA.16816.F32 R4, R16, R14, R4", 2 * 16 * 8 * 16),
        ("HMMA.1688.F32.TF32 R4, R16, R14, R4", 2 * 16 * 8 * 8),
        ("DMMA.884 R4, R16, R14, R4", 2 * 8 * 8 * 4),
        ("DMMA.16x8x4 R4, R16, R14, R4", 2 * 16 * 8 * 4),
        ("HGMMA.64x256x16.F32 R24, gdesc[UR8], R24", 2 * 64 * 256 * 16 / 4),
        ("UTCHMMA gdesc[UR4], gdesc[UR6], tmem[UR8], tmem[UR10], idesc[UR11], UP0", None),
        ("FROB R0, R1", 0),
    ],
)
def test_operations_of_one_issue(text, per_warp):
    operations = work_of(*instructions_of(text)).operations
    assert (operations and 32 * operations) == per_warp


@pytest.mark.parametrize(
    ("text", "moved"),
    [
        ("LDG.E.U8 R0, [R2.64]", ("global", None, 1)),
        ("STL.128 [R1], R4", (None, "local", 16)),
        ("LDSM.16.M88.4 R16, [R12]", ("shared", None, 16)),
        ("LDSM.16.MT88 R16, [R12]", ("shared", None, 4)),
        ("LDGSTS.E.BYPASS.128 [R11], desc[UR6][R2.64]", ("global", "shared", 16)),
        ("ATOMG.E.ADD.64 PT, R2, [R2.64], R4", ("global", "global", 8)),
        ("UTMALDG.2D [UR8], [UR4]", ("global", "shared", None)),
    ],
)
def test_bytes_of_one_lane(text, moved):
    work = work_of(*instructions_of(text))
    assert (work.reads, work.writes, work.bytes) == moved


def test_an_hfma2_that_loads_a_constant_is_no_fp16_work():
    analysis = analysis_of("HFMA2.MMA R2, -RZ, RZ, 0, 0", "HFMA2 R3, R2, R2, R2", "EXIT")
    assert analysis.measure().mix == {"integer": 1, "fp16": 1, "control": 1}
