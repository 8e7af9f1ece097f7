import os

import pytest

from ikp_wb.disasm.elf.lines import SourceFile
from ikp_wb.workbench.targets.sources import Freshness, Owner, SourceFinder, Sources, owner_of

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
    assert SourceFinder(near=[tmp_path]).find(BUILT).freshness is Freshness.CHANGED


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
    assert SourceFinder(near=[tmp_path]).find(BUILT).freshness is Freshness.CHANGED
