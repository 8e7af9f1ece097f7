import pytest

import ikp_wb
from ikp_wb.workbench.analysis.code.jobs import jobs_of
from ikp_wb.workbench.queries.outline import outline
from tests.code import compiled
from tests.support import KERNELS
from tests.written import analysis_of


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    cubin = compiled(KERNELS / "blackwell.cu", tmp_path_factory.mktemp("blackwell") / "k.cubin", arch="sm_100a")
    return {function.name: function.analysis for function in ikp_wb.open(cubin)}


def forms(analysis):
    return sorted(str(form) for notable in analysis.notable() for form in notable.forms)


def test_roles_are_named_for_what_they_do(kernels):
    jobs = kernels["jobs"]
    opcodes = {role.name: {jobs.code.at(offset).opcode for offset in role.offsets} for role in jobs.roles}
    telling = {"MMA": "UTCHMMA", "load": "UBLKCP", "scheduler": "UGETNEXTWORKID", "epilogue": "LDTM"}
    assert {name: found & {*telling.values()} for name, found in opcodes.items()} == {
        name: {opcode} for name, opcode in telling.items()
    }
    assert jobs.mainloop.header in jobs.regions["MMA"].offsets


def test_shapes_come_from_constant_descriptors(kernels):
    assert forms(kernels["jobs"]) == ["128x64x16 bf16", "64x128x8 tf32"]
    assert forms(kernels["pair"]) == ["256x256x32 e4m3 over two blocks", "a shape set at run time over two blocks"]


def test_tensor_memory_has_the_columns_that_the_source_allocates(kernels):
    memory = kernels["jobs"].tensor_memory
    assert (memory.columns, memory.two_blocks, memory.loads) == (128, False, 1)
    assert kernels["pair"].tensor_memory is None


def test_the_shape_is_known_though_the_scales_bits_are_filled_in_at_run_time():
    low = "ULOP3.LUT UR4, UR9, 0x30, URZ, 0xc0, !UPT", "ULOP3.LUT UR4, UR4, 0x480, URZ, 0xfc, !UPT"
    multiply = "UPRMT UR5, UR4, 0x5410, UR5", "UTCOMMA gdesc[UR6], gdesc[UR8], tmem[UR12], tmem[UR4], idesc[UR5], UPT"
    for varying, form in ((0x6000, "128x128x64 e2m1"), (0x6002, "a shape set at run time")):
        high = f"ULOP3.LUT UR5, UR10, {varying:#x}, URZ, 0xc0, !UPT", "ULOP3.LUT UR5, UR5, 0x820, URZ, 0xfc, !UPT"
        assert forms(analysis_of(*low, *high, *multiply, "EXIT")) == [form]


@pytest.mark.parametrize(
    ("choice", "guard", "form"),
    [
        ("ELECT P0, URZ, PT", "@P0", "256x128x32 f16"),
        ("ELECT P0, URZ, PT", "@!P0", "a shape set at run time"),
        ("ISETP.NE.AND P0, PT, R9, RZ, PT", "@P0", "a shape set at run time"),
    ],
)
def test_the_shape_is_known_where_an_elected_lane_puts_the_descriptor_together(choice, guard, form):
    analysis = analysis_of(
        "HFMA2 R2, -RZ, RZ, 0, 0.0005035400390625",  # 0x1020
        "LDCU UR5, c[0x0][0x380]",
        "LDCU UR9, c[0x0][0x384]",
        choice,
        "ULOP3.LUT UR4, UR8, 0x1, URZ, 0xc0, !UPT",
        f"{guard} R2UR UR5, R2",
        "ULOP3.LUT UR4, UR4, 0x14, URZ, 0xfc, !UPT",
        "IMAD.U32 R3, RZ, RZ, UR4",
        "IMAD.U32 R0, RZ, RZ, UR5",
        f"{guard} PRMT R0, R3, 0x5410, R0",
        f"{guard} R2UR UR9, R0",
        "UTCHMMA gdesc[UR10], gdesc[UR12], tmem[UR25], tmem[UR8], idesc[UR9], UPT",
        "EXIT",
    )
    assert forms(analysis) == [form]


@pytest.mark.parametrize("half", ["+QNAN", "1e+99", "R3"])
def test_a_descriptor_made_of_halves_that_are_no_numbers_is_unknown(half):
    analysis = analysis_of(f"HFMA2 R2, -RZ, RZ, {half}, 0", "R2UR UR5, R2", MULTIPLY, "EXIT")
    assert forms(analysis) == ["a shape set at run time"]


LOAD, STORE = "LDTM.x32 R32, tmem[UR4]", "STTM.x32 tmem[UR4], R32"
EXPONENTIAL, WRITE = "MUFU.EX2 R32, R32", "STG.E desc[UR8][R2.64], R32"
MULTIPLY = "UTCHMMA gdesc[UR6], gdesc[UR8], tmem[UR12], tmem[UR4], idesc[UR5], UPT"
BY_TMA, BY_CP_ASYNC = "UTMALDG.2D [UR8], [UR4]", "LDGSTS.E [R4], desc[UR8][R2.64]"


@pytest.mark.parametrize(
    "roles",
    [
        {"softmax": [LOAD, *[EXPONENTIAL] * 32, STORE], "correction": [LOAD, EXPONENTIAL, STORE, WRITE]},
        {"epilogue": [LOAD, *[EXPONENTIAL] * 32, WRITE], "load": [BY_TMA]},
        {"TMA load": [BY_TMA], "cp.async load": [BY_CP_ASYNC]},
        {"transform": ["LDS R32, [R4]", STORE], "MMA": [MULTIPLY]},
        {"transform": ["LDS R32, [R4]", "STS [R5], R32", "FENCE.VIEW.ASYNC.S"], "worker": ["STS [R5], R32"]},
    ],
    ids=", ".join,
)
def test_roles_beyond_a_plain_gemms(roles):
    code = analysis_of(*(line for lines in roles.values() for line in lines), "EXIT").code
    offsets = iter(code.index_of)
    assert jobs_of(code, [[next(offsets) for _ in lines] for lines in roles.values()]) == list(roles)


def test_tritons_main_warps_are_one_role_and_its_dispatch_loop_repeats_nothing():
    def loop(label, *body):
        return f"{label}:", *body, *["FADD R8, R8, R9"] * 8, f"@P1 BRA `({label})"

    ask = "USETMAXREG.TRY_ALLOC.CTAPOOL UP0, 0x100"
    analysis = analysis_of(
        "@P0 BRA `(.L_main)",
        ".L_dispatch:",
        'BRX R2 -0x20 (*"BRANCH_TARGETS .L_role,.L_done"*)',
        ".L_role:",
        "USETMAXREG.DEALLOC.CTAPOOL 0x18",
        *loop(".L_multiply", MULTIPLY),
        "USETMAXREG.TRY_ALLOC.CTAPOOL UP0, 0x78",
        "BRA `(.L_dispatch)",
        ".L_main:",
        *(ask, *[BY_TMA] * 8),
        *(ask, *loop(".L_scores", LOAD, *[EXPONENTIAL] * 32, STORE)),
        *(ask, LOAD, *[WRITE] * 8),
        ".L_done:",
        "EXIT",
    )
    tree = [(item.depth, item.label.split()[0]) for item in outline(analysis)]
    assert tree == [(0, "MMA"), (1, "loop"), (0, "softmax"), (1, "loop")]
    weights = {each.opcode: analysis.weight(each.offset) for each in analysis.code.instructions}
    assert weights["UTCHMMA"] == weights["MUFU"] > weights["BRX"] == 1
