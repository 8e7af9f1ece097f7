"""Moves each stall sample from the instruction that waited to the one that it waited for."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec import Struct

from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.disasm.sass.opcodes import MBARRIER_OPCODES, Space, describe
from ikp_wb.workbench.analysis.code.pending import (
    Channel,
    Pending,
    awaits_warpgroup,
    pending_before,
    scoreboards_awaited,
)
from ikp_wb.workbench.analysis.code.weights import Weights, lanes_run
from ikp_wb.workbench.analysis.measured.exits import DRAIN
from ikp_wb.workbench.model.measurements import Measurements
from ikp_wb.workbench.model.metrics import EXECUTED, GLOBAL_SECTORS, SAMPLES

LONG_SCOREBOARD, SHORT_SCOREBOARD = "long_scoreboard", "short_scoreboard"
_THROUGH_L1 = frozenset({Space.GLOBAL, Space.LOCAL, Space.TEXTURE})
# Hopper reports a wait for its warpgroup's MMA as a barrier stall.
_WARPGROUP_REASONS = frozenset({"barrier", "gmma", "warpgroup_arrive"})
_CHANNELS = {"barrier": Channel.BARRIER, "membar": Channel.FENCE}


class Wait(Struct, frozen=True):
    """Samples taken at `waiter` and blamed on `cause`. The two are the same where no other instruction is at fault."""

    waiter: Offset
    cause: Offset
    reason: str
    samples: int


class Blame:
    """`samples` and `stalls` have the shape, and the totals, of the measured ones."""

    def __init__(self, waits: Iterable[Wait]) -> None:
        self.waits = tuple(sorted(waits, key=lambda wait: (-wait.samples, wait.waiter, wait.cause, wait.reason)))
        self._by_waiter: defaultdict[Offset, list[Wait]] = defaultdict(list)
        self._by_cause: defaultdict[Offset, list[Wait]] = defaultdict(list)
        stalls: defaultdict[Offset, Counter[str]] = defaultdict(Counter)
        for wait in self.waits:
            self._by_waiter[wait.waiter].append(wait)
            self._by_cause[wait.cause].append(wait)
            stalls[wait.cause][wait.reason] += wait.samples
        self.stalls: Mapping[Offset, Mapping[str, int]] = {at: dict(reasons) for at, reasons in stalls.items()}
        self.samples: Mapping[Offset, int] = {at: reasons.total() for at, reasons in stalls.items()}
        self.total = sum(self.samples.values())

    def causes(self, waiter: Offset) -> tuple[Wait, ...]:
        """Return what an instruction waited for, the most samples first."""
        return tuple(self._by_waiter.get(waiter, ()))

    def waiters(self, cause: Offset) -> tuple[Wait, ...]:
        """Return where warps waited for an instruction, the most samples first."""
        return tuple(self._by_cause.get(cause, ()))

    def share(self, offsets: Iterable[Offset]) -> float:
        """Return the part of the function's samples that is blamed on the instructions."""
        return sum(self.samples.get(offset, 0) for offset in offsets) / self.total if self.total else 0.0


def analyze_blame(code: Function, measured: Measurements, weights: Weights) -> Blame | None:
    """Return None where nothing was sampled."""
    if not measured.has(SAMPLES):
        return None

    def runs(offset: Offset) -> int:
        """An instruction whose guard holds in no lane is issued, but starts nothing to wait for."""
        return 0 if lanes_run(code.at(offset), measured) == 0 else weights.weight(offset)

    suspects = _Suspects(code, measured.stalls)
    waits = []
    for waiter, reasons in measured.stalls.items():
        for reason, samples in reasons.items():
            causes: Mapping[Offset, float] = {
                cause: weight for cause in suspects.of(waiter, reason) if (weight := runs(cause))
            }
            if reason == DRAIN:
                causes = {
                    store: _left_at_exit(measured, store, count, weights.weight(waiter))
                    for store, count in causes.items()
                }
            shares = apportion(samples, causes or {waiter: 1})
            waits += [Wait(waiter, cause, reason, share) for cause, share in shares.items() if share]
    return Blame(waits)


def _left_at_exit(measured: Measurements, store: Offset, runs: float, exits: int) -> float:
    """Only a loop's last trips are still under way. A scattered store takes longer, by the sectors that it touches."""
    sectors = measured.at(GLOBAL_SECTORS, store)
    return min(runs, max(exits, 1)) * (sectors / runs if sectors and measured.has(EXECUTED) else 1)


def apportion(total: int, weights: Mapping[Offset, float]) -> dict[Offset, int]:
    """Split a whole number in proportion to positive weights, so that the parts are whole and sum to it."""
    whole = sum(weights.values())
    parts, seen, given = {}, 0.0, 0
    for key, weight in weights.items():
        seen += weight
        parts[key] = min(total, round(total * seen / whole)) - given
        given += parts[key]
    parts[key] += total - given
    return parts


class _Suspects:
    def __init__(self, code: Function, sampled: Iterable[Offset]) -> None:
        self._code = code
        helpers = (each.offset for each in code.instructions if each.opcode in ("DEPBAR", "LDGDEPBAR", "WARPGROUP"))
        self._pending = pending_before(code, {*sampled, *helpers})

    def of(self, waiter: Offset, reason: str) -> Sequence[Offset]:
        """Return the instructions that can have kept a warp at `waiter` for that reason."""
        if reason in (LONG_SCOREBOARD, SHORT_SCOREBOARD):
            return self._scoreboard_setters(waiter, reason)
        if reason == DRAIN:
            return [pending.offset for pending in self._pending.on(waiter, (Channel.STORE, Channel.REDUCTION))]
        if reason in _WARPGROUP_REASONS and awaits_warpgroup(self._code.at(waiter)):
            return self._on(waiter, Channel.WARPGROUP_MMA)
        if reason in _CHANNELS and self._code.at(waiter).opcode not in ("MEMBAR", "UCGABAR_WAIT"):
            # A deferred barrier lets the warp run on a little, so the wait need not be at the next instruction.
            return self._on(waiter, _CHANNELS[reason])
        return ()

    def _on(self, offset: Offset, channel: Channel) -> list[Offset]:
        return [pending.offset for pending in self._pending.on(offset, [channel])]

    def _scoreboard_setters(self, waiter: Offset, reason: str) -> list[Offset]:
        fitting = [pending for pending in self._awaited(waiter) if self._fits(pending, reason)]
        # A result takes far longer to arrive than operands take to leave.
        results = [pending for pending in fitting if not pending.for_operands] or fitting
        return [cause for pending in results for cause in self._behind(pending.offset)]

    def _awaited(self, waiter: Offset) -> Iterator[Pending]:
        index = self._code.index_of[waiter]
        yield from self._pending.on(waiter, scoreboards_awaited(self._code.instructions[index]))
        # A DEPBAR issues, and the warp then waits at the instruction after it.
        if index and (before := self._code.instructions[index - 1]).opcode == "DEPBAR":
            yield from self._pending.on(before.offset, scoreboards_awaited(before))

    def _fits(self, pending: Pending, reason: str) -> bool:
        instruction = self._code.at(pending.offset)
        opcode = describe(instruction.opcode)
        # A wait on an mbarrier, though in shared memory, is reported as a long one.
        if not opcode.known or opcode.space in (Space.GENERIC, Space.TENSOR) or instruction.opcode in MBARRIER_OPCODES:
            return True
        long = opcode.space in _THROUGH_L1 or instruction.opcode in ("LDGDEPBAR", "UTMACMDFLUSH", "CCTL")
        return long if reason == LONG_SCOREBOARD else pending.for_operands or not long

    def _behind(self, setter: Offset) -> Sequence[Offset]:
        """Return the copies that an LDGDEPBAR holds its scoreboard for, or the setter itself."""
        copies = self._on(setter, Channel.COPY_GROUP) if self._code.at(setter).opcode == "LDGDEPBAR" else ()
        return copies or (setter,)
