"""The device that a profile was taken on."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Gpu:
    """What a profile does not say is None."""

    name: str
    sm: int | None = None  # The compute capability: 90 for Hopper.
    sm_count: int | None = None
    clock_khz: int | None = None  # The highest; under load a device may run slower.
    memory_clock_khz: int | None = None
    memory_bus_bits: int | None = None
    l2_bytes: int | None = None
