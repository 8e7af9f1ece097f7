"""Launches whose shape leaves much of the device idle."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from math import ceil

from msgspec import Struct

from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.disasm.sass.opcodes import Space, Trait, describe
from ikp_wb.workbench.analysis.analyses import Analyses
from ikp_wb.workbench.analysis.code.addresses import is_global_load
from ikp_wb.workbench.analysis.code.occupancy import MULTIPROCESSORS
from ikp_wb.workbench.analysis.code.uniformity.block_size import is_block_dim_x
from ikp_wb.workbench.analysis.code.work import WARP_LANES
from ikp_wb.workbench.analysis.findings.catalogue import SMALL_BLOCK, SMALL_GRID, TAIL_WAVE
from ikp_wb.workbench.analysis.findings.draft import MEDIUM_SHARE, Costing, Draft, draft, is_triton, severity_of
from ikp_wb.workbench.analysis.findings.usual_path import issues_of, reads_index
from ikp_wb.workbench.analysis.limits import unevenness
from ikp_wb.workbench.analysis.limits.fix import Fix, parts
from ikp_wb.workbench.analysis.limits.rates import IN_EACH_SM
from ikp_wb.workbench.analysis.measured.blame import LONG_SCOREBOARD
from ikp_wb.workbench.analysis.measured.grid_fill import GridFill, grid_fill
from ikp_wb.workbench.analysis.measured.kernel_time import GroupTime
from ikp_wb.workbench.model.finding import Cost, Evidence, Remedy, RemedyKind, Severity
from ikp_wb.workbench.model.limiter import Unit
from ikp_wb.workbench.model.metrics import EXECUTED
from ikp_wb.workbench.support.figures import format_share, plural

_FEW_SMS = 0.8  # Of the device's.
_PART_OF_A_WAVE = 0.5
_FEW_WARPS = 16  # On an SM.
_IDLE_IN_THE_TAIL = 0.15  # Of the device, over the launch.
_GOOD_BLOCK = 128
_LARGEST_BLOCK = 1024
_LONG_NS = 10_000
_LONG_ISSUES = 2_000  # Of a warp: as long, where nothing was timed.
_MANY_PIECES = 40
_BUSY_LAUNCHING = 0.6
_MOST_ISSUES = 0.8
_MOSTLY_MEMORY = 0.5  # Of the samples.
_INDEX_INSTRUCTIONS = 9
_SUMS = ("IMAD", "IADD3", "VIADD")


class FewBlocks(Struct, frozen=True):
    blocks: int
    threads: int
    sm_count: int
    blocks_per_sm: int

    def headline(self) -> str:
        if self.blocks < _FEW_SMS * self.sm_count:
            return f"the grid gives work to only {self.blocks} of {self.sm_count} SMs"
        return f"the grid is only {format_share(self.blocks / self.sm_count / self.blocks_per_sm)} of a wave"

    def describe(self) -> str:
        room = self.sm_count * self.blocks_per_sm
        return (
            f"{plural(self.blocks, 'block')} of {plural(self.threads, 'thread')}, where the device has room for"
            f" {room:,} at once"
        )


class LastWave(Struct, frozen=True):
    blocks: int
    last_blocks: int
    wave: int  # The blocks that make one round.
    sm_count: int

    def headline(self) -> str:
        return f"the last {self.last_blocks:,} of {self.blocks:,} blocks run while most of the device idles"

    def describe(self) -> str:
        return (
            f"{self.sm_count} SMs take {self.wave:,} blocks in a round, and the grid is {self.blocks / self.wave:.2f}"
            " rounds"
        )


class TinyBlocks(Struct, frozen=True):
    threads: int
    blocks: int | None
    warps: int  # That an SM holds,
    better_warps: int  # and would hold with larger blocks.

    def headline(self) -> str:
        return f"blocks of {plural(self.threads, 'thread')} are too small"

    def describe(self) -> str:
        reasons = []
        if self.threads < WARP_LANES:
            reasons.append(f"{WARP_LANES - self.threads} lanes of every warp are empty")
        if self.warps < self.better_warps:
            reasons.append(f"an SM's limit on blocks holds it to {self.warps} of {self.better_warps} warps")
        if self.blocks:
            reasons.append(f"the device starts the {self.blocks:,} blocks one at a time")
        return "; ".join(reasons)


def launch_shape(analysis: Analyses) -> Iterator[Draft]:
    time = analysis.time if analysis.measured.gpu else None
    if not (time and (fill := time.main.fill)):
        yield from _declared_small_block(analysis)
    elif analysis.limits or _is_long(analysis, time.main):
        if fill.blocks < _FEW_SMS * fill.sm_count or (
            fill.waves <= _PART_OF_A_WAVE and fill.warps_per_sm <= _FEW_WARPS
        ):
            yield _small_grid(analysis, fill, time.main.shape.threads)
        elif fill.blocks > fill.sm_count:
            yield from _tail_wave(analysis, fill, time.main.shape.threads)
            yield from _small_block(analysis, fill, time.main)


def _is_long(analysis: Analyses, group: GroupTime) -> bool:
    if group.launch_ns is not None:
        return group.launch_ns >= _LONG_NS
    warps = analysis.measured.at(EXECUTED, analysis.code.instructions[0].offset)
    return bool(warps) and (analysis.measured.total(EXECUTED) or 0) >= _LONG_ISSUES * (warps or 0)


def _finding(
    analysis: Analyses, rule: str, facts: Evidence, idle: float, remedies: Sequence[Remedy], fix: Fix | None
) -> Draft:
    """The launch is at fault, so the finding stands at the kernel's first instruction."""
    first, cost = (
        analysis.code.instructions[0].offset,
        Cost(idle, "room for warps is idle", "estimated", "the device's"),
    )
    severity = Severity.MEDIUM if severity_of(idle) is Severity.HIGH and fix else Severity.NOTE
    # Blocks that only start too slowly would fill the device if they were there.
    costing = Costing([cost if idle > 0 else Cost(None, "the SMs wait for blocks to start", "estimated")], severity)
    return draft(analysis, rule, first, [first], facts, costing, remedies, fix, explains=analysis.code.index_of)


def _cooperate(instructions: Iterable[Instruction]) -> bool:
    """Whether a block's threads work together in them, so that its size is part of the algorithm."""
    opcodes = (describe(each.opcode) for each in instructions)
    return any(opcode.space is Space.SHARED or Trait.BARRIER in opcode.traits for opcode in opcodes)


def _has_a_free_loop(analysis: Analyses) -> bool:
    """Whether most issues are in loops that stream through global memory with no barrier, so that a split is easy."""
    code, free = analysis.code, set[Offset]()
    for loop in filter(code.loops.is_innermost, code.loops):
        body = [code.at(offset) for offset in code.offsets_in(loop)]
        if any(map(is_global_load, body)) and not _cooperate(body):
            free.update(code.offsets_in(loop))
    return issues_of(analysis, free) >= _MOST_ISSUES * analysis.weights.total


def _numbers_its_threads(analysis: Analyses) -> bool:
    """Whether it works out `blockIdx.x * blockDim.x + threadIdx.x`."""
    code = analysis.code
    before_loops = takewhile(lambda each: not code.loop_at(each.offset), code.instructions)
    sums = (analysis.addresses.origins_of((each.offset,)) for each in before_loops if each.mnemonic in _SUMS)
    return any(
        is_block_dim_x(operand, code.cubin.sm)
        for origins in sums
        if 0 in origins.block_axes & origins.thread_axes and len(origins.instructions) <= _INDEX_INSTRUCTIONS
        for offset in origins.instructions
        for operand in code.at(offset).operands
    )


def _small_grid(analysis: Analyses, fill: GridFill, threads: int) -> Draft:
    facts = FewBlocks(fill.blocks, threads, fill.sm_count, fill.blocks_per_sm)
    room = fill.wave / fill.blocks
    smaller = _block_size_for(fill.blocks * threads // fill.sm_count)
    issues, warps = analysis.totals().get(EXECUTED) or 0, analysis.weight(analysis.code.instructions[0].offset)
    trips = max((analysis.weight(loop.header) for loop in analysis.code.loops), default=0) / max(1, warps)
    streams = _has_a_free_loop(analysis)
    # A block that streams through a row, or shares tiles, has that work whatever its size.
    is_flat = _numbers_its_threads(analysis) or not (streams or _cooperate(analysis.code.instructions))
    can_spread = is_flat and smaller < threads and fill.blocks < fill.sm_count and (fill.block_warps > 4 or not issues)
    others: list[Remedy] = []
    if analysis.addresses.strides_by_grid and trips >= 2:
        text = f"The kernel strides by its grid, so launch more blocks: {fill.wave:,} fill the device."
        remedy, fix = Remedy(RemedyKind.GRID_SIZE, fill.wave, text=text), Fix(evens_out=True, overlap=min(room, trips))
    elif can_spread and not _waits_only_for_memory(analysis, streams=streams):
        blocks = ceil(fill.blocks * threads / smaller)
        text = f"Launch {blocks:,} blocks of {smaller} threads, so that more SMs share the work."
        # Warps that shared an SM also held each other up, the more so the busier it was.
        usage = analysis.limits.usage if analysis.limits else {}
        overlap = 1 + max((usage.get(unit, 0) for unit in IN_EACH_SM), default=0) * (1 - smaller / threads)
        remedy, fix = Remedy(RemedyKind.BLOCK_SIZE, smaller, text=text), Fix(evens_out=True, overlap=overlap)
    else:
        more_blocks = "more blocks: a larger batch in one call, smaller tiles, or a split of the longest loop."
        text = f"Give the launch {more_blocks}"
        if can_spread:
            text = (
                "The warps wait for memory and not for each other, so smaller blocks will not help. "
                "Launch more threads: a larger batch in one call, or several threads for each item."
            )
            others += _more_registers(analysis) if streams else ()
        elif streams and threads <= _GOOD_BLOCK * 2 and _strides_by_block(analysis):
            size = min(_LARGEST_BLOCK, _block_size_for(round(threads * room)))
            larger_blocks = f"Its loop strides by the block's size, so try blocks of {size:,} threads."
            text = f"{larger_blocks} Or give the launch {more_blocks}"
        # Only a long thread's work can be cut up, and the parts must then be put together.
        pieces = min(room, max(1, issues / max(1, warps) / _LONG_ISSUES * 4))
        overlap = pieces**0.75
        if not streams and (_cooperate(analysis.code.instructions) or fill.blocks >= _FEW_SMS * fill.sm_count):
            overlap = min(overlap, 1 + min(0.5, pieces / _MANY_PIECES))
        remedy, fix = Remedy(RemedyKind.SPLIT_WORK, text=text), Fix(evens_out=True, overlap=overlap, is_rough=True)
    return _finding(analysis, SMALL_GRID, facts, 1 - 1 / room, [remedy, *others], fix)


def _waits_only_for_memory(analysis: Analyses, *, streams: bool) -> bool:
    """Then the same warps wait as long on more SMs. Without samples, a loop that streams is taken to wait so."""
    limits, stalls = analysis.limits, analysis.totals().stalls
    if not limits or limits.saved_by([Fix(evens_out=True)]) >= MEDIUM_SHARE:
        return False
    return stalls.get(LONG_SCOREBOARD, 0) >= _MOSTLY_MEMORY * sum(stalls.values()) if stalls else streams


def _more_registers(analysis: Analyses) -> list[Remedy]:
    """ptxas saves registers for blocks that never come, and so keeps fewer loads in flight than it could."""
    occupancy, info = analysis.occupancy, analysis.code.info
    most = max((step.registers for step in occupancy.steps if step.warps), default=0) if occupancy else 0
    if most < 2 * (info.registers or most or 1) or is_triton(analysis, analysis.code.instructions[0].offset):
        return []
    bounds = " in place of the launch bounds" if info.max_threads else ""
    text = f"Or try __maxnreg__({most}){bounds}, so that ptxas can keep more loads in flight."
    return [Remedy(RemedyKind.MAX_REGISTERS, most, text=text)]


def _strides_by_block(analysis: Analyses) -> bool:
    sm, instructions = analysis.code.cubin.sm, analysis.code.instructions
    readers = {each.offset for each in instructions if any(is_block_dim_x(operand, sm) for operand in each.operands)}
    return analysis.addresses.strides_by(readers) and not analysis.addresses.strides_by_grid


def _block_size_for(threads: int) -> int:
    """Return the power of two nearest above, and at least two warps."""
    return max(2 * WARP_LANES, 1 << max(0, threads - 1).bit_length())


def _tail_wave(analysis: Analyses, fill: GridFill, threads: int) -> Iterator[Draft]:
    """A busy unit makes the launch as long as the fullest SM's work; latency makes it as long as its waves."""
    waits = analysis.limiter is None or analysis.limiter.unit is Unit.LATENCY
    by_waves = ceil(fill.waves) / fill.waves if fill.waves > 1 and waits else 1
    idle = 1 - 1 / max(by_waves, unevenness(fill))
    if idle < _IDLE_IN_THE_TAIL:
        return
    wave = fill.wave if fill.waves > 1 else fill.sm_count
    fitting = fill.blocks // wave * wave
    facts = LastWave(fill.blocks, fill.blocks - fitting, wave, fill.sm_count)
    smaller = (
        f", or use blocks of {_GOOD_BLOCK} threads, which spread more evenly"
        if threads > 2 * _GOOD_BLOCK and not _cooperate(analysis.code.instructions)
        else ", or cut it into many more"
    )
    text = f"Fit the work into {fitting:,} blocks{smaller}."
    # The last wave's warps have their SMs to themselves, and run somewhat faster.
    fix = Fix(evens_out=True, overlap=by_waves ** (1 if fill.blocks_per_sm == 1 else 0.5))
    found = _finding(analysis, TAIL_WAVE, facts, idle, [Remedy(RemedyKind.GRID_SIZE, fitting, text=text)], fix)
    # If the SMs' work is about even, the tail costs little unless the warps mostly wait, which takes a time to tell.
    is_evident = analysis.limiter or 1 - 1 / unevenness(fill) >= _IDLE_IN_THE_TAIL
    yield found if is_evident else replace(found, severity=Severity.NOTE)


def _small_block(analysis: Analyses, fill: GridFill, group: GroupTime) -> Iterator[Draft]:
    shape, limits = group.shape, analysis.limits
    limit = analysis.limiter.unit if analysis.limiter else Unit.LATENCY
    if shape.threads >= (2 * _GOOD_BLOCK if limit is Unit.BLOCK_LAUNCH else _GOOD_BLOCK) or fill.waves < 1:
        return
    factor = ceil(_GOOD_BLOCK / shape.threads)
    shared = (analysis.code.info.shared_bytes + shape.dynamic_shared_bytes) * factor - analysis.code.info.shared_bytes
    larger = grid_fill(
        analysis.code.info,
        replace(shape, block=(max(_GOOD_BLOCK, shape.threads), 1, 1), dynamic_shared_bytes=shared),
        analysis.measured.gpu,
    )
    warps = fill.blocks_per_sm * fill.block_warps
    better_warps = larger.blocks_per_sm * larger.block_warps if larger else warps
    is_launch_bound = limits.usage[Unit.BLOCK_LAUNCH] >= _BUSY_LAUNCHING if limits else limit is Unit.BLOCK_LAUNCH
    lanes = min(1, shape.threads / WARP_LANES)
    if lanes == 1 and not is_launch_bound and (better_warps <= warps or not (limits or limit is Unit.LATENCY)):
        return
    facts = TinyBlocks(shape.threads, shape.blocks if is_launch_bound else None, warps, better_warps)
    size = 2 * _GOOD_BLOCK if is_launch_bound else _GOOD_BLOCK
    remedy = Remedy(RemedyKind.BLOCK_SIZE, size, text=f"Launch fewer blocks, of {size} threads.")
    gain = max(1, better_warps / warps)
    # Blocks that start slowly never fill an SM, so their warps' waits are no measure.
    overlap = max(gain, size / shape.threads * lanes) if is_launch_bound else gain
    fewer_warps = parts(analysis.code.index_of, 1 - lanes)
    fix = Fix(
        issues=fewer_warps,
        blocks=shape.threads / size,
        overlap=overlap,
        is_rough=_cooperate(analysis.code.instructions),
    )
    found = _finding(analysis, SMALL_BLOCK, facts, 1 - lanes / gain, [remedy], fix)
    # A block of a usual size may as well be too short for its threads' narrow accesses.
    yield found if shape.threads < _GOOD_BLOCK else replace(found, explains=frozenset())


def _declared_small_block(analysis: Analyses) -> Iterator[Draft]:
    """With no recorded launch, the launch bounds may still say that no warp is ever full."""
    info, sm = analysis.code.info, analysis.code.cubin.sm
    bounds = info.required_threads or info.max_threads
    threads = bounds[0] * bounds[1] * bounds[2] if bounds else 0
    if 1 < threads < WARP_LANES and sm in MULTIPROCESSORS and reads_index(analysis, "CTAID"):
        remedy = Remedy(RemedyKind.BLOCK_SIZE, _GOOD_BLOCK, text=f"Launch fewer blocks, of {_GOOD_BLOCK} threads.")
        yield _finding(analysis, SMALL_BLOCK, TinyBlocks(threads, None, 1, 1), 1 - threads / WARP_LANES, [remedy], None)


RULES = (launch_shape,)
