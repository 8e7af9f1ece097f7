import pytest

import ikp_wb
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
