"""A function's loops, regions, source lines, warp roles, notable instructions and waits."""

from msgspec import Struct

from ikp_wb.workbench.analysis.code.regions import Origin
from ikp_wb.workbench.analysis.code.tensor_cores import MmaForm
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.analysis.measured.blame import Wait
from ikp_wb.workbench.model.stalls import stall_meaning
from ikp_wb.workbench.reports.json.figures import Metrics, Totals, metrics, totals

_WAITS_SHOWN = 20


class Loop(Struct):
    """`waits_for` is what a spin-wait waits for, and null for any other loop."""

    header: int
    depth: int
    blocks: tuple[int, ...]
    name: str
    irreducible: bool
    mainloop: bool
    waits_for: str | None
    totals: Totals
    metrics: Metrics


class Part(Struct):
    instruction_count: int
    totals: Totals


class UncertainPart(Part):
    settled_executed: int | None


class Region(Struct):
    """Its figures hold its inner regions', and `own` leaves those out. `uncertain` may be another region's."""

    name: str
    origin: Origin
    parent: str | None
    instruction_count: int
    totals: Totals
    metrics: Metrics
    own: Part
    uncertain: UncertainPart


class Line(Struct):
    file: str
    line: int
    instruction_count: int
    totals: Totals
    metrics: Metrics


class Role(Struct):
    name: str
    start: int
    instruction_count: int
    budget: int | None
    peak_registers: int
    spill_sites: int


class Notable(Struct):
    feature: str
    opcode: str
    count: int
    offset: int
    executed: int | None
    ran: bool | None
    forms: tuple[MmaForm, ...]


def loops(analysis: FunctionAnalysis) -> list[Loop]:
    return [
        Loop(
            *(loop.header, loop.depth, loop.blocks, region.name),
            irreducible=len(loop.entries) > 1,
            mainloop=loop is analysis.mainloop,
            waits_for=region.wait.awaited if region.wait else None,
            totals=totals(analysis, region.offsets),
            metrics=metrics(analysis, region.offsets),
        )
        for loop, region in zip(analysis.code.loops, analysis.regions.loops, strict=True)
    ]


def regions(analysis: FunctionAnalysis) -> list[Region]:
    return [
        Region(
            *(region.name, region.origin, region.parent, len(region.offsets)),
            totals(analysis, region.offsets),
            metrics(analysis, region.offsets),
            Part(len(region.own), totals(analysis, region.own)),
            UncertainPart(len(region.possible), totals(analysis, region.possible), region.settled_executed),
        )
        for region in analysis.regions
    ]


def lines(analysis: FunctionAnalysis) -> list[Line]:
    return [
        Line(file, line, len(offsets), totals(analysis, offsets), metrics(analysis, offsets))
        for (file, line), offsets in analysis.by_line.items()
    ]


def roles(analysis: FunctionAnalysis) -> list[Role]:
    return [
        Role(role.name, min(role.offsets), len(role.offsets), role.budget, role.peak_registers, role.spill_sites)
        for role in analysis.roles
    ]


def notable(analysis: FunctionAnalysis) -> list[Notable]:
    return [
        Notable(each.feature, each.opcode, len(each.offsets), each.offsets[0], each.executed, each.ran, each.forms)
        for each in analysis.notable()
    ]


def stall_meanings(analysis: FunctionAnalysis) -> dict[str, str] | None:
    return {reason: stall_meaning(reason) for reason in analysis.totals().stalls or ()} if analysis.blame else None


def waits(analysis: FunctionAnalysis) -> list[Wait] | None:
    """Return the waits for another instruction, the largest first."""
    return [wait for wait in analysis.blame.waits if wait.cause != wait.waiter] if analysis.blame else None


def largest_waits(analysis: FunctionAnalysis) -> list[Wait] | None:
    every = waits(analysis)
    return every and every[:_WAITS_SHOWN]
