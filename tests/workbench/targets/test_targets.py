import json
import os
from threading import Thread

import pytest

from ikp_wb.disasm.errors import BadInputError
from ikp_wb.disasm.toolchain.cache import Cache
from ikp_wb.workbench.errors import UsageError
from ikp_wb.workbench.model.measurements import NOT_MEASURED
from ikp_wb.workbench.model.profile import Profile, ProfiledFunction
from ikp_wb.workbench.targets import entries as naming
from ikp_wb.workbench.targets import index
from ikp_wb.workbench.targets.entries import select
from ikp_wb.workbench.targets.module import Workspace
from ikp_wb.workbench.targets.options import Options
from ikp_wb.workbench.targets.recorded import open_recorded
from ikp_wb.workbench.targets.target import read_target, read_targets
from tests.code import compiled, cubin_at
from tests.containers import ARCH_SPECIFIC, SPILL_80, ZOO, ZOO_KERNELS, ZSTD, archive, entry, fatbin, written
from tests.support import CUBINS, RECORDINGS

MM = RECORDINGS / "triton_matmul/mm.cubin"


def read(path, **options):
    return read_target(path, Options(**options))


def names(entries):
    return {entry.display_name for entry in entries}


@pytest.fixture
def three_archs(tmp_path):
    specific = entry((CUBINS / "spill.sm_90a.cubin").read_bytes(), 90, flags=ARCH_SPECIFIC)
    return written(tmp_path / "f", fatbin(entry(SPILL_80.read_bytes(), 80), entry(ZOO.read_bytes(), 90), specific))


def test_a_target_is_known_by_its_content(tmp_path):
    assert names(read(written(tmp_path / "a file.ptx", ZOO.read_bytes())).entries) == ZOO_KERNELS


def test_a_pipe_is_a_target(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    Thread(target=written, args=(tmp_path / "pipe", ZOO.read_bytes())).start()
    assert names(read(tmp_path / "pipe").entries) == ZOO_KERNELS


@pytest.mark.parametrize(
    ("arch", "found"), [(None, {"sm_80", "sm_90", "sm_90a"}), ("sm_90", {"sm_90", "sm_90a"}), ("sm_90a", {"sm_90a"})]
)
def test_an_architecture_includes_its_specific_builds(three_archs, arch, found):
    assert {entry.arch for entry in read(three_archs, arch=arch).entries} == found


def test_a_missing_architecture_lists_those_there(three_archs):
    with pytest.raises(BadInputError, match="no code for sm_120: it holds cubins for sm_80, sm_90, sm_90a"):
        read(three_archs, arch="sm_120")


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        (b"", "is empty"),
        (b"hello\n", "is text, but neither PTX nor CUDA source nor SASS"),
        (bytes(range(256)), "is of no kind that ikp-wb knows"),
        (b"!<thin>\n", "thin archive"),
        (archive([("notes/", b"hello")]), "holds no cubin, fatbin or PTX"),
        (fatbin(entry(b"?", 90, kind=99)), "holds code of an unknown kind for sm_90"),
        (ZOO.read_bytes()[:5000], "truncated or damaged"),
    ],
    ids=range(7),
)
def test_a_file_with_no_code_says_what_it_is(tmp_path, data, complaint):
    with pytest.raises(BadInputError, match=complaint):
        read(written(tmp_path / "f", data))


@pytest.mark.parametrize(
    ("data", "kind", "way_forward"),
    [
        (b"BC\xc0\xde\x35\x14", "LLVM bitcode", "llc -march=nvptx64"),
        (b"; ModuleID = 'k.cu'\n", "LLVM IR", "llc -march=nvptx64"),
        (b"module {\n  tt.func public @k() {", "Triton's IR", "the cubin or the PTX"),
        (b"import triton\n", "Python", "ikp-wb record"),
        (b"MZ\x90\0", "a Windows binary", "cuobjdump -xelf"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS", "git lfs pull"),
        (b'==PROF== Connected\n"ID","Process ID","Kernel Name"\n', "Nsight Compute printed", "the report itself"),
        (b'"Line No","Source"\n"1","__global__ void k() {}"\n', "Nsight Compute printed", "the report itself"),
        (b"  k (1, 1, 1)\n    Metric Name    Metric Unit\n", "Nsight Compute printed", "the report itself"),
        (b"\n\n<!DOCTYPE html>", "a web page", "raw file"),
    ],
    ids=range(10),
)
def test_a_kind_that_cannot_be_read_is_named_with_the_way_forward(tmp_path, data, kind, way_forward):
    with pytest.raises(BadInputError, match=kind) as raised:
        read(written(tmp_path / "f", data))
    assert way_forward in raised.value.hint


def test_among_several_targets_some_may_hold_no_code(tmp_path):
    empty = written(tmp_path / "host.a", archive([]))
    entries, warnings = read_targets([empty, ZOO], Options())
    assert (names(entries), warnings) == (ZOO_KERNELS, [f"{empty} holds no cubin, fatbin or PTX"])
    with pytest.raises(BadInputError, match="holds no cubin"):
        read_targets([empty], Options())


def test_a_damaged_cubin_costs_only_itself(tmp_path):
    target = read(written(tmp_path / "f", fatbin(entry(ZOO.read_bytes()[:5000], 80), entry(ZOO.read_bytes(), 90))))
    assert names(target.entries) == ZOO_KERNELS
    assert "f#1 is truncated or damaged" in target.warnings[0]


def test_one_name_in_two_translation_units_is_told_apart(tmp_path):
    path = written(tmp_path / "lib.a", archive([("a.o/", ZOO.read_bytes()), ("b.o/", ZOO.read_bytes())]))
    assert names(select(read(path).entries, "chase")) == {"chase [(a.o)]", "chase [(b.o)]"}


def test_a_name_selects_its_labelled_copies_too(tmp_path):
    cflow = (CUBINS / "cflow.sm_80.cubin").read_bytes()
    cubins = [entry(cflow, 80), entry(cflow, 80), entry((CUBINS / "cflow.sm_75.cubin").read_bytes(), 75)]
    entries = read(written(tmp_path / "f", fatbin(*cubins))).entries
    assert len(select(entries, entries[-1].display_name)) == 3


def test_a_folder_holds_each_cubin_once(tmp_path):
    written(tmp_path / "k.cubin", ZOO.read_bytes())
    written(tmp_path / "deep/lib", fatbin(entry(ZOO.read_bytes(), 90, flags=ZSTD)))
    written(tmp_path / "broken.cu", "is never compiled")
    assert sorted(entry.display_name for entry in read(tmp_path).entries) == sorted(ZOO_KERNELS)


def triton_variant(folder, **settings):
    written(folder / "mm.cubin", MM.read_bytes() + folder.name.encode())
    written(folder / "mm.json", json.dumps({"hash": folder.name, "name": "mm", "num_stages": 3, **settings}))


def test_triton_variants_are_told_apart_by_their_settings_and_then_their_hash(tmp_path):
    for hashed, warps in (("AAAAAAAAAAAA", 4), ("BBBBBBBBBBBB", 4), ("CCCCCCCCCCCC", 8)):
        triton_variant(tmp_path / hashed, num_warps=warps)
    labels = ["mm [num_warps=4, AAAAAAAA]", "mm [num_warps=4, BBBBBBBB]", "mm [num_warps=8]"]
    entries = read(tmp_path).entries
    assert [entry.display_name for entry in entries] == labels
    assert select(entries, "num_warps=8")[0].metadata == {"num_warps": 8, "num_stages": 3}


def test_inductors_choice_is_marked(tmp_path):
    for hashed in ("AAAA", "BBBB"):
        triton_variant(tmp_path / "triton/0" / hashed, num_warps=4)
    written(tmp_path / "ab/cab.best_config", json.dumps({"XBLOCK": 256, "num_warps": 4, "triton_cache_hash": "BBBB"}))
    assert names(read(tmp_path).entries) == {"mm [AAAA]", "mm [best_config, XBLOCK=256]"}


def test_a_cache_with_no_cubin_says_where_they_are(tmp_path):
    written(tmp_path / "ab/kernel.py", "pass")
    with pytest.raises(BadInputError, match="holds no cubin") as raised:
        read(tmp_path)
    assert "TRITON_CACHE_DIR" in raised.value.hint


def test_a_report_is_a_target_and_a_bare_profile_is_not():
    assert names(read(RECORDINGS / "zoo/zoo.ncu-rep").entries) == ZOO_KERNELS
    with pytest.raises(UsageError, match="a profile with no code"):
        read(RECORDINGS / "zoo/ikp_cupti/pcsampling.json")


def test_of_a_recordings_cubins_only_what_ran_is_kept(tmp_path):
    source = """__device__ __noinline__ int inner(int* x) { return x[*x]; }
    __device__ __noinline__ int outer(int* x) { return inner(x) + 1; }
    __device__ int unused(int* x) { return *x; }
    extern "C" __global__ void ran(int* x) { *x = outer(x); }
    extern "C" __global__ void idle(int* x) { *x = 0; }"""
    cubin = compiled(written(tmp_path / "k.cu", source), tmp_path / "k.cubin", "-rdc=true").read_bytes()
    profile = Profile("run", (ProfiledFunction("ran", NOT_MEASURED),), {"1": cubin, "2": ZOO.read_bytes()})
    (module,) = open_recorded(profile, "run", Workspace()).modules
    assert {info.name.partition("$")[0] for info in module.functions} == {"ran", "_Z5outerPi", "_Z5innerPi"}


def test_a_library_is_read_in_workers_and_then_from_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("IKP_WB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(index, "_BATCH_BYTES", 100_000)
    monkeypatch.setattr(index, "_CACHE_FROM_BYTES", 0)
    paths = [CUBINS / "cflow.sm_80.cubin", SPILL_80, MM, ZOO]
    library = written(
        tmp_path / "lib", fatbin(*(entry(path.read_bytes(), cubin_at(path).sm, flags=ZSTD) for path in paths))
    )
    expected = [info for path in paths for info in cubin_at(path).functions.values()]
    assert [entry.info for entry in read(library, jobs=2).entries] == expected
    with monkeypatch.context() as patch:
        patch.delattr(index, "_row")
        assert [entry.info for entry in read(written(tmp_path / "copy", library.read_bytes())).entries] == expected
    written(library, fatbin(entry(ZOO.read_bytes(), 90, flags=ZSTD)))
    assert names(read(library).entries) == ZOO_KERNELS


@pytest.mark.parametrize(
    ("pattern", "found"),
    [
        ("chase", {"chase"}),
        ("^(ch|st)", {"chase", "strided"}),
        ("_", ZOO_KERNELS - {"chase", "strided"}),
        (None, ZOO_KERNELS),
    ],
)
def test_a_pattern_is_a_name_or_a_regular_expression(pattern, found):
    assert names(select(read(ZOO).entries, pattern)) == found


@pytest.mark.parametrize("pattern", ["spil_hot", "spill_hot("])
def test_no_match_lists_near_names(pattern):
    with pytest.raises(UsageError, match="no function") as raised:
        select(read(ZOO).entries, pattern)
    assert raised.value.hint.startswith("Nearest: spill_hot,")


def test_copies_of_a_cubin_are_each_listed_or_blamed_by_their_own_place(tmp_path):
    whole, cut = (entry(data, 90, flags=ZSTD) for data in (ZOO.read_bytes(), ZOO.read_bytes()[:3000]))
    target = read(written(tmp_path / "lib", fatbin(whole, cut, whole, cut)))
    assert [each.origin[-2:] for each in target.entries] == ["#1"] * len(ZOO_KERNELS) + ["#3"] * len(ZOO_KERNELS)
    assert [fault.split()[0][-2:] for fault in target.unread] == ["#2", "#4"]


def test_short_names_are_the_same_from_workers_and_from_the_cache(tmp_path, monkeypatch):
    symbols = [f"_Z{len(base)}{base}ILi{number}EEvv" for base in ("gemm", "scan") for number in (1, 2)]
    monkeypatch.setattr(naming, "_CACHE_FROM_NAMES", 0)
    monkeypatch.setattr(naming, "_WORKERS_FROM_NAMES", 0)
    workspace = Workspace(jobs=2, cache=Cache(tmp_path))
    expected = dict(zip(symbols, ["gemm<1>", "gemm<2>", "scan<1>", "scan<2>"], strict=True))
    assert naming._short_names(symbols, workspace) == expected
    monkeypatch.delattr(naming, "short_names")
    assert naming._short_names(symbols, workspace) == expected
