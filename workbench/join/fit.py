"""Whether figures that came with no code could have been measured on a function."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from ikp_wb.disasm.arch import Arch
from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.disasm.sass.opcodes import Pipe, Space, Trait, describe
from ikp_wb.workbench.model import metrics
from ikp_wb.workbench.model.accesses import Site, Trace
from ikp_wb.workbench.model.entry import Entry
from ikp_wb.workbench.model.measurements import Measurements
from ikp_wb.workbench.model.profile import ProfiledFunction

_SPACES = {
    metrics.GLOBAL_SECTORS: Space.GLOBAL,
    metrics.GLOBAL_SECTORS_IDEAL: Space.GLOBAL,
    metrics.LOCAL_SECTORS: Space.LOCAL,
    metrics.SHARED_WAVEFRONTS: Space.SHARED,
    metrics.SHARED_WAVEFRONTS_IDEAL: Space.SHARED,
}
_ARITHMETIC = frozenset({Pipe.INTEGER, Pipe.FP16, Pipe.FP32, Pipe.FP64})
_PLAIN_MEMORY = frozenset({Space.GLOBAL, Space.SHARED, Space.LOCAL, Space.CONSTANT})
_SCOREBOARD_STALLS = ("long_scoreboard", "short_scoreboard")
# A few scoreboard samples fall on instructions that wait for none, for reasons that NVIDIA does not document.
_STRAY_SHARE = 0.2
_STRAY_SAMPLES = 20
_FEWEST_REGISTERS = 16  # A launch reports at least so many.


def misfit(profiled: ProfiledFunction, code: Function) -> str | None:
    """Return the first sign that the figures come from other code, or None."""
    return next(_misfits(profiled, code), None)


def has_only_launches(profiled: ProfiledFunction) -> bool:
    """Whether it has nothing by instruction, as from Nsight Systems, so that no code needs to be disassembled."""
    measured = profiled.measurements
    has_figures = measured.values or measured.region_hits or measured.traced
    return not (has_figures or profiled.sass or profiled.counted_blocks or profiled.callees)


def launch_misfits(profiled: ProfiledFunction, entries: Sequence[Entry]) -> dict[Entry, str | None]:
    """Return for each entry why the launches cannot have run it, or None. Of a fatbin's builds, one would be loaded."""
    gpu = profiled.measurements.gpu
    sm = gpu.sm if gpu else None
    archs = {entry: Arch.parse(entry.arch).sm for entry in entries}
    loaded = max((arch for arch in archs.values() if sm and arch <= sm and arch // 10 == sm // 10), default=None)

    def difference(entry: Entry) -> str | None:
        if sm and archs[entry] != loaded:
            return f"it ran on sm_{sm}, and the target is {entry.arch}"
        ran, built = profiled.registers, entry.info.registers
        if ran and built and max(ran, _FEWEST_REGISTERS) != max(built, _FEWEST_REGISTERS):
            return f"it ran with {ran} registers, and the target has {built}"
        return None

    # The first is the one that an error tells of.
    return {entry: difference(entry) for entry in sorted(entries, key=lambda entry: archs[entry] != loaded)}


def broken_flow(executed: Mapping[Offset, int], code: Function, *, may_fall: bool = False) -> str | None:
    """Return a pair of neighbours with unequal counts though every warp that runs one runs the other, or None.

    Counting that stops early can leave the second of them behind, which `may_fall` allows, but never ahead.
    """
    for block in code.cfg.blocks:
        for first, second in pairwise(block.instructions):
            before, after = executed.get(first.offset, 0), executed.get(second.offset, 0)
            if (before < after or (before > after and not may_fall)) and _keeps_warp(first) and _keeps_warp(second):
                return f"`{first.text}` at {first.offset:#x} ran {before:,} times and the next instruction {after:,}"
    return None


def _keeps_warp(instruction: Instruction) -> bool:
    """Whether the instruction surely neither splits, joins nor ends lanes."""
    opcode = describe(instruction.opcode)
    return opcode.pipe in _ARITHMETIC or (opcode.space in _PLAIN_MEMORY and opcode.traits in (Trait.LOAD, Trait.STORE))


def _misfits(profiled: ProfiledFunction, code: Function) -> Iterator[str]:
    measured = profiled.measurements
    step = code.cubin.instruction_bytes
    offsets = {offset for column in (*measured.values.values(), measured.region_hits) for offset in column}
    for offset in sorted(offsets - code.index_of.keys()):
        # Samples can land on the branch that pads a function.
        if offset != code.instructions[-1].offset + step or measured.at(metrics.EXECUTED, offset):
            yield f"it has figures at {offset:#x}, where the target has no instruction"
    for metric, column in measured.values.items():
        for offset in sorted(column.keys() & code.index_of.keys()):
            if not _can_have(code.at(offset), metric):
                yield f"it has {metric.key} at {offset:#x}, where the target has `{code.at(offset).text}`"
    if isinstance(measured.traced, Trace):
        yield from _misplaced_sites(measured.traced, code)
    if profiled.counted_blocks is not None:
        yield from _misplaced_blocks(profiled.counted_blocks, code)
    elif measured.has(metrics.EXECUTED) and not profiled.may_be_cut_off:
        yield from _impossible_counts(measured.values[metrics.EXECUTED], code)
    elif flaw := broken_flow(measured.values.get(metrics.EXECUTED, {}), code, may_fall=True):
        yield flaw
    yield from _stray_stalls(measured, code)


def _misplaced_sites(trace: Trace, code: Function) -> Iterator[str]:
    for site in trace.sites:
        if site.offset is not None and not (site.offset in code.index_of and _reaches(code.at(site.offset), site)):
            yield f"it traced a {site.memory} access at {site.offset:#x}, where the target has none"


def _reaches(instruction: Instruction, site: Site) -> bool:
    opcode = describe(instruction.opcode)
    is_copy = Trait.ASYNC in opcode.traits and opcode.space is not None  # It is both global and shared.
    return is_copy or opcode.space in (site.memory, Space.GENERIC)


def _can_have(instruction: Instruction, metric: metrics.Metric) -> bool:
    opcode = describe(instruction.opcode)
    if Trait.UNKNOWN in opcode.traits:
        return True
    if metric in _SPACES:
        # Generic accesses and copies between two spaces count under either.
        plain = opcode.space in _PLAIN_MEMORY and opcode.traits in (Trait.LOAD, Trait.STORE)
        return opcode.space == _SPACES[metric] if plain else opcode.pipe not in _ARITHMETIC
    return metric not in (metrics.DIVERGENT, metrics.TAKEN, metrics.NOT_TAKEN) or opcode.pipe is Pipe.CONTROL


def _impossible_counts(executed: Mapping[Offset, int], code: Function) -> Iterator[str]:
    if flaw := broken_flow(executed, code):
        yield flaw
    for block in code.cfg.blocks:
        last = block.instructions[-1]
        onward = any(executed.get(start) for start in block.successors)
        ends = describe(last.opcode).traits & (Trait.EXIT | Trait.TRAP | Trait.CALL | Trait.RETURN)
        if executed.get(last.offset) and block.successors and not onward and not ends:
            yield f"`{last.text}` at {last.offset:#x} ran, and nothing that can follow it did"


def _misplaced_blocks(blocks: Mapping[Offset, int], code: Function) -> Iterator[str]:
    for start, length in blocks.items():
        if start in code.index_of:
            inside = code.instructions[code.index_of[start] :][:length]
            if len(inside) < length or any(Trait.JUMP in describe(each.opcode).traits for each in inside[:-1]):
                yield f"its block of {length} instructions at {start:#x} is not a block of the target"


def _stray_stalls(measured: Measurements, code: Function) -> Iterator[str]:
    waits = {
        offset: sum(reasons.get(reason, 0) for reason in _SCOREBOARD_STALLS)
        for offset, reasons in measured.stalls.items()
        if offset in code.index_of
    }
    stray = {offset: samples for offset, samples in waits.items() if _waits_for_nothing(code, offset)}
    if sum(stray.values()) > max(_STRAY_SAMPLES, _STRAY_SHARE * sum(waits.values())):
        worst = max(stray, key=stray.__getitem__)
        yield f"warps waited for a scoreboard at {worst:#x}, where the target's `{code.at(worst).text}` waits for none"


def _waits_for_nothing(code: Function, offset: Offset) -> bool:
    instruction = code.at(offset)
    before = describe(code.instructions[max(0, code.index_of[offset] - 1)].opcode)
    # A wait for a DEPBAR or a constant shows as a scoreboard stall with no bit in the mask.
    if instruction.control.wait_mask or Trait.FENCE in before.traits or not before.known or "c[" in instruction.text:
        return False
    return _keeps_warp(instruction) or describe(instruction.opcode).pipe is Pipe.UNIFORM
