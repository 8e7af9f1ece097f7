import pytest

from ikp_wb.workbench.program import open_program
from tests.code import compiled

COLUMNS = """\
__global__ void columns(float* p) {
  __shared__ float tile[32][32];
  tile[threadIdx.y][threadIdx.x] = p[threadIdx.x];
  __syncthreads();
  p[threadIdx.x] = tile[threadIdx.x][threadIdx.y];
}
"""


@pytest.mark.parametrize("arch", ["sm_75", "sm_86", "sm_90"])
def test_a_stride_is_in_bytes_where_the_access_scales_its_own_index(tmp_path, arch):
    (tmp_path / "k.cu").write_text(COLUMNS)
    program = open_program(compiled(tmp_path / "k.cu", tmp_path / "k.cubin", arch=arch))
    analysis = program.analyze(program.entries[0])
    shared = (each for each in analysis.code.instructions if each.opcode in ("STS", "LDS"))
    assert {each.opcode: analysis.addresses.layout(each.offset).stride for each in shared} == {"STS": 4, "LDS": 128}
