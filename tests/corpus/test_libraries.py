"""NVIDIA's libraries, read whole and checked against NVIDIA's tools."""

import hashlib
import re
import subprocess
from collections import Counter, defaultdict
from functools import cache

import pytest

from benchmarks.libraries import library, nvidia_tool
from ikp_wb.disasm.containers.extent import Extent
from ikp_wb.disasm.containers.image import Kind
from ikp_wb.disasm.containers.scan import scan_file
from ikp_wb.disasm.containers.scratch import Scratch
from ikp_wb.disasm.elf.cubin import Cubin
from ikp_wb.disasm.elf.trim import trimmed
from ikp_wb.disasm.sass.listing import split_listing
from ikp_wb.disasm.toolchain.nvdisasm import Nvdisasm
from ikp_wb.workbench.program import Options, open_program
from ikp_wb.workbench.reports.json.function import function_json
from ikp_wb.workbench.reports.json.report import encode
from ikp_wb.workbench.reports.text.report import function_text
from ikp_wb.workbench.reports.topics.topic import Detail
from tests.oracles import bbcfg_successors, our_successors

ANALYSED = [(name, arch) for name in ("curand", "cublas") for arch in ("sm_80", "sm_90", "sm_120")]
LIBRARIES = ["curand", "cublas", "cublasLt", "nccl"]


@cache
def opened(name, arch):
    program = open_program(library(name), Options(arch=arch))
    cubins = defaultdict(list)
    for entry in program.entries:
        cubins[entry.origin.rpartition("#")[2]].append(entry)
    return program, cubins


def cuobjdump(*arguments, **options):
    return subprocess.run([nvidia_tool("cuobjdump"), *arguments], capture_output=True, text=True, check=True, **options)


def analyse_and_compare(program, entries):
    """Run every analysis and report on functions of one cubin, and compare their edges with nvdisasm's."""
    functions = []
    for analysis in program.analyze_here(entries):
        encode(function_json(analysis, full=True))
        function_text(analysis, Detail.NORMAL)
        # The ELF's count comes from the bytes, so a line of the listing that went unparsed shows here.
        assert len(analysis.code.instructions) == analysis.entry.instruction_count, analysis.entry.name
        functions.append(analysis.code)
    theirs = bbcfg_successors(functions)
    for function in functions:
        assert our_successors(function) == theirs[function.info.name], function.info.name


@pytest.mark.parametrize(
    ("name", "arch", "number"), [(name, arch, number) for name, arch in ANALYSED for number in opened(name, arch)[1]]
)
def test_every_function_is_analysed_and_has_nvdisasms_edges(name, arch, number, record_property):
    program, cubins = opened(name, arch)
    analyse_and_compare(program, cubins[number])
    record_property(f"functions of {name} analysed", len(cubins[number]))
    record_property(f"instructions of {name} with nvdisasm's edges", sum(e.instruction_count for e in cubins[number]))


def layout_of(cubin):
    """Cubins of one layout were made the same way: by one compiler or assembler, linked or not."""
    kinds = {(re.match(r"(\.(rela?|nv|merc|capmerc|note))*(\.[a-z]*)?", s.name)[0], s.type) for s in cubin.elf.sections}
    return cubin.arch, cubin.abi, cubin.elf.type, frozenset(kinds)


@pytest.mark.parametrize("name", LIBRARIES)
def test_a_cubin_of_each_layout_is_read_and_can_be_trimmed(name, record_property):
    program, cubins = opened(name, None)
    examples = {}
    for entries in cubins.values():
        entry, cubin = min(entries, key=lambda entry: entry.info.size), entries[0].cubin()
        examples.setdefault(layout_of(cubin), entry)
    for entry in examples.values():
        analyse_and_compare(program, [entry])
        small = Cubin(trimmed(entry.cubin(), [entry.name]), entry.origin)
        assert entry.name in split_listing(Nvdisasm().run(small, ["-c"])), entry.origin
    record_property("layouts of cubin read", len(examples))


def test_the_edges_are_compared_on_over_a_million_instructions():
    assert sum(entry.instruction_count for key in ANALYSED for entry in opened(*key)[0].entries) > 1_000_000


def test_the_largest_function_of_nccl_opens():
    program, _ = opened("nccl", None)
    entry = max(program.entries, key=lambda entry: entry.info.size)
    assert entry.instruction_count > 88_000
    analyse_and_compare(program, [entry])


def test_the_largest_cubin_of_nccl_opens():
    program, cubins = opened("nccl", None)
    entries = max(cubins.values(), key=lambda entries: len(entries[0].cubin().data))
    assert len(entries[0].cubin().data) > 159_000_000
    analyse_and_compare(program, entries[:: len(entries) // 5])


@pytest.mark.parametrize("name", LIBRARIES)
def test_cubins_equal_those_that_cuobjdump_extracts(name, tmp_path, record_property):
    cuobjdump("-xelf", "all", library(name), cwd=tmp_path)
    theirs = Counter()
    for path in tmp_path.iterdir():
        theirs[hashlib.sha256(path.read_bytes()).digest()] += 1
        path.unlink()
    units = scan_file(Extent.of_file(library(name), name), Scratch()).units
    cubins = [image for unit in units for image in unit if image.kind is Kind.CUBIN]
    assert Counter(hashlib.sha256(image.read()).digest() for image in cubins) == theirs
    record_property("cubins equal to cuobjdump's", len(cubins))


@pytest.mark.parametrize("name", LIBRARIES)
def test_registers_equal_cuobjdumps_and_names_stay_distinct(name, record_property):
    entries = opened(name, None)[0].entries
    printed = re.findall(r"^ Function (\S+):\n\s+REG:(\d+)", cuobjdump("-res-usage", library(name)).stdout, re.M)
    kernels = {entry.name for entry in entries if entry.info.kind == "kernel"}
    ours = Counter((entry.name, entry.info.registers) for entry in entries if entry.name in kernels)
    assert ours == Counter((function, int(registers)) for function, registers in printed if function in kernels)
    # In linked code, cuobjdump also lists ptxas's own subroutines, which have no section to themselves.
    unlisted = Counter(function for function, _ in printed) - Counter(entry.name for entry in entries)
    assert all(function.startswith("__cuda_sm") for function in unlisted)
    assert len({(entry.display_name, entry.arch) for entry in entries}) == len(entries)
    record_property("kernels with cuobjdump's register count", ours.total())
