import pytest

import ikp_wb
from tests.code import compiled
from tests.support import KERNELS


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
    assert (memory.columns, memory.blocks_that_fit, memory.two_blocks, memory.loads) == (128, 4, False, 1)
    assert kernels["pair"].tensor_memory is None
