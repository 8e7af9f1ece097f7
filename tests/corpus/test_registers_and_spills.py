"""The register decoder and the inference of spills, on NVIDIA's libraries."""

import random
from collections import defaultdict
from functools import cache

import pytest

from benchmarks.libraries import library
from ikp_wb.disasm.function import Function, load_functions
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.program import Options, open_program
from tests.life_ranges import disagreements

ARCHS = ["sm_75", "sm_80", "sm_90", "sm_100", "sm_120"]
LIBRARIES = ["curand", "cublas", "cublasLt", "nccl"]
LONGEST = 12_000


@cache
def entries_of(name):
    return [entry for entry in open_program(library(name), Options()).entries if entry.instruction_count <= LONGEST]


def sample(name, arch, cubins, wanted=lambda entry: True):
    """Yield up to four functions, with their entries, from each of a seeded choice of cubins."""
    by_cubin = defaultdict(list)
    for entry in entries_of(name):
        if entry.arch.rstrip("af") == arch and wanted(entry):
            by_cubin[entry.origin].append(entry)
    chooser = random.Random(f"{name} {arch}")
    for origin in chooser.sample(sorted(by_cubin), min(cubins, len(by_cubin))):
        entries = chooser.sample(by_cubin[origin], min(4, len(by_cubin[origin])))
        yield entries, load_functions(entries[0].cubin(), [entry.name for entry in entries])


@pytest.mark.parametrize("arch", ARCHS)
@pytest.mark.parametrize("name", LIBRARIES)
def test_reads_and_writes_equal_nvdisasms(name, arch, record_property):
    results = [disagreements(functions) for _, functions in sample(name, arch, 5)]
    assert results
    assert [each for _, different in results for each in different] == []
    record_property("instructions with nvdisasm's reads and writes", sum(compared for compared, _ in results))


@pytest.mark.parametrize("name", LIBRARIES)
def test_reloads_have_stores_and_inference_invents_no_spill(name, record_property, monkeypatch):
    marked = found = 0
    for entries, functions in sample(name, "sm_90", 12, lambda entry: entry.info.stack_bytes):
        for entry, code in zip(entries, functions, strict=True):
            values = FunctionAnalysis(entry, code).spills.values
            assert all(reload.stores for value in values for reload in value.reloads), entry.name
            unmarked = Function(code.cubin, code.info._replace(spill_offsets=()), code.instructions, code.tool)
            with monkeypatch.context() as patch:
                patch.setattr(type(code.cubin), "marks_spills", False)
                inferred = {site.offset for site in FunctionAnalysis(entry, unmarked).spills.sites}
            assert inferred <= set(code.info.spill_offsets), entry.name
            marked, found = marked + len(code.info.spill_offsets), found + len(inferred)
    assert found >= 0.9 * marked > 0
    record_property("spill marks hidden", marked)
    record_property("spill marks inferred", found)
