"""How fast each unit of a GPU works. docs/internals/savings.md says where the figures come from."""

from typing import NamedTuple

from ikp_wb.workbench.model.gpu import Gpu
from ikp_wb.workbench.model.limiter import Unit


class Rates(NamedTuple):
    """For one SM, in a cycle."""

    fp32: int  # Results. A multiply and add is one.
    fp64: int
    tensor: int  # Operations on 16-bit floats, without sparsity. A multiply and add is two.
    integer: int = 64
    special: int = 16
    issues: int = 4
    warp_mma: float = 1  # The part of `tensor` that mma.sync reaches, where a later instruction has it all.


RATES = {
    50: Rates(128, 4, 0, 128, 32),
    52: Rates(128, 4, 0, 128, 32),
    60: Rates(64, 32, 0, issues=2),
    61: Rates(128, 4, 0, 128, 32),
    70: Rates(64, 32, 1024),
    72: Rates(64, 2, 1024),
    75: Rates(64, 2, 1024),
    80: Rates(64, 32, 2048),
    86: Rates(128, 2, 1024),
    87: Rates(128, 2, 2048),
    88: Rates(128, 2, 1024),
    89: Rates(128, 2, 1024),
    90: Rates(128, 64, 4096, warp_mma=2 / 3),
    100: Rates(128, 64, 8192),
    101: Rates(128, 2, 8192),
    103: Rates(128, 2, 8192),
    110: Rates(128, 2, 8192),
    120: Rates(128, 2, 1024),
    121: Rates(128, 2, 1024),
}

SECTOR_BYTES = 32
LINE_BYTES = 128
L1_SECTORS = 4  # In one pass through L1, which takes a cycle.
L2_SECTORS = 1  # In a cycle, for each SM of the device.
STORE = 1.5  # A stored sector costs L2 as much as this many loaded ones,
SCATTERED_STORE = 4  # and this many if it is alone in its line.
ATOMIC_CYCLES = 3.5  # Between two float atomics on one address of global memory.
INTEGER_ATOMIC = 0.5  # Of that.
LOAD_CYCLES = 700  # Until a load from DRAM is back, with no queue before it.
CACHED_LOAD_CYCLES = 280  # Likewise from L2.
SHORT_WAIT_CYCLES = 28  # For shared memory, a special function or a conversion.
BLOCK_CYCLES = 1.2  # Between the starts of two blocks, on the whole device.
LAUNCH_NS = 1500  # What an empty kernel takes.

# Each SM has its own, so their work is spread no more evenly than the blocks are.
IN_EACH_SM = frozenset(Unit) - {Unit.L2, Unit.DRAM, Unit.ATOMICS, Unit.BLOCK_LAUNCH, Unit.LATENCY}
# The part of its peak that the best code keeps up. Other units reach all of theirs.
ATTAINABLE = {Unit.DRAM: 0.92, Unit.L2: 0.9, Unit.TENSOR: 0.85}


def dram_bytes_per_ns(gpu: Gpu) -> float | None:
    """Return the peak. DRAM moves data on both edges of its clock."""
    if not (gpu.memory_clock_khz and gpu.memory_bus_bits):
        return None
    return 2 * gpu.memory_bus_bits / 8 * gpu.memory_clock_khz / 1e6
