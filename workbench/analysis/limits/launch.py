"""One launch as two times, and what a fix does to them. docs/internals/savings.md has an example.

A launch lasts a little longer than the greater of two times: that of its busiest unit, and that which its warps would
take if no unit were ever busy. Counts give the first. The second is whatever makes up the measured time, and the
samples say which instructions it belongs to.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from math import ceil, prod

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.limits import rates, sentence
from ikp_wb.workbench.analysis.limits.demand import Counted, Demand, totals_of
from ikp_wb.workbench.analysis.limits.fix import Fix, Parts
from ikp_wb.workbench.analysis.limits.rates import ATTAINABLE, IN_EACH_SM
from ikp_wb.workbench.analysis.limits.unloaded import lone_warp_cycles, unloaded_wait_cycles
from ikp_wb.workbench.analysis.measured.blame import Blame
from ikp_wb.workbench.analysis.measured.grid_fill import GridFill
from ikp_wb.workbench.model.finding import Saving
from ikp_wb.workbench.model.limiter import Limiter, Load, Unit
from ikp_wb.workbench.model.metrics import EXECUTED

_BOUND = 0.7  # Of what a unit can attain. With every unit below it, the limit is latency.
_UNEVEN = 1.25  # The busiest SM's blocks, over the mean.
_SHARPNESS = 3  # Of the maximum: two equal times make 1.26 times either.
_ENOUGH_SAMPLES = 50
_SHORTEST_NS = 2 * rates.LAUNCH_NS
_PIPES = (Unit.FP32, Unit.FP16, Unit.FP64, Unit.INTEGER, Unit.SPECIAL, Unit.TENSOR)
_MEMORY = frozenset({Unit.SHARED, Unit.L1, Unit.L2, Unit.DRAM, Unit.ATOMICS})
_QUEUES = frozenset({"math_pipe_throttle", "mio_throttle", "lg_throttle", "tex_throttle", "dispatch_stall"})
_FOR_MEMORY = frozenset({"long_scoreboard", "lg_throttle", "drain", "membar"})
_FOR_THE_PORT = frozenset({"short_scoreboard", "mio_throttle"})  # L1's queue holds up all that shares its port.
_IDLE = 0.05
_OPTIMISM = 1.2  # The strength of a fix at the top of its range.
_NOISE = 0.03  # Of the launch. The model is never better than this.


class Limits:
    """Times here are shares of the launch's own, without the time that it takes to start."""

    def __init__(
        self,
        counted: Counted,
        blame: Blame | None,
        fill: GridFill,
        demands: Sequence[Demand],
        time_ns: float,
        cycles: float,
    ) -> None:
        self.counted = counted
        self.fill = fill
        self.time_ns = time_ns  # With the start.
        self._cycles = cycles  # Without.
        self._totals = totals_of(demands)
        self._by_offset: defaultdict[Offset | None, list[Demand]] = defaultdict(list)
        for demand in demands:
            self._by_offset[demand.offset].append(demand)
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
        own = sum(each.cycles for offset in offsets for each in self._by_offset.get(offset, ()) if each.unit is unit)
        return own * (unevenness(self.fill) if unit in IN_EACH_SM else 1) / ATTAINABLE.get(unit, 1)

    @cached_property
    def limiter(self) -> Limiter | None:
        """None where no unit is seen to be busy, but DRAM could not be judged."""
        usage, counters = self.usage, self.counted.measured.counters
        shares = _with_l1_and_shared_joined(self._totals)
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
        elif not self._knows_dram:
            return None
        else:
            load = Load(Unit.LATENCY, loads[0].share_of_peak)
            stall = max(self._stalls, key=self._stalls.__getitem__, default=None)
            words = sentence.bound_by_latency(loads[0], stall, uneven, is_partial=self._is_partial)
        return Limiter(
            load.unit, load.share_of_peak, "counters" if counters and counters.loads else "derived", words, loads
        )

    def predict(self, fix: Fix) -> Saving:
        """The range runs from a fix that does only part of its job, to one that leaves nothing but the next limit."""
        likely = self.saved_by([fix])
        low = (
            0
            if self._is_partial or not self._knows_dram
            else self.saved_by([fix], strength=0.35 if fix.is_rough else 0.65)
        )
        busy = max(self._usage_after([fix], _OPTIMISM).values())
        high = self._less_the_start(1 - max(busy, self._waiting_after([fix], _OPTIMISM) / _OPTIMISM))
        low, high = max(0, min(low, likely - _NOISE)), min(0.99, max(high, likely + _NOISE))
        return Saving(round(min(likely, high), 3), round(low, 3), round(high, 3))

    def saved_by(self, fixes: Sequence[Fix], strength: float = 1) -> float:
        busy = max(self._usage_after(fixes, strength).values())
        after = _soft_maximum(busy, self._waiting_after(fixes, strength))
        before = _soft_maximum(max(self.usage.values()), self._waiting)
        return self._less_the_start(1 - max(after / before, busy))

    def _less_the_start(self, saved: float) -> float:
        return max(0, saved) * max(0, 1 - rates.LAUNCH_NS / self.time_ns)

    def _demands_removed(self, fixes: Sequence[Fix], strength: float) -> Iterator[Demand]:
        for offset in {offset for fix in fixes for offset in (*fix.issues, *fix.traffic, *fix.waste)}:
            for demand in self._by_offset.get(offset, ()):
                left = prod(1 - min(1, strength * _part_removed(demand, offset, fix)) for fix in fixes)
                yield demand._replace(cycles=demand.cycles * (1 - left))

    def _usage_after(self, fixes: Sequence[Fix], strength: float) -> dict[Unit, float]:
        removed = totals_of(self._demands_removed(fixes, strength))
        busy = {unit: share - removed.get(unit, 0) for unit, share in self._totals.items()}
        busy[Unit.BLOCK_LAUNCH] *= prod(fix.blocks for fix in fixes) ** min(1, strength)
        uneven = unevenness(self.fill)
        if any(fix.evens_out for fix in fixes):
            uneven **= max(0, 1 - strength)
        return {
            unit: min(1, share * (uneven if unit in IN_EACH_SM else 1) / ATTAINABLE.get(unit, 1))
            for unit, share in _with_l1_and_shared_joined(busy).items()
        }

    def _waiting_after(self, fixes: Sequence[Fix], strength: float) -> float:
        removed = 0.0
        for at in {offset for fix in fixes for offset in (*fix.issues, *fix.waits)} & self._waits.keys():
            left = prod(1 - min(1, strength * fix.part_of_waits(at)) for fix in fixes)
            removed += self._waits[at] * (1 - left)
        by_samples = self._waiting * (1 - removed / (sum(self._waits.values()) or 1))
        overlap: float = prod(fix.overlap for fix in fixes) ** strength
        return min(by_samples, self._waiting - self._queueing_removed(fixes, strength)) / overlap

    def _queueing_removed(self, fixes: Sequence[Fix], strength: float) -> float:
        """Waits for memory beyond its latency are a queue, which shrinks with the traffic, whoever's they are."""
        units = (Unit.L1, Unit.ATOMICS)
        removed = sum(each.cycles for each in self._demands_removed(fixes, strength) if each.unit in units)
        if not (removed and self._blame):
            return 0
        port_is_free = max(self.usage.get(unit, 0) for unit in (Unit.SHARED, Unit.SPECIAL)) < _IDLE
        reasons = _FOR_MEMORY | _FOR_THE_PORT if port_is_free else _FOR_MEMORY
        for_memory = self._waiting * sum(self._stalls[reason] for reason in reasons) / self._blame.total
        queueing = max(0, for_memory - self._unloaded_wait)
        if any(fix.ends_queue for fix in fixes):
            return queueing * min(1, strength)
        return queueing * removed / sum(self._totals.get(unit, 0) for unit in units)

    @cached_property
    def _unloaded_wait(self) -> float:
        return unloaded_wait_cycles(self.counted, self.fill) / self._cycles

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
        """The samples that are not queues for a busy unit, by the instruction to blame."""
        if self._blame is None:
            return lone_warp_cycles(self.counted)
        queues = {"not_selected", *(_QUEUES if max(self.usage.values()) >= _BOUND else ())}
        return {
            offset: sum(samples for reason, samples in reasons.items() if reason not in queues)
            for offset, reasons in self._blame.stalls.items()
        }

    @property
    def _knows_dram(self) -> bool:
        measured = self.counted.measured
        is_derived = measured.has(EXECUTED) and measured.gpu is not None and rates.dram_bytes_per_ns(measured.gpu)
        return Unit.DRAM in self._totals or bool(is_derived)

    @cached_property
    def _is_partial(self) -> bool:
        return not self.counted.measured.counters and self.counted.has_unsized_work()

    @cached_property
    def _stalls(self) -> Counter[str]:
        stalls = Counter[str]()
        for reasons in self._blame.stalls.values() if self._blame else ():
            stalls.update(reasons)
        return stalls


def _part_removed(demand: Demand, offset: Offset, fix: Fix) -> float:
    gone = (fix.traffic if demand.unit in _MEMORY else fix.issues).get(offset, 0)
    return max(gone, fix.waste.get(offset, 0)) if demand.is_waste else gone


def unevenness(fill: GridFill) -> float:
    """Return the busiest SM's blocks, over the mean."""
    mean = fill.blocks / fill.sm_count
    return ceil(mean) / mean


def _with_l1_and_shared_joined(shares: Mapping[Unit, float]) -> dict[Unit, float]:
    """L1 and shared memory are one array with one port. Its whole load goes under the name of the greater part."""
    both = [unit for unit in (Unit.L1, Unit.SHARED) if unit in shares]
    joined = {max(both, key=shares.__getitem__): min(1, sum(shares[unit] for unit in both))} if both else {}
    return {**shares, **joined}


def _soft_maximum(first: float, second: float) -> float:
    return float((first**_SHARPNESS + second**_SHARPNESS) ** (1 / _SHARPNESS))
