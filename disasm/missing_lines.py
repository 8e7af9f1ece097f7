"""Lines for the instructions that ptxas leaves out of its line tables.

A table's row holds until the next one, so an instruction with no row gets the line of whatever stands before it. That
happens to most warpgroup MMAs, to spin-waits, and to the branches that close loops. Triton 3.6 also leaves out the
calls at which a line was inlined.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from ikp_wb.disasm.elf.lines import Chain, Frame, LineMap
from ikp_wb.disasm.flow.spin_waits import SpinWait
from ikp_wb.disasm.ptx.locations import locations
from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.disasm.sass.register_access import access_of
from ikp_wb.disasm.sass.registers import PREDICATES, UNIFORM_PREDICATES

_WGMMA = re.compile(r"\bwgmma\.(?:fence|mma_async\S*?\.m(\d+)n(\d+)k(\d+))")


def is_wgmma(instruction: Instruction) -> bool:
    """ptxas closes some groups with one that has no result, and stands for no statement."""
    return instruction.opcode.endswith("GMMA") and instruction.operands[:1] != ("RZ",)


def wgmma_statements(instructions: Iterable[Instruction], ptx: Sequence[str], table: LineMap) -> dict[Offset, int]:
    """Return the PTX line of each warpgroup MMA.

    The fence before a group does have a row, and the MMAs after it are in the order of the PTX:

        WARPGROUP.ARRIVE            475  wgmma.fence
        FADD R54, R55, R54          424  add.f32
        HGMMA.64x64x16 R56, ...     424, for want of a row: it is the first wgmma.mma_async after line 475
    """
    found: dict[Offset, int] = {}
    group: Iterator[tuple[int, str]] = iter(())
    for instruction in instructions:
        if instruction.mnemonic == "WARPGROUP.ARRIVE":
            # Where ptxas adds a fence of its own, it gives it the MMA's line.
            line = next((frame.line for frame in table.at(instruction.offset)), 0)
            if 0 < line <= len(ptx) and _WGMMA.search(ptx[line - 1]):
                group = _group_from(ptx, line)
        elif is_wgmma(instruction):
            line, shape = next(group, (0, ""))
            if shape in instruction.modifiers:
                found[instruction.offset] = line
            else:
                group = iter(())  # The two are out of step until the next fence.
    return found


def _group_from(ptx: Sequence[str], first: int) -> Iterator[tuple[int, str]]:
    """Yield the line and the shape of each MMA from a line on, as far as the next fence."""
    for number in range(first, len(ptx) + 1):
        for statement in _WGMMA.finditer(ptx[number - 1]):
            if statement[1]:
                yield number, "x".join(statement.groups())
            elif number > first:
                return


def wgmma_sources(
    statements: Mapping[Offset, int],
    instructions: Iterable[Instruction],
    ptx: Sequence[str],
    tables: tuple[LineMap, LineMap],
    original_ptx: Callable[[], str],
) -> dict[Offset, Chain]:
    """Return each MMA's source: by the `.loc` before its statement, or else by the PTX just before it.

    The PTX that a cubin embeds has lost its `.loc`s, so the first needs the PTX that the cubin was built from.
    """
    source_table, ptx_table = tables
    by_line: dict[int, Chain] = {}
    for instruction in instructions:
        if not instruction.opcode.endswith("GMMA") and (row := ptx_table.at(instruction.offset)):
            by_line.setdefault(row[0].line, source_table.at(instruction.offset))
    known_lines = sorted(by_line)
    original = original_ptx().split("\n")
    is_same_ptx = all(line <= len(original) and "wgmma.mma_async" in original[line - 1] for line in statements.values())
    located = locations(original, set(statements.values())) if is_same_ptx else {}
    functions = {frame[:2]: frame.function for chain in by_line.values() for frame in chain}
    found = {}
    for offset, line in statements.items():
        if line in located:
            found[offset] = tuple(Frame(*place, functions.get(place)) for place in located[line])
        else:
            nearby = known_lines[
                bisect_left(known_lines, _fence_before(ptx, line)) : bisect_left(known_lines, line + 1)
            ]
            found[offset] = _shared_call([by_line[each] for each in nearby])
    return {offset: chain for offset, chain in found.items() if chain}


def _fence_before(ptx: Sequence[str], line: int) -> int:
    return next((number for number in range(line, 0, -1) if "wgmma.fence" in ptx[number - 1]), line)


def _shared_call(chains: Sequence[Chain]) -> Chain:
    """The statements before an MMA make its descriptors, in helpers of their own. Return the call that they share.

    The first chain is the fence's, and the last is the nearest.
    """
    shared = chains[-1] if chains else ()
    for earlier in reversed(chains[1:-1][-3:]):
        common = _outer_part_in_common(shared, earlier)
        # Another statement of the same function shares only that function's callers.
        if len(common) < len(chains[0]) - 1 or not common:
            break
        shared = common
    return shared


def _outer_part_in_common(first: Chain, second: Chain) -> Chain:
    while first and first != second[-len(first) :]:
        first = first[1:]
    return first


def wait_sources(waits: Iterable[SpinWait], table: LineMap) -> dict[Offset, Chain]:
    """Give the first try of a spin-wait and its retry loop one chain: that of whichever can be trusted.

    A first try often has no row. A retry loop has none if the one before it comes from the same line of the same
    helper, and then its innermost frame is right, but its callers are the other's.
    """
    found = {}
    for wait in waits:
        retry = sorted(wait.offsets)[2:] if wait.start < wait.loop.header else []  # After the first try and its branch.
        if retry:
            chain = table.at(wait.loop.header)
            is_own = len(chain) == 1 or table.has_row(retry[0], wait.loop.header)
            found.update(dict.fromkeys(wait.offsets, chain if is_own else table.at(wait.start)))
    return found


def comparison_for(branch: Instruction, body: Sequence[Instruction], sm: int) -> Offset:
    """Return the instruction that has the line of a loop's condition, where its closing branch has no row.

        UISETP.GT UP1, UR7, 0x1     399  for (; tiles > 0; --tiles)
        UTCBAR [UR4]                464  pipeline.producer_commit(state);
        BRA.U UP1, 0x2af0           464, for want of a row

    `body` has the loop's instructions that come before the branch.
    """
    condition = access_of(branch, sm).reads & (PREDICATES | UNIFORM_PREDICATES)
    writer = next((each for each in reversed(body) if access_of(each, sm).writes & condition), branch)
    return writer.offset if writer.opcode.endswith("SETP") else branch.offset


def triton_callers(
    sources: Mapping[Offset, Chain], statements: Mapping[Offset, int | None], original_ptx: str
) -> dict[Offset, Chain]:
    """Return the whole chain of each inlined instruction, from the comments in the PTX that the cubin was built from.

    `statements` gives each instruction's line of PTX. A chain is taken only if it starts at the table's line.
    """
    located = locations(original_ptx.split("\n"), set(filter(None, statements.values())))
    chains = {line: tuple(Frame(*place) for place in places) for line, places in located.items() if len(places) > 1}
    return {
        offset: chain
        for offset, line in statements.items()
        if line and (chain := chains.get(line)) and sources[offset] == chain[:1]
    }
