"""Counted work over measured time, and the device's peaks to hold it against."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from ikp_wb.workbench.analysis.code.work import Arithmetic
from ikp_wb.workbench.model.timeline.model import DRAM_READ, DRAM_WRITE, CounterTrack, TimedDevice, Timeline

DEFINITION = (
    "'In region' is counted work over the region's share of the launch, as if all resident blocks were in it "
    "together. 'Over launch' is the same work over the whole launch. "
    "Bytes are those that instructions request of global memory; caches serve some, so they are not DRAM bytes."
)

_ABOVE_PEAK = (
    ("bytes pass DRAM's peak", "caches serve them, so this is not DRAM's rate"),
    ("FLOPs pass the peak", "the peak is FP32's or dense FP16's, and narrower or sparse tensor types run faster"),
)
_TAKING_TURNS = "its blocks take turns, or its work ends outside it. The device did not reach this; see 'over launch'"

_NANOSECONDS = 1e9
# Per SM and clock, by compute capability: FP32 lanes, and dense FP16 tensor FLOPs. Tensor rates are left out where
# cards of one capability differ.
_FP32_LANES = {
    **dict.fromkeys((60, 70, 72, 75, 80), 64),
    **dict.fromkeys((50, 52, 53, 61, 62, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121), 128),
}
_TENSOR_FLOPS = {70: 1024, 80: 2048, 90: 4096, 100: 8192}


class Work(Struct, frozen=True):
    """What a region does in one launch, over the whole grid."""

    global_bytes: float | None
    flops: float | None  # Tensor FLOPs included.
    unit: Arithmetic | None = None  # The kind that most of the FLOPs are.


class Throughput(NamedTuple):
    bytes_per_second: float | None
    flops_per_second: float | None


class Rates(Struct, frozen=True):
    work: Work
    device: Throughput | None  # None unless the timed blocks stand for the whole launch.
    launch: Throughput | None  # The same work over the whole launch, which no turn-taking inflates.
    block: Throughput | None  # Of the mean block; None where the grid is unknown.

    def of_peak(self, peak: "Peak | None") -> tuple[float | None, float | None]:
        """Return the device's bytes over DRAM's peak, and its FLOPs over the peak of the unit that does them."""
        return self._shares(self.device, peak)

    def above_peak(self, peak: "Peak | None") -> Iterator[str]:
        """Yield, for each rate that passes its peak, why it can; the device never did what such a figure says."""
        sustained = self._shares(self.launch, peak)
        for (rate, reason), inside, overall in zip(_ABOVE_PEAK, self.of_peak(peak), sustained, strict=True):
            if (overall or 0) > 1:
                yield f"{rate} even over the whole launch: {reason}"
            elif (inside or 0) > 1:
                yield f"{rate}: {_TAKING_TURNS}"

    def _shares(self, speed: Throughput | None, peak: "Peak | None") -> tuple[float | None, float | None]:
        if peak is None or speed is None:
            return None, None
        return (
            _ratio(speed.bytes_per_second, peak.dram_bytes_per_second),
            _ratio(speed.flops_per_second, peak.flops_for(self.work)),
        )


class Peak(Struct, frozen=True):
    """From the clocks that the driver reports."""

    dram_bytes_per_second: float | None
    fp32_flops_per_second: float | None
    fp16_tensor_flops_per_second: float | None

    def flops_for(self, work: Work) -> float | None:
        """Return the peak of the unit that does most of this work; those of FP64 and plain FP16 are not known."""
        peaks = {Arithmetic.FP32: self.fp32_flops_per_second, Arithmetic.TENSOR: self.fp16_tensor_flops_per_second}
        return peaks.get(work.unit or Arithmetic.FP32)


class DramTraffic(Struct, frozen=True):
    """What the whole device moved while the launch ran, by PM sampling."""

    read_bytes: float
    written_bytes: float
    bytes_per_second: float


def rates_of(work: Work, timeline: Timeline, block_ns: float, launch_ns: float | None, length_ns: int) -> Rates:
    blocks = timeline.grid_blocks
    return Rates(
        work,
        device=_throughput(work, launch_ns),
        launch=_throughput(work, None if launch_ns is None else length_ns),
        block=_throughput(work, blocks and block_ns * blocks),
    )


def _throughput(work: Work, nanoseconds: float | None) -> Throughput | None:
    if not nanoseconds:
        return None
    scale = _NANOSECONDS / nanoseconds
    return Throughput(*(None if amount is None else amount * scale for amount in (work.global_bytes, work.flops)))


def _ratio(part: float | None, whole: float | None) -> float | None:
    return part / whole if part is not None and whole else None


def peak_of(device: TimedDevice | None) -> Peak | None:
    if device is None:
        return None
    cycles = device.multiprocessors * device.clock_khz * 1e3
    # Memory transfers on both edges of its clock, and an FMA is two FLOPs.
    return Peak(
        2 * device.memory_clock_khz * 1e3 * device.memory_bus_bits / 8 or None,
        2 * _FP32_LANES.get(device.sm, 0) * cycles or None,
        _TENSOR_FLOPS.get(device.sm, 0) * cycles or None,
    )


def dram_traffic(timeline: Timeline, length_ns: int) -> DramTraffic | None:
    tracks = {track.name: track for track in timeline.counters}
    if not length_ns or not {DRAM_READ, DRAM_WRITE} <= tracks.keys():
        return None
    read, written = (counted_between(tracks[name], 0, length_ns) for name in (DRAM_READ, DRAM_WRITE))
    return DramTraffic(read, written, (read + written) * _NANOSECONDS / length_ns)


def counted_between(track: CounterTrack, start: float, end: float) -> float:
    """Return the counter's total between two moments; a sample that straddles one counts in proportion."""
    first = bisect_right(track.samples, start, key=lambda sample: sample.end)
    last = bisect_left(track.samples, end, key=lambda sample: sample.start)
    return sum(
        sample.value * (min(sample.end, end) - max(sample.start, start)) / (sample.end - sample.start)
        for sample in track.samples[first:last]
    )
