"""What the source of samples/memory/patterns.cu implies of each kernel's trace, and what the hardware measured."""

import pytest

from ikp_wb.workbench.analysis.measured.memory_wording import describe_pattern
from ikp_wb.workbench.model import metrics

KIB, MIB = 1 << 10, 1 << 20
SIDE = 384
# By kernel and parameter: the pattern of its loads, its bytes, and the blocks that share each of its lines.
IMPLIED = {
    "copy": {1: ("lanes are adjacent", 64 * MIB, 1)},
    "column": {1: ("lanes are 4,096 B apart", 4 * MIB, 32)},
    "naive_matmul": {
        1: ("lanes share one address in runs of 16, and the runs are 1,536 B apart", 4 * SIDE**2, SIDE // 16),
        2: ("lanes are adjacent in runs of 16, and the runs are at the same addresses", 4 * SIDE**2, SIDE // 8),
    },
    "tiled_matmul": {1: ("lanes are adjacent in runs of 16, and the runs are 1,536 B apart", 4 * SIDE**2, SIDE // 16)},
    "stencil": {1: ("lanes are adjacent", 16 * MIB, 3.25)},
    "weigh": {2: ("lanes are adjacent", 4 * KIB, 512)},
    "gather": {1: ("random within 64 MiB", 55.3 * MIB, 8)},
    "small_gather": {1: ("random within 4 MiB", 4 * MIB, 128)},
    "transpose": {1: ("lanes are adjacent", 16 * MIB, 1)},
    "histogram": {},
}


def check_against_source(analysis):
    memory = analysis.memory
    buffers = {memory.name_of(buffer): buffer for buffer in memory.buffers}
    for parameter, (pattern, size, blocks) in IMPLIED[analysis.entry.name].items():
        use = memory.of_buffer(buffers[f"parameter {parameter}"])
        assert {describe_pattern(stream) for stream in use.streams} == {pattern}
        assert use.footprint.sectors * 32 == pytest.approx(size, rel=0.01 + use.footprint.error)
        assert use.footprint.blocks_per_line == pytest.approx(blocks, rel=0.02)


def check_against_counts(memory, measured, but=None):
    """CUPTI counted another launch, by other means. `but` is an instruction whose wavefronts are known to differ."""
    sectors, wavefronts = (measured.values[each] for each in (metrics.GLOBAL_SECTORS, metrics.SHARED_WAVEFRONTS))
    assert memory.transfers("global")[0] == {at: count for at, count in sectors.items() if count}
    traced = {at: count for at, count in memory.transfers("shared")[0].items() if at != but}
    assert traced == {at: count for at, count in wavefronts.items() if count and at != but}


def scattered_copy(analysis):
    """The `cp.async` of access_kinds.cu with a scattered source, whose wavefronts its destination alone cannot tell."""
    return next(each.offset for each in analysis.code.instructions if "BYPASS" in each.modifiers)


def check_l2_hit_rate(analysis):
    predicted = analysis.memory.locality.caches.l2_hit_rate
    assert predicted == pytest.approx(analysis.measured.counters.l2_hit_rate, abs=0.1)
