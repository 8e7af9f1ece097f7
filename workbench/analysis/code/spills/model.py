"""Local-memory traffic, and the histories of spilled values."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Literal

from msgspec import Struct

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.disasm.sass.opcodes import Space
from ikp_wb.workbench.analysis.code.spills.stack import Op, Stack


class TrafficKind(StrEnum):
    SPILL = "spill"
    CALLEE_SAVED = "callee-saved"  # A function keeping its caller's registers.
    CALL_ARGUMENTS = "call-arguments"  # Passed on the stack or by address, as printf's are.
    MATH_SLOW_PATH = "math-slow-path"  # Reducing a huge argument of sin, cos or tan.
    ARRAY = "array"  # Reached through a computed address, which a register cannot be.
    VARIABLE = "variable"  # At a fixed place, for a reason that the code does not show.


@dataclass(frozen=True, slots=True)
class Site:
    """One load or store of local memory, or one spill to shared memory."""

    offset: Offset
    op: Op
    space: Space
    bytes: int  # For each lane.
    slot: int | None  # Bytes into the frame; None where the address is computed.
    loop_depth: int  # Within its routine.
    kind: TrafficKind
    builtin: bool  # In a subroutine of ptxas's own, for which `ptxas -v` has no line.
    on_slow_path: bool  # Runs only for an unusual operand of a division, a root, a sine, a cosine or a tangent.


class Cost(Struct, frozen=True):
    weight: int  # Executions by one warp as estimated from loop depth or, where counted, by all warps.
    executed: int | None  # Warp issues.
    bytes: int | None  # Moved by all lanes.
    samples: int | None  # Taken at the instructions, or elsewhere while a warp waited for them.
    share: float | None  # Of the function's samples, or else of its counted issues.

    @property
    def is_measured(self) -> bool:
        return self.executed is not None or self.samples is not None

    @property
    def rank(self) -> tuple[int, int, int]:
        """Higher is worse. Exact counts come first, then samples, then the estimate."""
        return self.executed or 0, self.samples or 0, self.weight


class Reload(Struct, frozen=True):
    site: Site
    stores: tuple[Offset, ...]  # Those whose value it can find.
    consumers: tuple[Offset, ...]
    complete: bool  # False where there are so many of either that only the nearest are listed.


@dataclass(frozen=True, eq=False)
class SpilledValue:
    """Stores and reloads that reach one another. A slot that is used again for another value has another history."""

    space: Space
    slot: int
    bytes: int
    origins: tuple[Offset, ...]  # What computed it, looking through copies. Empty where nothing was found.
    stores: tuple[Site, ...]
    reloads: tuple[Reload, ...]
    cost: Cost
    complete: bool  # False where some list in it holds only the nearest. `stores` and `reloads` are always whole.

    @cached_property
    def sites(self) -> tuple[Site, ...]:
        return *self.stores, *(reload.site for reload in self.reloads)

    @cached_property
    def consumers(self) -> tuple[Offset, ...]:
        return tuple(sorted({consumer for reload in self.reloads for consumer in reload.consumers}))

    @cached_property
    def steps(self) -> tuple[Offset, ...]:
        """Every instruction in its history, in the code's order."""
        return tuple(sorted({*self.origins, *(site.offset for site in self.sites), *self.consumers}))

    def reloads_reached_by(self, store: Offset) -> tuple[Offset, ...]:
        return tuple(self._reached.get(store, ()))

    @cached_property
    def _reached(self) -> Mapping[Offset, list[Offset]]:
        reached: dict[Offset, list[Offset]] = {}
        for reload in self.reloads:
            for store in reload.stores:
                reached.setdefault(store, []).append(reload.site.offset)
        return reached


@dataclass(frozen=True, eq=False)
class Spills:
    evidence: Literal["compiler", "inferred"]
    traffic: tuple[Site, ...] = ()  # Of every kind, in the code's order.
    values: tuple[SpilledValue, ...] = ()  # The most costly first.
    stack: Stack | None = field(default=None, repr=False)  # None without traffic.

    @cached_property
    def sites(self) -> tuple[Site, ...]:
        """The spill stores and reloads."""
        return self.of_kind(TrafficKind.SPILL)

    def of_kind(self, kind: TrafficKind) -> tuple[Site, ...]:
        return tuple(site for site in self.traffic if site.kind is kind)

    def site_at(self, offset: Offset) -> Site | None:
        """Return the spill store or reload at `offset`."""
        site = self.traffic_at(offset)
        return site if site and site.kind is TrafficKind.SPILL else None

    def traffic_at(self, offset: Offset) -> Site | None:
        return self._traffic_by_offset.get(offset)

    def values_at(self, offset: Offset) -> tuple[SpilledValue, ...]:
        """Return the values whose history the instruction is part of, the most costly first."""
        return tuple(self._values_by_step.get(offset, ()))

    def value_of(self, site: Site) -> SpilledValue:
        """Return the value that a spill stores or reloads."""
        return self._value_by_site[site.offset]

    @property
    def store_bytes(self) -> int:
        """In local memory, each instruction counted once. With the callee-saved bytes, it is what `ptxas -v` says."""
        return self._bytes("store", TrafficKind.SPILL)

    @property
    def load_bytes(self) -> int:
        return self._bytes("load", TrafficKind.SPILL)

    @property
    def callee_saved_store_bytes(self) -> int:
        return self._bytes("store", TrafficKind.CALLEE_SAVED)

    @property
    def callee_saved_load_bytes(self) -> int:
        return self._bytes("load", TrafficKind.CALLEE_SAVED)

    @property
    def builtin_store_bytes(self) -> int:
        """The spills and saves that `ptxas -v`, and so the figures above, leave out."""
        return self._bytes("store", TrafficKind.SPILL, TrafficKind.CALLEE_SAVED, builtin=True)

    @property
    def builtin_load_bytes(self) -> int:
        return self._bytes("load", TrafficKind.SPILL, TrafficKind.CALLEE_SAVED, builtin=True)

    @property
    def shared_store_bytes(self) -> int:
        return sum(site.bytes for site in self.sites if site.op == "store" and site.space is Space.SHARED)

    @property
    def shared_load_bytes(self) -> int:
        return sum(site.bytes for site in self.sites if site.op == "load" and site.space is Space.SHARED)

    def _bytes(self, op: Op, *kinds: TrafficKind, builtin: bool = False) -> int:
        return sum(
            site.bytes
            for site in self.traffic
            if site.op == op and site.kind in kinds and site.space is Space.LOCAL and site.builtin == builtin
        )

    @cached_property
    def _traffic_by_offset(self) -> Mapping[Offset, Site]:
        return {site.offset: site for site in self.traffic}

    @cached_property
    def _value_by_site(self) -> Mapping[Offset, SpilledValue]:
        return {site.offset: value for value in self.values for site in value.sites}

    @cached_property
    def _values_by_step(self) -> Mapping[Offset, list[SpilledValue]]:
        found: dict[Offset, list[SpilledValue]] = {}
        for value in self.values:
            for step in value.steps:
                found.setdefault(step, []).append(value)
        return found
