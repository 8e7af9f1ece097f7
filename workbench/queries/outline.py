"""A function's regions as one tree: the user's, each warp role with its loops, and the inlined functions.

A CUTLASS GEMM has hundreds of regions. The outline says which few of them tell what the kernel does.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import filterfalse
from typing import NamedTuple

from ikp_wb.disasm.flow.loops import Loop
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.code.dispatch import dispatch_loop
from ikp_wb.workbench.analysis.code.regions import Region
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.queries.hot import heaviest, share_of

_FEW_REGIONS = 24  # A function with no more shows them all.
_LOOPS_SHOWN = 8
_LONG_WAIT = 0.02  # Of the function's samples, or else of its issues.
_LARGE_CALL = 0.1  # Likewise; with no profile, of its instructions.
_ONLY_HANDS_ON = 0.9  # A function with more of its caller's code than this says nothing new.
_LONG_NAME = 48
_INNERMOST_LIST = re.compile(r"(?<=[\w>)])(?<!\boperator)(<[^<>()]*>|\([^<>()]*\))")


class Item(NamedTuple):
    region: Region
    depth: int
    label: str  # Its name, shortened where it is a template's.
    is_mainloop: bool = False


def outline(analysis: FunctionAnalysis, *, everything: bool = False) -> list[Item]:
    """Return each parent before its children. Where there are very many, leave out all but the telling ones."""
    regions = analysis.regions
    if everything or sum(1 for _ in regions) <= _FEW_REGIONS:
        return [*_structure(analysis, set(regions.loops)), *_calls(analysis, everything=True)]
    return [*structure(analysis), *_calls(analysis, everything=False)]


def structure(analysis: FunctionAnalysis) -> list[Item]:
    """Return the user's regions, the roles, and the heaviest loops and waits. No inlined functions."""
    loops = analysis.regions.loops
    shown = set(heaviest(analysis, (loop for loop in loops if not loop.wait), _LOOPS_SHOWN))
    if mainloop := mainloop_region(analysis):
        shown.add(mainloop)
    for wait in (loop for loop in loops if loop.wait):
        is_long = analysis.measured.values and share_of(analysis, wait.offsets) >= _LONG_WAIT
        if is_long or len(loops) <= _LOOPS_SHOWN or (mainloop and wait.parent == mainloop.name):
            shown.add(wait)
    for loop in reversed(loops):  # Children come after their parents.
        if any(other.parent == loop.name for other in shown):
            shown.add(loop)
    return list(_structure(analysis, shown))


def mainloop_region(analysis: FunctionAnalysis) -> Region | None:
    """Return the loop that is marked as the mainloop. A function's only loop needs no mark."""
    return _region_of(analysis, analysis.mainloop) if len(analysis.regions.loops) > 1 else None


def _region_of(analysis: FunctionAnalysis, loop: Loop | None) -> Region | None:
    pairs = zip(analysis.code.loops, analysis.regions.loops, strict=True)
    return next((region for each, region in pairs if each is loop), None)


def wait_at(analysis: FunctionAnalysis, offset: Offset) -> Region | None:
    """Return the spin-wait that an instruction is part of."""
    if not analysis.code.spin_waits:
        return None
    return next((region for region in analysis.regions.loops if region.wait and offset in region.offsets), None)


def way_in(analysis: FunctionAnalysis, region: Region) -> Offset | None:
    """Return the instruction at which a loop or a wait begins. Other regions have no one way in."""
    if region.wait:
        return region.wait.start
    pairs = zip(analysis.code.loops, analysis.regions.loops, strict=True)
    return next((loop_start(analysis, loop) for loop, each in pairs if each is region), None)


def loop_start(analysis: FunctionAnalysis, loop: Loop) -> Offset:
    """Return the first instruction of a loop whose source line is in the loop too.

    To save a register, the compiler may compute a value again on each trip. That code keeps its line, above the loop.
    """
    statement = analysis.loop_line(loop)

    def is_above(offset: Offset) -> bool:
        line = analysis.user_line(offset)
        return bool(statement and line and line.file == statement.file and line.line < statement.line)

    offsets = list(analysis.code.offsets_in(loop))
    if sum(map(is_above, offsets)) > len(offsets) / 4:  # Its test stands below its body, as in a do-while.
        return loop.header
    return next(filterfalse(is_above, analysis.code.cfg.by_start[loop.header].offsets), loop.header)


def _structure(analysis: FunctionAnalysis, shown: set[Region]) -> Iterator[Item]:
    regions = analysis.regions
    mainloop = mainloop_region(analysis)
    under: dict[Region | None, list[Item]] = {role: [] for role in (*regions.roles, None)}
    dispatch = _region_of(analysis, dispatch_loop(analysis.code)) if regions.roles else None
    role = None
    for loop in (loop for loop in regions.loops if loop in shown and loop is not dispatch):
        # The roles lie inside the dispatch loop, so the tree leaves it out.
        depth = loop.depth - bool(dispatch and loop.start in dispatch.offsets)
        if not depth:
            role = next((each for each in regions.roles if loop.start in each.offsets), None)
        under[role].append(Item(loop, depth + (role is not None), loop.name, loop is mainloop))
    yield from (Item(region, region.depth, region.name) for region in regions.user)
    for role, loops in under.items():
        if role:
            yield Item(role, 0, role.name)
        yield from loops


def _calls(analysis: FunctionAnalysis, everything: bool) -> Iterator[Item]:
    nearest: dict[str | None, Item | None] = {None: None}  # For each region, the nearest shown one that holds it.
    seen: Counter[str] = Counter()
    for region in analysis.regions.inlined:
        caller = nearest[region.name] = nearest.get(region.parent)
        hands_on = caller and len(region.offsets) > _ONLY_HANDS_ON * len(caller.region.offsets)
        label = _short_name(region.name)
        seen[label] += 1  # Those left out count too, so that a label means one region wherever it is printed.
        if everything or (not hands_on and share_of(analysis, region.offsets) >= _LARGE_CALL):
            numbered = f"{label} #{seen[label]}" if seen[label] > 1 else label
            item = nearest[region.name] = Item(region, caller.depth + 1 if caller else 0, numbered)
            yield item


def _short_name(name: str) -> str:
    """Return `Pipeline::wait()` for a long `cutlass::Pipeline<6, ...>::wait<true>(int) const()`."""
    if len(name) <= _LONG_NAME or not name.endswith("()"):
        return name
    lists = 1
    while lists:
        name, lists = _INNERMOST_LIST.subn("", re.sub(r"(?<=[<, ])\(([^<>()]*)\)", r"\1", name))
    return "::".join(name.removesuffix(" const").removesuffix("()").split("::")[-2:]) + "()"
