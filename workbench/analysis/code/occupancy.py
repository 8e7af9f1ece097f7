"""How many warps of a kernel fit on one multiprocessor, and at which register counts that changes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import NamedTuple

from ikp_wb.disasm.containers.triton import Metadata
from ikp_wb.disasm.elf.cubin import FunctionInfo
from ikp_wb.disasm.function import Function
from ikp_wb.workbench.model.measurements import LaunchShape

MAX_REGISTERS = 255
REGISTER_STEP = 8  # A warp's registers are allocated 256 at a time.

_WARP = 32
_REGISTER_FILE = 64 * 1024
_PARTITIONS = 4  # Each has its own quarter of the register file, and a warp lives in one.
_CARVE_OUTS_KIB = (0, 8, 16, 32, 64, 100, 132, 164, 196, 228)
_MOST_WARPS_IN_A_BLOCK = 32
_RESERVED_SHARED_BYTES = 1024  # By the driver, for each block, from sm_80 on.


class Multiprocessor(NamedTuple):
    warps: int
    blocks: int
    shared_kib: int  # With the largest carve-out.
    barriers: int | None = None  # They limit occupancy from sm_90 on.


MULTIPROCESSORS = {
    50: Multiprocessor(64, 32, 64),
    52: Multiprocessor(64, 32, 96),
    60: Multiprocessor(64, 32, 64),
    61: Multiprocessor(64, 32, 96),
    70: Multiprocessor(64, 32, 96),
    72: Multiprocessor(64, 32, 96),
    75: Multiprocessor(32, 16, 64),
    80: Multiprocessor(64, 32, 164),
    86: Multiprocessor(48, 16, 100),
    87: Multiprocessor(48, 16, 164),
    88: Multiprocessor(48, 16, 100),
    89: Multiprocessor(48, 24, 100),
    90: Multiprocessor(64, 32, 228, 64),
    100: Multiprocessor(64, 32, 228, 64),
    101: Multiprocessor(48, 24, 228, 24),
    103: Multiprocessor(64, 32, 228, 32),
    107: Multiprocessor(32, 16, 328, 16),
    110: Multiprocessor(48, 24, 228, 24),
    120: Multiprocessor(48, 24, 100, 24),
    121: Multiprocessor(48, 24, 100, 24),
}


@dataclass(frozen=True, slots=True)
class Footprint:
    """What one block takes."""

    threads: int
    registers: int  # For each thread.
    shared_bytes: int = 0  # Static and dynamic.
    barriers: int = 0

    @property
    def warps(self) -> int:
        return -(-self.threads // _WARP)


class Step(NamedTuple):
    registers: int  # The most that a thread can have at this occupancy.
    warps: int


@dataclass(frozen=True, slots=True)
class Occupancy:
    """Theoretical: what fits, and not what a run achieved."""

    warps: int
    max_warps: int
    limited_by: tuple[str, ...]  # Of "registers", "shared memory", "warps", "blocks" and "barriers".
    steps: tuple[Step, ...]  # By rising register count.
    registers: int
    # Where the block size is unknown these are None, and `warps` is the most that the registers allow.
    blocks: int | None
    threads: int | None
    threads_from: str | None  # "the recorded launch", ".reqntid", "Triton's num_warps" or "the launch bounds".
    dynamic_shared_bytes: int | None  # None where unknown, and then taken as 0.

    @property
    def share(self) -> float:
        return self.warps / self.max_warps

    @property
    def next_higher(self) -> Step | None:
        """The nearest register count that fits more warps."""
        return next((step for step in reversed(self.steps) if step.warps > self.warps), None)


def block_limits(sm: int, block: Footprint) -> dict[str, int]:
    """Return how many blocks each resource has room for. The least is the occupancy."""
    device = MULTIPROCESSORS[sm]
    limits = {
        "registers": blocks_by_registers(sm, block),
        "warps": device.warps // block.warps if block.warps <= _MOST_WARPS_IN_A_BLOCK else 0,
        "blocks": device.blocks,
    }
    shared = _round_up(block.shared_bytes + _RESERVED_SHARED_BYTES * (sm >= 80), 128 if sm >= 80 else 256)
    if shared:
        limits["shared memory"] = device.shared_kib * 1024 // shared
    if device.barriers and block.barriers:
        limits["barriers"] = device.barriers // block.barriers
    return limits


def blocks_by_registers(sm: int, block: Footprint) -> int:
    per_warp = _round_up(max(block.registers, 1), REGISTER_STEP) * _WARP
    if per_warp * _round_up(block.warps, _PARTITIONS) > _REGISTER_FILE:
        return 0
    partitions = 2 if sm == 60 else _PARTITIONS
    return _REGISTER_FILE // partitions // per_warp * partitions // block.warps


def register_steps(sm: int, block: Footprint) -> tuple[Step, ...]:
    """Return the highest register count for each occupancy at which the block can launch."""
    highest = {}
    for registers in (*range(REGISTER_STEP, MAX_REGISTERS, REGISTER_STEP), MAX_REGISTERS):
        highest[min(block_limits(sm, replace(block, registers=registers)).values()) * block.warps] = registers
    return tuple(Step(registers, warps) for warps, registers in highest.items() if warps)


def analyze_occupancy(code: Function, metadata: Metadata, shapes: Sequence[LaunchShape]) -> Occupancy | None:
    """Return None for a device function, and for an architecture whose limits we do not know."""
    info, sm = code.info, code.cubin.sm
    if info.kind != "kernel" or info.registers is None or sm not in MULTIPROCESSORS:
        return None
    threads, threads_from, dynamic = _launch(info, metadata, shapes)
    # One warp for each partition shows every step that the registers make.
    block = Footprint(_PARTITIONS * _WARP, info.registers)
    if threads:
        block = Footprint(threads, info.registers, info.shared_bytes + (dynamic or 0), info.barriers)
    limits = block_limits(sm, block)
    blocks = min(limits.values())
    return Occupancy(
        warps=blocks * block.warps,
        max_warps=MULTIPROCESSORS[sm].warps,
        limited_by=tuple(name for name, limit in limits.items() if limit == blocks and (threads or name != "blocks")),
        steps=register_steps(sm, block),
        registers=info.registers,
        blocks=blocks if threads else None,
        threads=threads or None,
        threads_from=threads_from if threads else None,
        dynamic_shared_bytes=dynamic,
    )


def _launch(info: FunctionInfo, metadata: Metadata, shapes: Sequence[LaunchShape]) -> tuple[int, str, int | None]:
    """Return the block's threads (0 if unknown), how they are known, and its dynamic shared memory."""
    if shapes:
        commonest = max(shapes, key=lambda shape: shape.launches)
        return prod(commonest.block), "the recorded launch", commonest.dynamic_shared_bytes
    shared, warps = metadata.get("shared"), metadata.get("num_warps")
    dynamic = shared if isinstance(shared, int) and shared >= 0 else None
    if info.required_threads:
        return prod(info.required_threads), ".reqntid", dynamic
    if isinstance(warps, int) and warps > 0:
        return warps * _WARP, "Triton's num_warps", dynamic
    return prod(info.max_threads or (0,)), "the launch bounds", dynamic


def _round_up(value: int, unit: int) -> int:
    return -(-value // unit) * unit


def l1_bytes(sm: int, occupancy: Occupancy | None, shared_bytes: int) -> int | None:
    """Estimate what is left of an SM's L1, once the blocks that fit have their shared memory out of it."""
    if sm < 70 or sm not in MULTIPROCESSORS:
        return None
    whole_kib = MULTIPROCESSORS[sm].shared_kib + (28 if sm >= 80 else 32)
    blocks = (occupancy and occupancy.blocks) or 1
    needed_kib = blocks * (shared_bytes + _RESERVED_SHARED_BYTES * (sm >= 80)) / 1024
    carved_kib = min((size for size in _CARVE_OUTS_KIB if size >= needed_kib), default=_CARVE_OUTS_KIB[-1])
    return (whole_kib - min(carved_kib, MULTIPROCESSORS[sm].shared_kib)) << 10
