"""Global accesses that move fewer bytes a lane than they could."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Struct

from ikp_wb.disasm.flow.loops import Loop
from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.disasm.sass.opcodes import Trait, describe
from ikp_wb.workbench.analysis.analyses import Analyses
from ikp_wb.workbench.analysis.code.addresses import is_global, is_global_load, is_global_store, is_volatile
from ikp_wb.workbench.analysis.code.work import work_of
from ikp_wb.workbench.analysis.findings.catalogue import NARROW_ACCESS
from ikp_wb.workbench.analysis.findings.draft import Draft, draft, is_triton, weigh, where
from ikp_wb.workbench.analysis.findings.usual_path import has_own_loops, issues_of, reads_index
from ikp_wb.workbench.analysis.limits.fix import Fix, parts
from ikp_wb.workbench.model import metrics
from ikp_wb.workbench.model.finding import Cost, Remedy, RemedyKind, Severity
from ikp_wb.workbench.model.limiter import Unit
from ikp_wb.workbench.support.figures import plural

_WIDEST = 16
_TYPES = {2: "uchar2", 4: "uchar4 or half2", 8: "uint2 or float2", 16: "uint4 or float4"}
_MOST_ACCESSES = 0.5  # Of a function's global accesses, by their issues.
_WASTEFUL = 3.5  # Times the ideal sectors.
_FEW_BYTES = 8  # That a thread loads in all.
_SHORT_KERNEL = 50  # Instructions: with so few, a kernel of narrow accesses is surely bound by them.
_SCALAR_TILE_LOADS = 8
_RELIEVED_BY_VECTORS = (Unit.DRAM, Unit.L2, Unit.BLOCK_LAUNCH)  # Where arithmetic is busier, that comes first.


class AdjacentAccesses(Struct, frozen=True):
    verb: str
    count: int  # In one run.
    width: int
    runs: int
    other_lines: tuple[str, ...]
    is_wasteful: bool = False  # Counts show that they take several times the sectors. It is a note at least.

    def headline(self) -> str:
        return (
            f"{self.count} adjacent {8 * self.width}-bit {self.verb}s could be one of {8 * self.count * self.width}"
            " bits"
        )

    def describe(self) -> str:
        others = f", also at {', '.join(self.other_lines[:4])}" if self.other_lines else ""
        runs = f"; the function has {self.runs} such runs{others}" if self.runs > 1 else ""
        return (
            f"each lane's {self.verb}s cover {self.count * self.width} bytes in a row, which the compiler cannot tell"
            f" are aligned{runs}"
        )


class FewBytes(Struct, frozen=True):
    width: int
    loaded_bytes: int  # By a thread, or in a trip.

    def headline(self) -> str:
        return f"each lane moves only {plural(self.width, 'byte')} at a time"

    def describe(self) -> str:
        return (
            f"the accesses are coalesced, but a thread has at most {plural(self.loaded_bytes, 'byte')} in flight, too"
            " few to keep memory busy"
        )


class ScalarTiles(Struct, frozen=True):
    loads: int
    width: int

    def headline(self) -> str:
        return f"the mainloop fetches its tiles {8 * self.width} bits at a time, with no cp.async"

    def describe(self) -> str:
        return (
            f"{self.loads} narrow loads a trip go through registers to shared memory, as they do when alignment is"
            " unknown"
        )


def narrow_accesses(analysis: Analyses) -> Iterator[Draft]:
    accesses = [each for each in analysis.code.instructions if is_global(each) and analysis.weight(each.offset)]
    narrow = [each for each in accesses if _is_plain(each) and _width(each) < _WIDEST]
    if narrow:
        found = (
            _scalar_tiles(analysis, narrow)
            or _adjacent(analysis, narrow, accesses)
            or _few_bytes(analysis, narrow, accesses)
        )
        yield from [found] if found else []


def _is_plain(access: Instruction) -> bool:
    return (is_global_load(access) or is_global_store(access)) and not is_volatile(access)


def _width(access: Instruction) -> int:
    return work_of(access).bytes or _WIDEST


def _issues(analysis: Analyses, accesses: Sequence[Instruction]) -> int:
    return issues_of(analysis, (access.offset for access in accesses))


def _waste(analysis: Analyses, accesses: Sequence[Instruction]) -> float:
    """Return their sectors over the ideal, or 1 where that was not counted."""
    totals = analysis.totals([access.offset for access in accesses])
    return totals.ratio(metrics.GLOBAL_SECTORS, metrics.GLOBAL_SECTORS_IDEAL) or 1


def _adjacent(analysis: Analyses, narrow: Sequence[Instruction], accesses: Sequence[Instruction]) -> Draft | None:
    runs = list(_runs(analysis, narrow))
    members = [access for run in runs for access in run]
    part = _issues(analysis, members) / _issues(analysis, accesses)
    if not runs or (part < _MOST_ACCESSES and not analysis.is_counted):
        return None
    run = max(runs, key=lambda run: _issues(analysis, run))
    first, size, offsets = run[0], len(run) * _width(run[0]), [access.offset for access in members]
    lines = dict.fromkeys(where(analysis, each[0].offset) for each in runs if analysis.user_line(each[0].offset))
    others = tuple(line for line in lines if line != where(analysis, first.offset))
    verb, is_wasteful = "load" if is_global_load(first) else "store", _waste(analysis, run) >= _WASTEFUL
    facts = AdjacentAccesses(verb, len(run), _width(first), len(runs), others, is_wasteful and part >= _MOST_ACCESSES)
    is_evident = len(run) >= 4 and _width(first) < 4 and part == 1
    estimate = Cost(len(members) - len(runs), "more accesses than are needed", "estimated")
    costing = weigh(analysis, offsets, estimate, Severity.MEDIUM if is_evident else Severity.NOTE)
    if analysis.is_counted and not analysis.limits and _waste(analysis, members) >= 2:
        # Few samples are blamed on a store.
        severity = Severity.MEDIUM if costing.severity is Severity.NOTE else costing.severity
        costing = costing._replace(severity=severity, share=max(costing.share or 0, part / 4))
    merged = {access.offset: 1 - 1 / len(each) for each in runs for access in each}
    fix = Fix(issues=merged, waste=parts(offsets), waits=parts((each.offset for each in accesses), part / 2))
    vector = "double2 or longlong2" if _width(first) == 8 else _TYPES[size]
    text = f"Move the {size} bytes as one {vector}, through a pointer of that type that is aligned to {size}."
    remedy = Remedy(RemedyKind.VECTORIZE, size, text=_in_triton(size) if is_triton(analysis, first.offset) else text)
    return draft(analysis, NARROW_ACCESS, first.offset, offsets, facts, costing, [remedy], fix)


def _runs(analysis: Analyses, narrow: Sequence[Instruction]) -> Iterator[list[Instruction]]:
    """Yield the accesses of one block that fill an aligned span of a lane's own."""
    alike: defaultdict[object, list[Instruction]] = defaultdict(list)
    for access in narrow:
        block = analysis.code.cfg.block_at(access.offset).start
        alike[block, access.opcode, _width(access), access.guard].append(access)
    for group in (group for group in alike.values() if len(group) > 1):
        by_base: defaultdict[object, dict[int, Instruction]] = defaultdict(dict)
        for access in group:
            base, displacement = analysis.addresses.of(access.offset)
            by_base[base].setdefault(displacement, access)
        for by_displacement in by_base.values():
            yield from _aligned_runs(analysis, by_displacement)


def _aligned_runs(analysis: Analyses, by_displacement: dict[int, Instruction]) -> Iterator[list[Instruction]]:
    any_one = next(iter(by_displacement.values()))
    width = _width(any_one)
    if not any(displacement + width in by_displacement for displacement in by_displacement):
        return
    stride, multiple = analysis.addresses.layout(any_one.offset)
    if stride == 0 or not multiple:
        return  # All lanes want the same bytes, which one pass brings.
    size = min(_WIDEST, multiple & -multiple)
    if size < 2 * width or (stride and abs(stride) < size):
        return
    for start in sorted({displacement // size * size for displacement in by_displacement}):
        run = [by_displacement[at] for at in range(start, start + size, width) if at in by_displacement]
        # Where lanes are far apart, that is the fault, and vectors would only soften it.
        is_strided = _waste(analysis, run) > 1.25 * len(run) and abs(stride or 0) > 2 * size
        if len(run) * width == size and not is_strided:
            yield run


def _few_bytes(analysis: Analyses, narrow: Sequence[Instruction], accesses: Sequence[Instruction]) -> Draft | None:
    """An elementwise kernel, in which each thread takes one small element and neighbouring lanes the next."""
    code, limits = analysis.code, analysis.limits
    loads = [access for access in narrow if is_global_load(access)]
    if not loads or code.info.kind != "kernel" or len(narrow) < len(accesses):
        return None
    hottest = max(loads, key=lambda load: (analysis.weight(load.offset), -_width(load)))
    width, loop = _width(hottest), code.loop_at(hottest.offset)
    together = [load for load in loads if code.loop_at(load.offset) is loop]
    is_short = sum(each.opcode != "NOP" for each in code.instructions) <= _SHORT_KERNEL
    if width > (2 if loop or not limits else 4) or not (limits or (is_short and not loop)):
        return None
    if limits and width == 4 and max(limits.usage, key=limits.usage.__getitem__) not in _RELIEVED_BY_VECTORS:
        return None
    if loop is None and (sum(map(_width, together)) > _FEW_BYTES or has_own_loops(analysis)):
        return None
    if any(
        describe(each.opcode).traits & (Trait.BARRIER | Trait.CROSS_LANE)
        for each in code.instructions
        if not loop or code.loop_at(each.offset) is loop
    ):
        return None
    moving = [access for access in narrow if code.loop_at(access.offset) is loop]
    if not (all(_is_contiguous(analysis, access) for access in moving) and reads_index(analysis, "TID")):
        return None
    factor, offsets = _WIDEST // max(map(_width, moving)), [access.offset for access in moving]
    estimate = Cost(factor, "times the accesses that 16-byte vectors would take", "estimated")
    costing = weigh(analysis, offsets, estimate, Severity.NOTE)
    # The thread's indexes are then worked out once for all its elements.
    indexing = {at for offset in offsets for at in analysis.addresses.origins(offset).instructions}
    fewer = parts([*offsets, *indexing], 1 - 1 / factor)
    fix = Fix(issues=fewer, waits=parts(code.index_of, 1 - 1 / min(factor, 4)), blocks=1 if loop else 1 / factor)
    text = f"Give each thread {factor} neighbouring elements, and move them as one {_TYPES[_WIDEST]}."
    remedy = Remedy(
        RemedyKind.VECTORIZE, _WIDEST, text=_in_triton(_WIDEST) if is_triton(analysis, hottest.offset) else text
    )
    facts = FewBytes(width, sum(map(_width, together)))
    return draft(analysis, NARROW_ACCESS, hottest.offset, offsets, facts, costing, [remedy], fix)


def _is_contiguous(analysis: Analyses, access: Instruction) -> bool:
    stride = analysis.addresses.layout(access.offset).stride
    if stride is None and analysis.measured.has(metrics.GLOBAL_SECTORS) and is_triton(analysis, access.offset):
        return _waste(analysis, [access]) < 1.5
    return stride in (0, _width(access)) and _waste(analysis, [access]) < 1.5


def _in_triton(size: int) -> str:
    return (
        f"Let Triton see that the addresses are multiples of {size} bytes: pass sizes and strides that 16 divides, or "
        "say so with tl.multiple_of; and give each thread enough elements, by a larger block or a lower num_warps."
    )


def _scalar_tiles(analysis: Analyses, narrow: Sequence[Instruction]) -> Draft | None:
    """A tensor-core loop whose loads are below the four bytes that cp.async needs."""
    code = analysis.code
    by_loop: defaultdict[Loop | None, list[Offset]] = defaultdict(list)
    for load in narrow if code.cubin.sm >= 80 else ():
        if is_global_load(load) and _width(load) < 4:
            by_loop[code.loop_at(load.offset)].append(load.offset)
    for loop, loads in sorted(by_loop.items(), key=lambda item: -issues_of(analysis, item[1])):
        if loop is None or len(loads) < _SCALAR_TILE_LOADS:
            continue
        body = [code.at(offset) for offset in code.offsets_in(loop) if code.loop_at(offset) is loop]
        stores = [each.offset for each in body if each.opcode == "STS"]
        if stores and any(Trait.MMA in describe(each.opcode).traits for each in body):
            first, in_triton = loads[0], is_triton(analysis, loads[0])
            estimate = Cost((len(loads) + len(stores)) / len(body), "instructions", "estimated", "the loop's")
            # A library has such kernels on purpose, for inputs that are not aligned.
            costing = weigh(analysis, loads, estimate, Severity.MEDIUM if in_triton else Severity.NOTE)
            indexing = {at for load in loads for at in analysis.addresses.origins(load).instructions}
            fix = Fix(issues=parts([*loads, *stores, *indexing], 0.85), traffic=parts(stores, 0.75), waste=parts(loads))
            text = (
                _in_triton(_WIDEST)
                if in_triton
                else "Pad the matrices' rows to a multiple of 16 bytes, and copy the tiles with 16-byte cp.async."
            )
            facts, remedy = (
                ScalarTiles(len(loads), _width(code.at(first))),
                Remedy(RemedyKind.VECTORIZE, _WIDEST, text=text),
            )
            return draft(analysis, NARROW_ACCESS, first, loads, facts, costing, [remedy], fix)
    return None


RULES = (narrow_accesses,)
