"""What the hardware counted over a whole launch, for kernels that have no figures by instruction."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

_SHARED = "l1tex__data_{}_mem_shared{}.sum"
_GLOBAL = "l1tex__t_{}_pipe_lsu_mem_global_op_{}.sum"
_USED = "smsp__sass_average_data_bytes_per_sector_mem_global_op_{}.{}"
_STALL = re.compile(r"smsp__average_warps_issue_stalled_(\w+)_per_issue_active\.ratio")
_SECTOR_BYTES = 32


@dataclass(frozen=True, slots=True)
class SharedTotals:
    wavefronts: int | None = None  # Passes through shared memory.
    # The passes that a conflict added. The hardware also counts those lost to other users of the banks, such as L1.
    bank_conflicts: int | None = None


@dataclass(frozen=True, slots=True)
class GlobalTotals:
    requests: int | None = None  # One for each warp's instruction.
    sectors: int | None = None
    used_share: float | None = None  # Of the bytes in those sectors, the part that lanes asked for.


@dataclass(frozen=True, slots=True)
class KernelTotals:
    """None was not measured."""

    executed: int | None = None  # Instructions, by warps.
    lanes_per_issue: float | None = None
    shared: SharedTotals = SharedTotals()  # Loads, stores and atomics.
    shared_loads: SharedTotals = SharedTotals()
    shared_stores: SharedTotals = SharedTotals()
    global_loads: GlobalTotals = GlobalTotals()
    global_stores: GlobalTotals = GlobalTotals()
    stall_cycles: Mapping[str, float] = field(default_factory=dict)  # That a warp waits for each issue, by reason.

    @property
    def bank_conflicts(self) -> int | None:
        """Those of all shared accesses, or of the loads and stores where only they were counted."""
        parts = [part.bank_conflicts for part in (self.shared_loads, self.shared_stores)]
        if self.shared.bank_conflicts is not None or parts == [None, None]:
            return self.shared.bank_conflicts
        return sum(filter(None, parts))


def totals_from(metrics: Mapping[str, float]) -> KernelTotals | None:
    """Return the totals among NVIDIA's metrics, or None if there are none."""

    def count(name: str) -> int | None:
        return round(metrics[name]) if name in metrics else None

    def shared(operation: str) -> SharedTotals:
        kinds = "pipe_lsu_wavefronts", "bank_conflicts_pipe_lsu"
        return SharedTotals(*(count(_SHARED.format(kind, operation)) for kind in kinds))

    def global_(operation: str) -> GlobalTotals:
        sectors = count(_GLOBAL.format("sectors", operation))
        percent, ratio = (metrics.get(_USED.format(operation, form)) for form in ("pct", "ratio"))
        # With no access at all, the report says 0.
        used = percent / 100 if percent else ratio / _SECTOR_BYTES if ratio else None
        return GlobalTotals(count(_GLOBAL.format("requests", operation)), sectors, used)

    stalls = {stall[1]: cycles for name, cycles in metrics.items() if cycles and (stall := _STALL.fullmatch(name))}
    totals = KernelTotals(
        executed=count("smsp__inst_executed.sum") or count("sm__inst_executed.sum"),
        lanes_per_issue=metrics.get("smsp__thread_inst_executed_per_inst_executed.ratio"),
        shared=shared(""),
        shared_loads=shared("_op_ld"),
        shared_stores=shared("_op_st"),
        global_loads=global_("ld"),
        global_stores=global_("st"),
        stall_cycles=dict(sorted(stalls.items(), key=lambda pair: -pair[1])),
    )
    return None if totals == KernelTotals() else totals
