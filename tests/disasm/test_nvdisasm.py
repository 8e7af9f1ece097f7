import struct

import pytest

from ikp_wb.disasm import limits
from ikp_wb.disasm.elf.cubin import Cubin
from ikp_wb.disasm.elf.padding import count_instructions
from ikp_wb.disasm.elf.reader import SECTION_PROGBITS
from ikp_wb.disasm.elf.trim import trimmed
from ikp_wb.disasm.errors import ToolError
from ikp_wb.disasm.function import load_functions
from ikp_wb.disasm.sass.listing import parse_listing, split_listing
from ikp_wb.disasm.toolchain import nvdisasm
from ikp_wb.disasm.toolchain.cache import Cache
from ikp_wb.disasm.toolchain.nvdisasm import Nvdisasm
from ikp_wb.workbench.targets.batches import disassemble
from ikp_wb.workbench.targets.options import Options
from ikp_wb.workbench.targets.target import read_target
from tests.code import compiled, cubin_at, functions_at
from tests.containers import SPILL_80, ZOO, written
from tests.fake_nvdisasm import runs, wrapped_nvdisasm
from tests.support import ARCHS, CUBINS, DATA, RECORDINGS


@pytest.mark.parametrize(
    ("script", "complaint"),
    [
        ("kill -SEGV $$", "crashed on .*zoo.cubin: Segmentation fault"),
        ("exit 0", "it printed nothing"),
        ("echo 'nvdisasm fatal : no' >&2; exit 1", "fatal : no"),
        ("printf 'nvdisasm warning : a\\nnvdisasm error : b\\nnvdisasm warning : c' >&2; exit 1", "error : b$"),
        ("echo '.headerflags'", "printed nothing for"),
        ('"$real" "$@" | head -n 30', "printed only part of the code"),
    ],
)
def test_a_crash_or_silence_is_an_error(tmp_path, script, complaint):
    with pytest.raises(ToolError, match=complaint):
        Nvdisasm(wrapped_nvdisasm(tmp_path, script)).listings(cubin_at(ZOO), ["spill_hot"])


def test_a_hang_is_an_error_and_is_waited_for_once(tmp_path, monkeypatch):
    tool = Nvdisasm(wrapped_nvdisasm(tmp_path, "sleep 600"))
    tool.require()
    monkeypatch.setenv("IKP_WB_TIMEOUT", "0.3")
    entries = read_target(ZOO, Options()).entries
    failures = disassemble(entries, tool) + disassemble(entries[:1], tool)
    assert all("took over" in str(failure) for failure in failures)
    assert len(runs(tmp_path)) == 1
    assert limits.NVDISASM_SECONDS + 0.057 * limits.NVDISASM_SECONDS_PER_MEGABYTE < 18


@pytest.mark.parametrize("odd", ["\n", ","])
def test_a_separator_in_a_symbol_leaves_the_code_as_it_is(odd):
    path = CUBINS / "cflow.sm_90a.cubin"
    renamed = Cubin(path.read_bytes().replace(b"c_call", f"c{odd}call".encode()), "renamed")
    found = {function.info.name: function for function in load_functions(renamed)}
    assert [len(each.instructions) for each in found.values()] == [
        len(e.instructions) for e in functions_at(path).values()
    ]
    (alone,) = load_functions(renamed, [f"c{odd}call"])
    assert (
        [call.routine.symbol for call in alone.calls]
        == [call.routine.symbol for call in functions_at(path)["c_call"].calls]
        != []
    )


def test_only_what_is_not_cached_is_disassembled(tmp_path):
    path, cache, zoo = wrapped_nvdisasm(tmp_path), Cache(tmp_path / "cache"), cubin_at(ZOO)
    first = Nvdisasm(path, cache).listings(zoo, ["chase"])
    same_content = Cubin(ZOO.read_bytes(), "a copy")
    assert Nvdisasm(path, cache).listings(same_content, ["chase", "strided"])["chase"] == first["chase"]
    asked = [run.split()[2] for run in runs(tmp_path)]
    assert asked == [str(zoo.functions[name].symbol_index) for name in ("chase", "strided")]


def test_another_nvdisasm_does_not_use_this_ones_listings(tmp_path):
    cache, name = Cache(tmp_path / "cache"), next(iter(cubin_at(SPILL_80).functions))
    Nvdisasm(cache=cache).listings(cubin_at(SPILL_80), [name])
    with pytest.raises(ToolError):
        Nvdisasm(wrapped_nvdisasm(tmp_path, "exit 1", "echo V99.0.0"), cache).listings(cubin_at(SPILL_80), [name])


@pytest.mark.parametrize("arch", ["sm_80", "sm_120"])
def test_a_trimmed_cubin_gives_the_same_instructions(arch):
    path = CUBINS / f"cflow.{arch}.cubin"
    kept = dict(list(functions_at(path).items())[::2])
    small = Cubin(trimmed(cubin_at(path), kept), "trimmed")
    assert set(small.functions) == set(kept)
    listings = split_listing(Nvdisasm().run(small, ["-c"]))
    for name, function in kept.items():
        assert parse_listing(listings[name], small.code(name)) == function.instructions


def test_a_relocatable_cubin_is_trimmed_though_its_memory_is_larger_than_the_file(tmp_path):
    source = "__device__ int g[99999]; __global__ void k(int* x) { __shared__ int s[9999]; s[*x] = g[*x]; *x = *s; }"
    path = compiled(written(tmp_path / "k.cu", source), tmp_path / "k.cubin", "-rdc=true", arch="sm_120")
    small = Cubin(trimmed(cubin_at(path), ["_Z1kPi"]), "trimmed")
    assert Nvdisasm().listings(small, ["_Z1kPi"]) == Nvdisasm().listings(cubin_at(path), ["_Z1kPi"])


def test_shared_memory_that_is_stored_in_the_file_survives_trimming():
    """As in cuBLAS's `ampere_*` kernels."""
    zoo = cubin_at(ZOO)
    section, data = zoo.elf.section(".nv.shared.strided"), bytearray(zoo.data)
    header = struct.unpack_from("<Q", data, 40)[0] + 64 * section.number
    struct.pack_into("<I", data, header + 4, SECTION_PROGBITS)
    struct.pack_into("<Q", data, header + 24, len(data))
    stored = Cubin(bytes(data) + bytes(section.size), "stored")
    small = Cubin(trimmed(stored, ["strided"]), "trimmed")
    listing = split_listing(Nvdisasm().run(small, ["-c"]))["strided"]
    assert parse_listing(listing, small.code("strided")) == functions_at(ZOO)["strided"].instructions


def test_a_trimmed_copy_that_is_refused_gives_way_to_the_whole_cubin(monkeypatch):
    expected = Nvdisasm().listings(cubin_at(ZOO), ["chase"])
    monkeypatch.setattr(nvdisasm, "_TRIM_FROM_BYTES", 0)
    monkeypatch.setattr(nvdisasm, "trimmed", lambda cubin, _names: bytes(cubin.data[:4096]))
    assert Nvdisasm().listings(cubin_at(ZOO), ["chase"]) == expected


@pytest.mark.parametrize(
    "path",
    [*(CUBINS / f"cflow.{arch}.cubin" for arch in ARCHS), RECORDINGS / "triton_matmul/mm.cubin"],
    ids=lambda p: p.name,
)
def test_instructions_counted_from_the_bytes_equal_those_listed(path):
    cubin = cubin_at(path)
    counted = {name: count_instructions(cubin.code(name), cubin.instruction_bytes) for name in cubin.functions}
    assert counted == {name: len(function.instructions) for name, function in functions_at(path).items()}


def test_an_architecture_that_cuda_13_dropped_says_how_to_get_an_older_nvdisasm(tmp_path):
    cubin = cubin_at(DATA / "before_turing/cflow.sm_61.cubin")
    with pytest.raises(ToolError, match="need an nvdisasm from CUDA 12") as raised:
        Nvdisasm(wrapped_nvdisasm(tmp_path)).listings(cubin, list(cubin.functions))
    assert "pip install" in raised.value.hint
