import os

import pytest

from ikp_wb.disasm.elf.lines import SourceFile
from ikp_wb.workbench.targets.source_fit import usages
from ikp_wb.workbench.targets.sources import Freshness, Misfit, Owner, SourceFinder, Sources, owner_of
from tests.code import cubin_at
from tests.profiled import ZOO, ZOO_CUBIN
from tests.support import CUBINS, DATA, KERNELS

TEXT = "// größe\nint x;\n"
BUILT = SourceFile("/build/src/k.cu", modified=1000, size=len(TEXT.encode()))


def warnings(finder, file=BUILT):
    return list(Sources(finder, {file.path: file}).warnings([file.path]))


def test_a_missing_source_gets_one_hint():
    (hint,) = warnings(SourceFinder())
    assert "--source-map /build/src=FOLDER" in hint


def test_source_map_replaces_whole_folders_only(tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/k.cu").write_text(TEXT)
    assert SourceFinder([("/build/", str(tmp_path))]).find(BUILT).lines == ("// größe", "int x;")
    assert SourceFinder([("/bui", str(tmp_path))]).find(BUILT) is None


@pytest.mark.parametrize(
    ("encoding", "ending"), [("utf-8-sig", "\n"), ("utf-8", "\r\n"), ("utf-16", "\r\n"), ("latin-1", "\n")]
)
def test_a_copy_saved_another_way_is_the_same_source(encoding, ending, tmp_path):
    (tmp_path / "k.cu").write_bytes(TEXT.replace("\n", ending).encode(encoding))
    source = SourceFinder(near=[tmp_path]).find(BUILT)
    assert (source.lines, source.freshness) == (("// größe", "int x;"), Freshness.SAME)


def test_an_edit_is_flagged_by_size_or_by_time(tmp_path):
    path = tmp_path / "k.cu"
    file = SourceFile(str(path), BUILT.modified, BUILT.size)
    path.write_text(TEXT)
    os.utime(path, (1000, 1000))
    assert warnings(SourceFinder(), file) == []
    path.write_text(TEXT.replace("x", "y"))
    assert "may have changed since the build" in warnings(SourceFinder(), file)[0]
    path.write_text(TEXT + "int y;\n")
    assert "has changed since the build" in warnings(SourceFinder(), file)[0]


def test_an_edit_as_long_as_a_byte_order_mark_is_an_edit(tmp_path):
    (tmp_path / "k.cu").write_text(TEXT.removeprefix("// "))
    assert isinstance(SourceFinder(near=[tmp_path]).find(BUILT), Misfit)


def test_the_embedded_source_wins_over_the_edited_one(tmp_path):
    path = tmp_path / "k.cu"
    path.write_text("int edited;\n")
    finder = SourceFinder(embedded={str(path): TEXT.encode()})
    assert finder.find(SourceFile(str(path), 0, 0)).lines[1] == "int x;"


def test_a_path_that_names_a_pipe_is_not_read(tmp_path):
    os.mkfifo(tmp_path / "k.cu")
    assert SourceFinder().find(SourceFile(str(tmp_path / "k.cu"), 0, 0)) is None


@pytest.mark.parametrize(
    ("path", "owner"),
    [
        ("/opt/cuda/targets/x86_64-linux/include/sm_30_intrinsics.hpp", Owner.TOOLKIT),
        ("/opt/conda/include/curand_uniform.h", Owner.TOOLKIT),
        ("/opt/conda/include/cuda/std/__atomic/base.h", Owner.TOOLKIT),
        ("C:/Program Files/NVIDIA GPU Computing Toolkit/CUDA/v12.4/include/cuda_runtime.h", Owner.TOOLKIT),
        ("cuda_fp16.hpp", Owner.TOOLKIT),
        ("C:/Visual Studio/2019/VC/Tools/MSVC/14.27.29110/include/type_traits", Owner.TOOLKIT),
        ("/env/lib/python3.12/site-packages/triton/language/standard.py", Owner.TOOLKIT),
        ("/env/lib/python3.12/site-packages/vllm/attention/ops/decode.py", Owner.LIBRARY),
        ("/usr/local/cuda/targets/x86_64-linux/include/cccl/cub/agent/agent_reduce.cuh", Owner.LIBRARY),
        ("/home/me/gemm/third_party/cutlass/include/cute/arch/copy.hpp", Owner.LIBRARY),
        ("/home/me/gemm/third_party/cccl/cub/cub/block/block_scan.cuh", Owner.LIBRARY),
        ("/home/me/gemm/include/tiles.cuh", Owner.USER),
        ("/home/me/gemm/include/cuda/tiles.cuh", Owner.USER),
        ("/home/me/cuda/gemm.cu", Owner.USER),
    ],
)
def test_whose_a_file_is(path, owner):
    assert owner_of(path) is owner


def test_region_comments_beside_another_edit_are_a_change(tmp_path):
    (tmp_path / "k.cu").write_text(f"// ikp:begin a\n{TEXT}// ikp:end a\n")
    source = SourceFinder(near=[tmp_path]).find(BUILT)
    assert source.lines == ("// größe  // ikp:begin a", "int x;  // ikp:end a")
    (tmp_path / "k.cu").write_text(f"// ikp:begin a\n\n\n\n\n\n\n\n{TEXT}// ikp:end a\n")
    assert isinstance(SourceFinder(near=[tmp_path]).find(BUILT), Misfit)


def test_an_unrelated_file_of_the_same_name_is_shown_only_when_mapped(tmp_path):
    (tmp_path / "k.cu").write_text("my own work\n" * 81)
    sources = Sources(SourceFinder(near=[tmp_path]), {BUILT.path: BUILT})
    assert sources.lines(BUILT.path) is None
    assert f"--source-map /build/src={tmp_path}" in next(sources.warnings([BUILT.path]))
    assert SourceFinder([("/build/src", str(tmp_path))]).find(BUILT).freshness is Freshness.CHANGED


def test_a_moved_file_of_the_right_size_must_name_a_kernel(tmp_path):
    def found(text):
        (tmp_path / "zoo.cu").write_bytes(text)
        return Sources.of(cubin_at(ZOO_CUBIN), SourceFinder(near=[tmp_path])).find("/src/zoo.cu")

    text = (ZOO / "zoo.cu").read_bytes()
    assert found(text).freshness is Freshness.SAME
    assert found((b"__global__ void purchase() {}\n" * 999)[: len(text)]) is None
    assert found((b"#define KERNEL(end) __global__ void cha##end()\n" * 999)[: len(text)])


@pytest.mark.parametrize("name", [".env", "id_rsa", "notes.txt", "settings.py", "link.cu"])
@pytest.mark.parametrize("knows_size", [True, False])
@pytest.mark.parametrize("knows_folder", [True, False])
def test_a_binary_cannot_pull_in_a_file_that_is_no_source(tmp_path, name, knows_size, knows_folder):
    secret = 'CUDA_KEY = "hunter2"\n'
    (tmp_path / name.replace("link.cu", ".env")).write_text(secret)
    (tmp_path / "link.cu").symlink_to(".env")
    file = SourceFile(f"{tmp_path if knows_folder else '/nowhere'}/{name}", 0, len(secret) * knows_size)
    sources = Sources(SourceFinder(near=[tmp_path]), {file.path: file})
    assert sources.lines(file.path) is None
    (warning,) = sources.warnings([file.path])
    assert ("--source-map" in warning) == name.endswith((".py", ".cu"))


@pytest.mark.parametrize(
    ("cubin", "name"),
    [(CUBINS / "spill.sm_90a.cubin", "spill.cu"), (DATA / "old_ptxas/triton_mm.cubin", "triton_mm.py")],
)
def test_with_no_size_on_record_a_file_is_known_by_its_lines_and_kernels(tmp_path, cubin, name):
    def found(text):
        (tmp_path / name).write_text(text)
        return Sources.of(cubin_at(cubin), SourceFinder(near=[tmp_path])).find(f"/src/{name}")

    text = (KERNELS / name).read_text()
    assert found(text).freshness is Freshness.SAME
    assert found("\n" * 9 + text) is None
    assert found("@triton.jit __global__ other\n" * 500) is None
    lines = text.split("\n")
    middle = sorted(usages(cubin_at(cubin))[f"/src/{name}"].lines)[3]
    lines.insert(middle - 1, "# ikp:begin a" if name.endswith(".py") else "// ikp:begin a")
    assert found("\n".join(lines)).lines[middle - 1] == f"{lines[middle]}  {lines[middle - 1]}"
