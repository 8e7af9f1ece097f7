"""What limits a kernel: the busiest unit of the GPU, or none of them."""

from enum import StrEnum
from typing import Literal

from msgspec import Struct


class Unit(StrEnum):
    ISSUE = "issue"
    FP32 = "fp32"
    FP16 = "fp16"
    FP64 = "fp64"
    INTEGER = "integer"
    SPECIAL = "special"
    TENSOR = "tensor"
    SHARED = "shared"
    L1 = "l1"
    L2 = "l2"
    DRAM = "dram"
    ATOMICS = "atomics"
    BLOCK_LAUNCH = "block-launch"
    LATENCY = "latency"  # No unit is busy: the warps wait.


class Load(Struct, frozen=True):
    unit: Unit
    share_of_peak: float


class Limiter(Struct, frozen=True):
    unit: Unit
    share_of_peak: float  # Under LATENCY, that of the busiest unit.
    basis: Literal["counters", "derived"]  # Read from the hardware, or worked out from counts, time and rates.
    sentence: str  # "bound by DRAM at 93% of its peak: only moving fewer bytes will help"
    loads: tuple[Load, ...] = ()  # Every unit that could be judged, the busiest first.
