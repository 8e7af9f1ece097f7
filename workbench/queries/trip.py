"""What one trip round a loop does, or one pass through any other place."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from msgspec import Struct

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.disasm.sass.opcodes import Trait, describe
from ikp_wb.workbench.analysis.code.work import pipe_of, work_of
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model.metrics import EXECUTED
from ikp_wb.workbench.queries.fact import Fact
from ikp_wb.workbench.queries.places import Place

_DIGITS = 2
_KINDS_NAMED = 8


@dataclass(frozen=True, slots=True)
class Accesses:
    space: str  # "global", or for a copy "global to shared".
    op: str  # "load", "store", "atomic" or "copy"
    bytes: int | None  # For each lane; None where the code does not tell, as for TMA.
    count: float = 1


class Trip(Struct, frozen=True):
    """Counts of a warp's instructions: averages over the counted trips, or else each instruction of the code once."""

    basis: Literal["counted", "code"]
    trips: int | None  # Of all warps, in the counted launches.
    instructions: float
    pipes: Mapping[str, float]
    accesses: tuple[Accesses, ...]
    mma: Mapping[str, float]  # By mnemonic, which spells the shape and the types.
    barriers: float
    spill_stores: float
    spill_reloads: float


def trip_of(analysis: FunctionAnalysis, place: Place) -> Trip:
    trips = analysis.measured.at(EXECUTED, place.loop.header) if place.loop else None
    sums: dict[str, Counter[object]] = {name: Counter() for name in ("pipes", "accesses", "mma", "other")}
    for offset in sorted(place.offsets):
        issues = analysis.measured.at(EXECUTED, offset) or 0 if trips else 1
        for name, key in _kinds(analysis, offset):
            sums[name][key] += issues

    def each_trip(name: str) -> list[tuple[object, float]]:
        means = ((key, round(count / trips, _DIGITS) if trips else count) for key, count in sums[name].most_common())
        return [(key, mean) for key, mean in means if mean]

    other = dict(each_trip("other"))
    return Trip(
        "counted" if trips else "code",
        trips or None,
        other.get("instructions", 0),
        {str(pipe): count for pipe, count in each_trip("pipes")},
        tuple(replace(key, count=count) for key, count in each_trip("accesses") if isinstance(key, Accesses)),
        {str(mnemonic): count for mnemonic, count in each_trip("mma")},
        *(other.get(key, 0) for key in ("barrier", "store", "load")),
    )


def trip_facts(trip: Trip) -> Iterator[Fact]:
    yield Fact("pipes", ", ".join(f"{pipe} {count:g}" for pipe, count in trip.pipes.items()))
    if trip.accesses:
        yield Fact("accesses", _few([_describe(each) for each in trip.accesses]))
    if trip.mma:
        yield Fact("MMA", _few([f"{count:g} {mnemonic}" for mnemonic, count in trip.mma.items()]))
    if trip.barriers:
        yield Fact("barriers", f"{trip.barriers:g}")
    spills = f"stores {trip.spill_stores:g}, reloads {trip.spill_reloads:g}"
    yield Fact("spills", spills if trip.spill_stores or trip.spill_reloads else "none")


def _kinds(analysis: FunctionAnalysis, offset: Offset) -> Iterator[tuple[str, object]]:
    """Yield each sum that an instruction adds to, with its key there."""
    instruction = analysis.code.at(offset)
    opcode, work = describe(instruction.opcode), work_of(instruction)
    yield from (("other", "instructions"), ("pipes", pipe_of(instruction).value))
    if Trait.BARRIER in opcode.traits:
        yield "other", "barrier"
    if Trait.MMA in opcode.traits and work.arithmetic:
        yield "mma", instruction.mnemonic
    if site := analysis.spills.site_at(offset):
        yield "other", site.op
    if space := work.reads or work.writes:
        if Trait.ATOMIC in opcode.traits:
            yield "accesses", Accesses(space.value, "atomic", work.bytes)
        elif work.reads and work.writes:
            yield "accesses", Accesses(f"{work.reads} to {work.writes}", "copy", work.bytes)
        else:
            yield "accesses", Accesses(space.value, "load" if work.reads else "store", work.bytes)


def _describe(accesses: Accesses) -> str:
    width = f" of {accesses.bytes} B" if accesses.bytes else ""
    op = accesses.op if accesses.count == 1 else "copies" if accesses.op == "copy" else f"{accesses.op}s"
    return f"{accesses.count:g} {accesses.space} {op}{width}"


def _few(phrases: list[str]) -> str:
    more = f", and {len(phrases) - _KINDS_NAMED} more kinds" if len(phrases) > _KINDS_NAMED else ""
    return ", ".join(phrases[:_KINDS_NAMED]) + more
