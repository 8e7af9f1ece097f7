"""What an address trace cannot see."""

import ikp_wb
from ikp_wb.workbench.analysis.code.access_sites import unseen_accesses
from tests.support import nvcc

SOURCE = r"""
extern "C" __global__ void copies(const void* map, float* out, unsigned tile, unsigned barrier) {
  asm volatile("cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {0}], [%2];"
               :: "r"(tile), "l"(map), "r"(barrier));
  out[threadIdx.x] += 1;
}
"""


def test_a_tma_load_is_named_as_unseen_and_plain_accesses_are_not(tmp_path):
    (tmp_path / "copies.cu").write_text(SOURCE)
    nvcc("-arch=sm_90", "-cubin", "copies.cu", "-o", "copies.cubin", cwd=tmp_path)
    code = ikp_wb.open(tmp_path / "copies.cubin")["copies"].analysis.code
    assert {"LDG", "STG"} <= {each.opcode for each in code.instructions}
    assert unseen_accesses(code.instructions) == {"UTMALDG": 1}
