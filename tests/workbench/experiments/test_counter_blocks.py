import pytest

from ikp_wb.workbench.experiments.worker.counters import BLOCKS, Configuration, Cupti, block_type
from ikp_wb.workbench.model.counters import METRIC_NAMES, counters_from
from tests.native.support import NEWEST, RELEASES, compile_against

_STRUCTS = {
    "cuptiProfilerInitialize": "Profiler_Initialize",
    "cuptiDeviceGetChipName": "Device_GetChipName",
    "cuptiRangeProfilerCounterDataImageInitialize": "RangeProfiler_CounterDataImage_Initialize",
}


def test_the_parameter_blocks_are_laid_out_as_cuptis_headers_say(tmp_path):
    lines = [f"#include <cupti_{name}.h>" for name in ("target", "profiler_target", "profiler_host", "range_profiler")]
    for function, fields in BLOCKS.items():
        own = function.replace("cuptiProfilerHost", "Profiler_Host_").replace("cuptiRangeProfiler", "RangeProfiler_")
        struct = f"CUpti_{_STRUCTS.get(function, own)}_Params"
        lines.append(f"CUptiResult (*takes_{function})({struct}*) = {function};")
        for name in fields:
            field = getattr(block_type(function), name)
            lines.append(f"static_assert(offsetof({struct}, {name}) == {field.offset});")
            lines.append(f"static_assert(sizeof({struct}::{name}) == {field.size});")
    (tmp_path / "blocks.cpp").write_text("\n".join(["#include <cstddef>", "#include <cuda.h>", *lines]))
    compile_against(NEWEST, "-fsyntax-only", tmp_path / "blocks.cpp")


@pytest.mark.parametrize("chip", ["GA100", "AD102", "GH100", "GB100", "GB202"])
def test_cupti_offers_every_figure_on_each_chip(chip):
    # Later releases need a driver even to list a chip's metrics.
    offered = Configuration(Cupti(str(RELEASES["13.0"].library)), chip.encode(), METRIC_NAMES).metrics
    counters = counters_from(dict.fromkeys(offered, 1.0), "CUPTI")
    assert None not in (counters.dram_read_bytes, counters.dram_written_bytes, counters.achieved_occupancy)
    assert None not in (counters.l1_hit_rate, counters.l2_hit_rate, counters.compute_share, counters.memory_share)
    assert len(counters.loads) == 10
    kinds = {"fp32", "fp64", "tensor bf16", "tensor fp16", "tensor tf32", "tensor int8"}
    assert kinds <= {point.arithmetic for point in counters.roofline}


@pytest.mark.parametrize(
    ("percent", "hits", "misses", "steadied"),
    [(84.7, 537_607, 70_705, 0.884), (26.2, 4170, 12_324, 0.262), (104.0, 990, 10, 1)],
    ids=["too few hits in their pass", "misses that were fetched along", "too many hits in their pass"],
)
def test_the_l2_hit_rate_is_kept_within_what_hits_and_misses_allow(percent, hits, misses, steadied):
    names = "lts__t_sector_hit_rate.pct", "lts__t_sectors_lookup_hit.sum", "lts__t_sectors_lookup_miss.sum"
    metrics = dict(zip(names, (percent, hits, misses), strict=True))
    assert counters_from(metrics, "CUPTI").l2_hit_rate == pytest.approx(steadied, abs=0.001)
    assert counters_from(metrics, "Nsight Compute").l2_hit_rate == percent / 100
