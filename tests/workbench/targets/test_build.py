import sys

import pytest

from ikp_wb.disasm.errors import BadInputError, ToolError
from ikp_wb.workbench.program import open_program
from ikp_wb.workbench.targets import build
from ikp_wb.workbench.targets.entries import select
from ikp_wb.workbench.targets.options import Options
from ikp_wb.workbench.targets.target import read_target
from tests.containers import PTX, SPILL_80, ZSTD, entry, fatbin, written
from tests.support import KERNELS, nvcc

STORE = """// Größe
.version 8.0
.target sm_80
.address_size 64
.visible .entry store(.param .u64 p) { .reg .b64 %d; ld.param.u64 %d, [p]; st.global.u32 [%d], 1; ret; }
"""
SOURCE = """// Größe
#include <cstdint>
#include <cuda_runtime.h>
#include "beside.h"
template <int N> __global__ void fill(uint32_t* x) { x[threadIdx.x] = N * BESIDE; }
template __global__ void fill<SIZE>(uint32_t*);
__global__ void fill_more(int* x) { *x = 1; }
__global__ void fill_more_still(int* x) { *x = 2; }
"""


def read(path, **options):
    return read_target(path, Options(**options))


def listed(target):
    return sorted((entry.display_name, entry.arch) for entry in target.entries)


def source_in(folder, name="k.cu", encoding="utf-8"):
    written(folder / "beside.h", "#define BESIDE 3\n")
    return written(folder / name, SOURCE.encode(encoding))


@pytest.fixture(params=["toolkit", "libraries"])
def either_compiler(request, monkeypatch):
    if request.param == "libraries":
        hide_the_toolkit(monkeypatch)


def hide_the_toolkit(monkeypatch):
    for variable in ("PATH", "CUDA_HOME", "CUDA_PATH"):
        monkeypatch.setenv(variable, "/nonexistent")


@pytest.mark.usefixtures("either_compiler")
class TestWithAndWithoutAToolkit:
    @pytest.mark.parametrize(("arch", "built"), [(None, "sm_80"), ("sm_120", "sm_120")])
    def test_ptx_is_assembled_for_the_architecture_asked_for(self, tmp_path, arch, built):
        assert listed(read(written(tmp_path / "k", STORE), arch=arch)) == [("store", built)]

    def test_an_error_in_ptx_is_shown_with_its_line(self, tmp_path):
        with pytest.raises(BadInputError, match=r"(?s)k\.ptx for sm_80.*line 5.*stt"):
            read(written(tmp_path / "k.ptx", STORE.replace("st.global", "stt.global")))

    def test_source_is_compiled_with_its_flags_and_line_info(self, tmp_path):
        path = source_in(tmp_path / "a folder")
        program = open_program(path, Options(arch="sm_80", compiler_flags=["-D", "SIZE=7", "-O3"]))
        assert listed(program) == [("fill<7>", "sm_80"), ("fill_more", "sm_80"), ("fill_more_still", "sm_80")]
        for spelling in ("fill<7>", "void fill<7>(unsigned int*)", "_Z4fillILi7EEvPj", "fill_more", "fill_more(int*)"):
            assert len(select(program.entries, spelling)) == 1
        assert (str(path), 5) in program.analyze(program.select("fill<7>")[0]).by_line

    def test_a_build_systems_flags_are_taken(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        flags = "-gencode arch=compute_80,code=[sm_80,compute_80] -gencode=arch=compute_90a,code=sm_90a --std c++17"
        flags += " --expt-relaxed-constexpr --extended-lambda -Xcompiler -fPIC -isystem . -Xptxas -O3,-w -DSIZE=1"
        flags += " -MD -MF k.d -o k.o --resource-usage"
        assert {entry.arch for entry in read(source_in(tmp_path), compiler_flags=flags.split()).entries} == {
            "sm_80",
            "sm_90a",
        }
        assert not any((tmp_path / name).exists() for name in ("k.d", "k.o"))

    def test_an_error_in_source_is_shown(self, tmp_path):
        with pytest.raises(BadInputError, match="SIZE"):
            read(source_in(tmp_path))


@pytest.mark.parametrize("name", ["k.ptx", "k.cu"])
def test_with_no_compiler_at_all_the_extra_is_named(tmp_path, monkeypatch, name):
    hide_the_toolkit(monkeypatch)
    monkeypatch.setitem(sys.modules, "cuda.bindings", None)
    with pytest.raises(ToolError, match="'compile' extra") as raised:
        read(written(tmp_path / name, STORE if name == "k.ptx" else SOURCE))
    assert "pip install" in raised.value.hint


@pytest.mark.parametrize(
    "saved",
    [STORE.encode("utf-8-sig"), STORE.encode("utf-16"), STORE.encode("latin-1"), STORE.replace("\n", "\r\n").encode()],
    ids=["bom", "utf-16", "latin-1", "crlf"],
)
def test_ptx_as_people_save_it_gives_the_same_code(tmp_path, saved):
    paths = written(tmp_path / "plain.ptx", STORE), written(tmp_path / "as saved.ptx", saved)
    plain, other = (read(path).entries[0].cubin().code("store") for path in paths)
    assert plain == other != b""


def test_utf16_source_under_a_name_that_a_shell_would_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = source_in(tmp_path / "$(touch ran)", "k.txt", "utf-16")
    program = open_program(path, Options(compiler_flags=["-DSIZE=1"]))
    assert (str(path), 5) in program.analyze(program.select("fill<1>")[0]).by_line
    assert "compiled for sm_90" in program.warnings[0]
    assert not (tmp_path / "ran").exists()


def test_ptx_that_ptxas_is_too_old_for_goes_to_nvjitlink(tmp_path, monkeypatch):
    refusal = "echo \"ptxas fatal   : Unsupported .version 8.0; current version is '7.8'\" >&2; exit 255"
    written(tmp_path / "ptxas", f"#!/bin/sh\n{refusal}\n").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    target = read(written(tmp_path / "k.ptx", STORE))
    assert (listed(target), "nvJitLink assembled it" in target.warnings[0]) == ([("store", "sm_80")], True)
    with pytest.raises(BadInputError, match="Unsupported") as raised:
        read(written(tmp_path / "k.ptx", STORE.replace("8.0", "99.0")))
    assert "nvidia-nvjitlink" in raised.value.hint


def test_the_assemblers_notes_become_warnings():
    (warning,) = read(KERNELS / "setmaxnreg_dropped.ptx").warnings
    assert "C7508" in warning


def test_ptx_too_new_for_the_architecture_says_so():
    with pytest.raises(BadInputError, match="no code for sm_80: it holds PTX for sm_90a"):
        read(KERNELS / "wgmma_clean.ptx", arch="sm_80")


def test_ptx_that_calls_into_another_module_is_assembled_alone(tmp_path):
    text = STORE.replace(".visible", ".extern .func elsewhere();\n.visible").replace("ret;", "call elsewhere; ret;")
    assert listed(read(written(tmp_path / "k.ptx", text))) == [("store", "sm_80")]


def test_a_fatbins_ptx_is_used_only_where_there_is_no_cubin(tmp_path):
    ptx = entry(STORE.encode() + b"\0", 80, kind=PTX, flags=ZSTD)
    both = written(tmp_path / "both", fatbin(entry(SPILL_80.read_bytes(), 80), ptx))
    assert ("store", "sm_80") not in listed(read(both))
    assert listed(read(written(tmp_path / "only", fatbin(ptx)))) == [("store", "sm_80")]
    newer = read(both, arch="sm_90")
    assert listed(newer) == [("store", "sm_90")]
    assert "PTX was assembled here for sm_90" in newer.warnings[0]


def test_much_ptx_beside_cubins_is_assembled_only_when_asked_for(tmp_path, monkeypatch):
    monkeypatch.setattr(build, "_AFFORDABLE_PTX_BYTES", 2 * len(STORE))
    ptx = b"".join(fatbin(entry(STORE.replace("store", f"k{n}").encode(), 80, kind=PTX)) for n in range(3))
    library = written(tmp_path / "library", fatbin(entry(SPILL_80.read_bytes(), 80)) + ptx)
    cubins, assembled = set(listed(read(SPILL_80))), {(f"k{n}", "sm_80") for n in range(3)}

    assert set(listed(read(library))) == cubins
    assert "3 of those 3 modules are left out" in read(library).warnings[0]
    assert set(listed(read(library, only="k1"))) == cubins | {("k1", "sm_80")}
    assert set(listed(read(library, wanted="k2"))) == cubins | {("k2", "sm_80")}
    assert set(listed(read(written(tmp_path / "no cubin", ptx)))) == assembled
    assert listed(read(tmp_path / "no cubin", only="k1")) == [("k1", "sm_80")]
    monkeypatch.setenv("IKP_WB_ALL_PTX", "1")
    assert set(listed(read(library))) == cubins | assembled


def test_an_lto_object_says_what_it_holds(tmp_path):
    nvcc("-dc", "-gencode=arch=compute_90,code=lto_90", "-DSIZE=1", source_in(tmp_path), "-o", tmp_path / "k.o")
    with pytest.raises(BadInputError, match="holds LTO IR for sm_90, and no machine code"):
        read(tmp_path / "k.o")


def test_source_with_no_kernel_says_so(tmp_path):
    with pytest.raises(BadInputError, match="with no function"):
        read(written(tmp_path / "k.cu", "template <int N> __global__ void never() {}\n"))
