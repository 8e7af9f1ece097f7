"""Two Triton caches, whose folders are named by hashes that every edit changes."""

import json

import pytest

from ikp_wb.workbench.analysis.diff import Status
from ikp_wb.workbench.build_diff import diff_programs
from ikp_wb.workbench.program import open_program
from tests.code import compiled

KERNEL = """extern "C" __global__ void rms(float* x) {
  _Pragma("unroll") for (int i = 0; i < BLOCK; i++) x[threadIdx.x + 128 * i] += i ? 1 : EPSILON;
}
"""
IR = """tt.func public @rms(%x: !tt.ptr<f16> {tt.divisibility = 16 : i32} loc("x"(#loc)), %n: i32 loc("n"(#loc))) {
  %c = tt.dot %a, %b, %c0, inputPrecision = tf32 : tensor<TILEx32xf16> * tensor<32x16xf16> -> tensor<TILEx16xf32>
"""


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    """Return what builds a cache from each variant's hash, block size, constant and warps."""
    scratch = tmp_path_factory.mktemp("builds")
    (scratch / "rms.cu").write_text(KERNEL)

    def build(*variants, tiles=None):
        root = tmp_path_factory.mktemp("cache")
        for hashed, block, epsilon, warps in variants:
            cubin = scratch / f"{block}-{epsilon}.cubin"
            if not cubin.exists():
                compiled(scratch / "rms.cu", cubin, f"-DBLOCK={block}", f"-DEPSILON={epsilon}")
            (root / hashed).mkdir()
            (root / hashed / "rms.cubin").write_bytes(cubin.read_bytes())
            (root / hashed / "rms.json").write_text(json.dumps({"hash": hashed, "num_warps": warps, "num_stages": 3}))
            if tiles:
                (root / hashed / "rms.ttir").write_text(IR.replace("TILE", tiles[hashed]))
        return open_program(root)

    return build


def test_variants_that_all_changed_are_paired_by_their_size(cache):
    old = cache(("A", 1, 2, 4), ("B", 32, 2, 4), ("C", 8, 2, 4))
    diff = diff_programs(old, cache(("X", 8, 3, 4), ("Y", 1, 3, 4)))
    assert {function.title: len(function.edits) for function in diff.functions} == {
        "rms [X] (was rms [C])": 1,
        "rms [Y] (was rms [A])": 1,
        "rms [B]": 0,
    }


@pytest.mark.parametrize("pattern", [None, "num_warps=8"])
def test_a_variant_with_other_settings_says_so_first_and_takes_no_other_s_partner(cache, pattern):
    old, new = cache(("A", 1, 2, 4), ("B", 8, 2, 8)), cache(("X", 1, 2, 4), ("Y", 32, 2, 2))
    changed, *rest = diff_programs(old, new, pattern).functions
    assert changed.title == "rms [num_warps=2] (was rms [num_warps=8])"
    assert changed.changes[0].what == "compiled differently: num_warps 8 to 2"
    assert [function.status for function in rest] == ([] if pattern else [Status.SAME])


def test_variants_are_labelled_and_paired_by_their_tiles_whatever_their_sizes(cache):
    old = cache(("A", 1, 2, 4), ("B", 8, 2, 4), tiles={"A": "64", "B": "128"})
    new = cache(("X", 1, 3, 8), ("Y", 8, 3, 8), tiles={"X": "128", "Y": "64"})
    assert old.entries[0].metadata.items() >= {"tile": "64x16x32", "types": "f16", "aligned": "x"}.items()
    assert {(each.old.display_name, each.new.display_name) for each in diff_programs(old, new).functions} == {
        ("rms [tile=64x16x32]",) * 2,
        ("rms [tile=128x16x32]",) * 2,
    }
