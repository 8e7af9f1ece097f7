"""What limits a launch, and what a fix would save. docs/internals/savings.md explains the model on an example.

A launch lasts a little longer than the greater of two times: that of its busiest unit, and that which its warps would
take if no unit were ever busy. Counts give the first. The second is whatever makes up the measured time, and the
samples say which instructions it belongs to.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from math import ceil, prod

from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.code.addresses import Addresses
from ikp_wb.workbench.analysis.limits import rates, sentence
from ikp_wb.workbench.analysis.limits.demand import Counted, Demand, demands_of, has_unsized_work
from ikp_wb.workbench.analysis.limits.fix import Fix, Parts
from ikp_wb.workbench.analysis.limits.rates import ATTAINABLE, IN_EACH_SM
from ikp_wb.workbench.analysis.measured.blame import Blame
from ikp_wb.workbench.analysis.measured.grid_fill import GridFill
from ikp_wb.workbench.analysis.measured.kernel_time import TimeSource, kernel_time
from ikp_wb.workbench.model.finding import Saving
from ikp_wb.workbench.model.limiter import Limiter, Load, Unit
from ikp_wb.workbench.model.measurements import Measurements
from ikp_wb.workbench.model.metrics import EXECUTED, SAMPLES

_BOUND = 0.7  # Of what a unit can attain. With every unit below it, the limit is latency.
_UNEVEN = 1.25  # The busiest SM's blocks, over the mean.
_CACHED = 1.1  # Of DRAM's peak. Traffic that seems to pass it is served by the caches.
_SHARPNESS = 3  # Of the maximum: two equal times make 1.26 times either.
_ENOUGH_SAMPLES = 50
_SHORTEST_NS = 2 * rates.LAUNCH_NS
_PIPES = (Unit.FP32, Unit.FP16, Unit.FP64, Unit.INTEGER, Unit.SPECIAL, Unit.TENSOR)
_MEMORY = frozenset({Unit.SHARED, Unit.L1, Unit.L2, Unit.DRAM, Unit.ATOMICS})
_QUEUES = frozenset({"math_pipe_throttle", "mio_throttle", "lg_throttle", "tex_throttle", "dispatch_stall"})


class Limits:
    """Times here are shares of the launch's own, without the time that it takes to start."""

    def __init__(
        self, counted: Counted, blame: Blame | None, fill: GridFill, demands: Sequence[Demand], time_ns: float
    ) -> None:
        self.counted = counted
        self.fill = fill
        self.demands = demands
        self.time_ns = time_ns  # With the start.
        self._blame = blame if blame and blame.total >= _ENOUGH_SAMPLES else None

    @property
    def is_too_short(self) -> bool:
        return self.time_ns < _SHORTEST_NS

    @cached_property
    def usage(self) -> Mapping[Unit, float]:
        """How busy each unit is, against what it can attain. For a unit in each SM, in the busiest SM."""
        return self._usage_after((), 1)

    def usage_by(self, unit: Unit, offsets: frozenset[Offset]) -> float:
        """Return the part of `usage` that those instructions account for."""
        own = sum(each.cycles for each in self.demands if each.unit is unit and each.offset in offsets)
        return own * (unevenness(self.fill) if unit in IN_EACH_SM else 1) / ATTAINABLE.get(unit, 1)

    @cached_property
    def limiter(self) -> Limiter:
        usage, counters = self.usage, self.counted.measured.counters
        shares = _with_l1_and_shared_joined(_totals(self.demands))
        shares |= {load.unit: load.share_of_peak for load in (counters.loads if counters else ())}
        loads = tuple(sorted((Load(*each) for each in shares.items()), key=lambda load: -load.share_of_peak))
        unit = max(usage, key=usage.__getitem__)
        if unit is Unit.ISSUE:
            # A pipe that takes nearly every issue says more.
            unit = next((pipe for pipe in _PIPES if usage.get(pipe, 0) >= 0.9 * usage[unit]), unit)
        load = Load(unit, shares[unit])
        uneven = self.fill if unevenness(self.fill) >= _UNEVEN else None
        if usage[unit] >= _BOUND:
            words = sentence.bound_by(load, usage[unit], uneven if unit in IN_EACH_SM else None)
        elif self.is_too_short:
            load, words = Load(Unit.LATENCY, loads[0].share_of_peak), sentence.too_short(self.time_ns)
        else:
            load = Load(Unit.LATENCY, loads[0].share_of_peak)
            words = sentence.bound_by_latency(loads[0], self._main_stall, uneven, is_partial=self._is_partial)
        return Limiter(
            load.unit, load.share_of_peak, "counters" if counters and counters.loads else "derived", words, loads
        )

    def predict(self, fix: Fix) -> Saving:
        """The range runs from a fix that does only part of its job, to one that leaves nothing but the next limit."""
        likely = self.saved_by([fix])
        low = 0 if self._is_partial else self.saved_by([fix], strength=0.35 if fix.is_rough else 0.65)
        floor = max(self._usage_after([fix], 1.15).values()), self._waiting_after([fix], 1.15)
        high = self._less_the_start(1 - max(floor))
        return Saving(round(likely, 3), round(min(low, likely), 3), round(max(high, likely), 3))

    def saved_by(self, fixes: Sequence[Fix], strength: float = 1) -> float:
        busy = max(self._usage_after(fixes, strength).values())
        after = _soft_maximum(busy, self._waiting_after(fixes, strength))
        before = _soft_maximum(max(self.usage.values()), self._waiting)
        return self._less_the_start(1 - max(after / before, busy))

    def _less_the_start(self, saved: float) -> float:
        return max(0, saved) * max(0, 1 - rates.LAUNCH_NS / self.time_ns)

    def _usage_after(self, fixes: Sequence[Fix], strength: float) -> dict[Unit, float]:
        busy: defaultdict[Unit, float] = defaultdict(float)
        for demand in self.demands:
            left = prod(1 - min(1, strength * _part_removed(demand, fix)) for fix in fixes)
            busy[demand.unit] += demand.cycles * left
        busy[Unit.BLOCK_LAUNCH] *= prod(fix.blocks for fix in fixes) ** min(1, strength)
        uneven = unevenness(self.fill)
        if any(fix.evens_out for fix in fixes):
            uneven **= max(0, 1 - strength)
        return {
            unit: min(1, share * (uneven if unit in IN_EACH_SM else 1) / ATTAINABLE.get(unit, 1))
            for unit, share in _with_l1_and_shared_joined(busy).items()
        }

    def _waiting_after(self, fixes: Sequence[Fix], strength: float) -> float:
        total = sum(self._waits.values()) or 1
        left = sum(
            samples * prod(1 - min(1, strength * max(fix.issues.get(at, 0), fix.waits.get(at, 0))) for fix in fixes)
            for at, samples in self._waits.items()
        )
        overlap: float = prod(fix.overlap for fix in fixes) ** strength
        return self._waiting * (left / total if self._waits else 1) / overlap

    @cached_property
    def _waiting(self) -> float:
        """The time that the warps would take if no unit were ever busy."""
        busiest = max(self.usage.values())
        rest: float = (1 - busiest**_SHARPNESS) ** (1 / _SHARPNESS)
        if self._blame and busiest >= _BOUND:
            return min(rest, sum(self._waits.values()) / self._blame.total)
        return rest

    @cached_property
    def _waits(self) -> Parts:
        """The samples that are not queues for a busy unit, by the instruction to blame. Without samples, issues."""
        if self._blame is None:
            return self.counted.measured.values.get(EXECUTED, {})
        queues = {"not_selected", *(_QUEUES if max(self.usage.values()) >= _BOUND else ())}
        return {
            offset: sum(samples for reason, samples in reasons.items() if reason not in queues)
            for offset, reasons in self._blame.stalls.items()
        }

    @cached_property
    def _is_partial(self) -> bool:
        return not self.counted.measured.counters and has_unsized_work(self.counted)

    @property
    def _main_stall(self) -> str | None:
        reasons = sum(map(Counter, self._blame.stalls.values() if self._blame else ()), Counter[str]())
        return max(reasons, key=reasons.__getitem__, default=None)


def _part_removed(demand: Demand, fix: Fix) -> float:
    if demand.offset is None:
        return 0
    gone = (fix.traffic if demand.unit in _MEMORY else fix.issues).get(demand.offset, 0)
    return max(gone, fix.waste.get(demand.offset, 0)) if demand.is_waste else gone


def unevenness(fill: GridFill) -> float:
    """Return the busiest SM's blocks, over the mean."""
    mean = fill.blocks / fill.sm_count
    return ceil(mean) / mean


def find_limits(code: Function, measured: Measurements, blame: Blame | None, addresses: Addresses) -> Limits | None:
    """Return None without a launch's time, its device, and either exact counts or hardware counters."""
    time, gpu, counts = kernel_time(code.info, measured), measured.gpu, measured.counts
    if not (time and gpu and gpu.clock_khz and gpu.sm in rates.RATES):
        return None
    launch_ns, fill, counters = time.main.launch_ns, time.main.fill, measured.counters
    launches = _counted_launches(measured, time.main.shape.grid_threads) if counts and counts.exact else None
    if not (launch_ns and fill and (launches or (counters and counters.loads))):
        return None
    counted = Counted(code, measured, addresses, time.main.shape, launches or 1)
    demands = demands_of(counted, gpu, fill.sm_count, rates.RATES[gpu.sm]) if launches else []
    demands.append(Demand(Unit.BLOCK_LAUNCH, None, fill.blocks * rates.BLOCK_CYCLES))
    cycles_per_ns = (counters and counters.sm_clock_hz and counters.sm_clock_hz / 1e9) or gpu.clock_khz / 1e6
    if time.source is TimeSource.SAMPLES:
        # Samples give the SMs' mean time. The busiest of them cannot have taken less than its issues.
        launch_ns = max(launch_ns, _totals(demands).get(Unit.ISSUE, 0) * unevenness(fill) / cycles_per_ns)
        running_ns, launch_ns = launch_ns, launch_ns + rates.LAUNCH_NS
    else:
        running_ns = max(launch_ns - rates.LAUNCH_NS, launch_ns / 2)
    shares = [each._replace(cycles=each.cycles / (running_ns * cycles_per_ns)) for each in demands if each.cycles]
    fitted = _fitted(shares, {load.unit: load.share_of_peak for load in (counters.loads if counters else ())})
    return Limits(counted, blame if measured.has(SAMPLES) else None, fill, fitted, launch_ns)


def _counted_launches(measured: Measurements, grid_threads: int) -> float | None:
    """Return how many launches of the main shape the counts stand for."""
    counts = measured.counts
    if not (counts and measured.total(EXECUTED)):
        return None
    return sum(shape.grid_threads * shape.launches for shape in counts.shapes) / grid_threads or counts.launches


def _fitted(demands: Sequence[Demand], measured: Mapping[Unit, float]) -> list[Demand]:
    """Scale each unit's work to its hardware counter, or else to no more than its peak."""
    totals = _totals(demands)
    if Unit.DRAM not in measured and totals.get(Unit.DRAM, 0) > _CACHED:
        del totals[Unit.DRAM]
    # L1's counter covers shared memory too.
    measured = (
        {**measured, Unit.L1: max(0, measured[Unit.L1] - measured.get(Unit.SHARED, 0))}
        if Unit.L1 in measured
        else measured
    )
    wanted = {unit: min(1, share) for unit, share in totals.items()} | dict(measured)
    fitted = [
        each._replace(cycles=each.cycles * min(1, wanted[each.unit] / totals[each.unit]))
        for each in demands
        if each.unit in wanted
    ]
    for unit, share in measured.items():
        if (surplus := share - totals.get(unit, 0)) > 0:
            fitted += _apportioned(surplus, unit, demands)
    return fitted


def _apportioned(surplus: float, unit: Unit, demands: Sequence[Demand]) -> list[Demand]:
    """Memory traffic that the addresses do not explain comes from misses: charge it to each access's L1 passes."""
    source = Unit.L1 if unit in (Unit.L2, Unit.DRAM) else unit
    payers = [each for each in demands if each.unit is source]
    total = sum(each.cycles for each in payers)
    shared_out = [each._replace(unit=unit, cycles=surplus * each.cycles / total) for each in payers]
    return shared_out or [Demand(unit, None, surplus)]


def _totals(demands: Sequence[Demand]) -> dict[Unit, float]:
    totals: dict[Unit, float] = {}
    for demand in demands:
        totals[demand.unit] = totals.get(demand.unit, 0) + demand.cycles
    return totals


def _with_l1_and_shared_joined(shares: Mapping[Unit, float]) -> dict[Unit, float]:
    """L1 and shared memory are one array with one port. Its whole load goes under the name of the greater part."""
    both = [unit for unit in (Unit.L1, Unit.SHARED) if unit in shares]
    joined = {max(both, key=shares.__getitem__): min(1, sum(shares[unit] for unit in both))} if both else {}
    return {**shares, **joined}


def _soft_maximum(first: float, second: float) -> float:
    return float((first**_SHARPNESS + second**_SHARPNESS) ** (1 / _SHARPNESS))
