"""A function's spills, register pressure and occupancy."""

from collections.abc import Iterable
from dataclasses import asdict
from functools import cache, partial
from typing import Literal

from msgspec import Struct, convert

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.code import spills as model
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model.metrics import EXECUTED
from ikp_wb.workbench.reports.json.figures import file_and_line

_Place = tuple[str | None, int | None, int | None, tuple[str, ...]]


class Site(Struct):
    """One load or store of local memory, or one spill to shared memory. `value` is its value's rank, from 1."""

    offset: int
    op: Literal["store", "load"]
    space: str
    bytes: int
    loop_depth: int
    slot: int | None
    kind: model.TrafficKind
    value: int | None
    file: str | None
    line: int | None
    loop: int | None
    regions: tuple[str, ...]
    executed: int | None
    blamed_samples: int | None
    builtin: bool


class Step(Struct):
    offset: int
    text: str
    file: str | None
    line: int | None
    loop: int | None
    regions: tuple[str, ...]


class Store(Step):
    reaches: tuple[int, ...]


class Reload(Step):
    stores: tuple[int, ...]
    consumers: tuple[int, ...]


class SpillCost(Struct):
    basis: Literal["measured", "estimated"]
    executed: int | None
    bytes_moved: int | None
    samples: int | None
    estimated_accesses: int | None
    share: float | None


class SpilledValue(Struct):
    space: str
    slot: int
    bytes: int
    complete: bool
    origins: list[Step]
    stores: list[Store]
    reloads: list[Reload]
    consumers: list[Step]
    cost: SpillCost


class Spills(Struct):
    evidence: Literal["compiler", "inferred"]
    store_bytes: int
    load_bytes: int
    callee_saved_store_bytes: int
    callee_saved_load_bytes: int
    builtin_store_bytes: int
    builtin_load_bytes: int
    shared_store_bytes: int
    shared_load_bytes: int
    sites: list[Site]
    other_sites: list[Site]
    values: list[SpilledValue]


class LiveLine(Struct):
    file: str | None
    line: int | None
    origin: int
    registers: int
    spilled: int


class Pressure(Struct):
    peak_live: int
    peak_demand: int
    peak_offset: int
    cap: int
    cap_cause: str
    allowed: int
    live_at_peak: list[LiveLine]


class OccupancyStep(Struct):
    registers: int
    warps: int


class Occupancy(Struct):
    """What fits on an SM, and not what a run achieved."""

    warps: int
    max_warps: int
    limited_by: tuple[str, ...]
    steps: list[OccupancyStep]
    registers: int
    blocks: int | None
    threads: int | None
    threads_from: str | None
    dynamic_shared_bytes: int | None
    grid_warps: float | None  # The most that the recorded grid puts on an SM, as a mean over all SMs.
    grid_share: float | None


def spills(analysis: FunctionAnalysis) -> Spills:
    found = analysis.spills
    return Spills(
        found.evidence,
        *(found.store_bytes, found.load_bytes),
        *(found.callee_saved_store_bytes, found.callee_saved_load_bytes),
        *(found.builtin_store_bytes, found.builtin_load_bytes),
        *(found.shared_store_bytes, found.shared_load_bytes),
        sites(analysis, found.sites),
        sites(analysis, (site for site in found.traffic if site.kind is not model.TrafficKind.SPILL)),
        _values(analysis),
    )


def sites(analysis: FunctionAnalysis, chosen: Iterable[model.Site]) -> list[Site]:
    ranks = {site.offset: rank for rank, value in enumerate(analysis.spills.values, 1) for site in value.sites}
    return [
        Site(
            *(site.offset, site.op, site.space, site.bytes, site.loop_depth, site.slot, site.kind),
            ranks.get(site.offset),
            *_place(analysis, site.offset),
            analysis.measured.at(EXECUTED, site.offset),
            analysis.blame.samples.get(site.offset, 0) if analysis.blame else None,
            site.builtin,
        )
        for site in chosen
    ]


def spill_cost(cost: model.Cost) -> SpillCost:
    basis: Literal["measured", "estimated"] = "measured" if cost.is_measured else "estimated"
    estimate = cost.weight if cost.executed is None else None
    return SpillCost(basis, cost.executed, cost.bytes, cost.samples, estimate, cost.share)


def pressure(analysis: FunctionAnalysis) -> Pressure:
    found, peak = analysis.pressure, analysis.pressure.peak_offset
    cap = found.cap_at(peak)
    live = [
        LiveLine(*file_and_line(line.source), line.origin, line.registers, line.spilled)
        for line in found.live_lines(peak)
    ]
    return Pressure(found.peak, found.demand_at(peak), peak, cap.registers, cap.cause, cap.allowed, live)


def occupancy(analysis: FunctionAnalysis) -> Occupancy | None:
    if (found := analysis.occupancy) is None:
        return None
    fill = analysis.time and analysis.time.groups[0].fill
    grid = {"grid_warps": fill and fill.warps_per_sm, "grid_share": fill and fill.share}
    return convert(asdict(found) | grid | {"steps": [step._asdict() for step in found.steps]}, Occupancy)


def _values(analysis: FunctionAnalysis) -> list[SpilledValue]:
    step = cache(partial(_step, analysis))
    return [
        SpilledValue(
            *(value.space, value.slot, value.bytes, value.complete),
            [Step(*step(origin)) for origin in value.origins],
            [Store(*step(store.offset), value.reloads_reached_by(store.offset)) for store in value.stores],
            [Reload(*step(reload.site.offset), reload.stores, reload.consumers) for reload in value.reloads],
            [Step(*step(consumer)) for consumer in value.consumers],
            spill_cost(value.cost),
        )
        for value in analysis.spills.values
    ]


def _step(analysis: FunctionAnalysis, offset: Offset) -> tuple[int, str, *_Place]:
    return offset, analysis.code.at(offset).text, *_place(analysis, offset)


def _place(analysis: FunctionAnalysis, offset: Offset) -> _Place:
    loop = analysis.code.loop_at(offset)
    return *file_and_line(analysis.user_line(offset)), loop.header if loop else None, analysis.regions.at(offset)
