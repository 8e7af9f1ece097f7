import io
import re

import pytest
from elftools.elf.elffile import ELFFile

from ikp_wb.disasm.elf.cubin import Cubin
from ikp_wb.disasm.errors import BadInputError
from tests.code import BUILT_CUBINS, RECORDED_CUBINS, compiled, cubin_at
from tests.support import ARCHS, CUBINS, RECORDINGS, gencode, nvcc

RESOURCES = """
extern "C" __global__ void __launch_bounds__(256, 4) bounded(int* p) {
  __shared__ int s[64];
  s[threadIdx.x] = *p; __syncthreads(); *p = s[3];
}
extern "C" __global__ void __maxnreg__(40) dynamic(int* p) {
  extern __shared__ int d[];
  d[threadIdx.x] = *p; __syncthreads(); *p = d[3];
}
extern "C" __global__ void stacked(int* p, int n) {
  __shared__ int s[1000];
  int a[50];
  for (int i = 0; i < 50; i++) a[i] = s[p[i]] = p[i + n];
  *p = a[n] + s[n];
}
"""


@pytest.mark.parametrize("path", BUILT_CUBINS[:5] + RECORDED_CUBINS, ids=lambda path: path.name)
def test_sections_and_symbols_agree_with_pyelftools(path):
    ours, theirs = cubin_at(path).elf, ELFFile(io.BytesIO(path.read_bytes()))
    assert [(s.name, s.size) for s in ours.sections] == [(s.name, s["sh_size"]) for s in theirs.iter_sections()]
    symbols = theirs.get_section_by_name(".symtab").iter_symbols()
    assert [(s.name, s.value, s.size) for s in ours.symbols] == [(s.name, s["st_value"], s["st_size"]) for s in symbols]


@pytest.mark.parametrize(("arch", "flags"), [*((arch, ()) for arch in (*ARCHS, "sm_100f")), ("sm_90", ("-rdc=true",))])
def test_resources_agree_with_ptxas(arch, flags, tmp_path):
    (tmp_path / "k.cu").write_text(RESOURCES)
    said = nvcc("-cubin", gencode(arch), "-Xptxas", "-v", *flags, "k.cu", "-o", "k.cubin", cwd=tmp_path)
    cubin = cubin_at(tmp_path / "k.cubin")
    assert (cubin.arch, len(cubin.functions)) == (arch, 3)
    for name, info in cubin.functions.items():
        report = said.split(f"entry function '{name}'")[1].split("Compiling entry")[0]
        patterns = (r"(\d+) registers", r"(\d+) bytes stack frame", r"(\d+) bytes smem", r"(\d+) barriers")
        expected = [int(match[1]) if (match := re.search(pattern, report)) else 0 for pattern in patterns]
        assert [info.registers, info.stack_bytes, info.shared_bytes, info.barriers] == expected
    assert cubin.functions["bounded"].max_threads == (256, 1, 1)
    assert cubin.functions["dynamic"].max_registers == 40
    assert len(cubin.functions["stacked"].parameters) == 12


def test_abi_7_keeps_the_architecture_and_the_compiler_elsewhere():
    cubin = cubin_at(RECORDINGS / "triton_matmul/mm.cubin")
    assert (cubin.abi, cubin.arch, cubin.ptxas_version, cubin.marks_spills) == (7, "sm_90a", (12, 8), True)
    assert cubin.functions["mm"].registers == 255


def test_a_device_function_is_told_from_a_kernel():
    cubin = cubin_at(RECORDINGS / "phases/phases.cubin")
    assert [name for name, info in cubin.functions.items() if info.kind == "kernel"] == ["_Z6phasesPfPKfi"]
    assert "_Z6polishf" in cubin.references["_Z6phasesPfPKfi"]


def test_a_cubin_can_hold_no_code(tmp_path):
    (tmp_path / "data.cu").write_text("__device__ int table[4] = {1, 2, 3, 4};")
    assert cubin_at(compiled(tmp_path / "data.cu", tmp_path / "data.cubin")).functions == {}


@pytest.mark.parametrize("kept", [10, 64, 5000])
def test_a_truncated_cubin_says_so(kept):
    with pytest.raises(BadInputError, match=r"cut\.cubin is truncated or damaged"):
        Cubin((CUBINS / "cflow.sm_80.cubin").read_bytes()[:kept], "cut.cubin")


def test_a_debug_build_keeps_its_options(tmp_path):
    (tmp_path / "k.cu").write_text("__global__ void k() {}\n")
    cubin = cubin_at(compiled(tmp_path / "k.cu", tmp_path / "k.cubin", "-G", "-maxrregcount=32"))
    assert "-maxrregcount 32" in cubin.ptxas_options
