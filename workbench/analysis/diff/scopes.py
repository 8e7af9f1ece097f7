"""The parts of a function that both builds may have, paired: loops, subroutines, warp roles and the user's regions."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

from ikp_wb.disasm.flow.loops import Loop
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.code.roles import Role
from ikp_wb.workbench.analysis.diff.align import side_by_side
from ikp_wb.workbench.analysis.diff.change import Place, called_in_a_loop
from ikp_wb.workbench.analysis.diff.names import short_routine_name
from ikp_wb.workbench.analysis.function import FunctionAnalysis


@dataclass(frozen=True, slots=True)
class Scope:
    """A side that lacks the part has None."""

    place: Place
    old: Collection[Offset] | None  # Of a loop, without the loops inside it.
    new: Collection[Offset] | None
    depth: int = 0  # How many loops repeat a loop or a subroutine; 0 for anything else.
    each: str = ""  # One run of it: " a trip" or " a call".
    inner: tuple[int, int] = (0, 0)  # How many loops lie right inside a loop, on each side.


def loop_scopes(old: FunctionAnalysis, new: FunctionAnalysis, pairs: Mapping[Loop, Loop]) -> Iterator[Scope]:
    old_regions = dict(zip(old.code.loops, old.regions.loops, strict=True))
    new_regions = dict(zip(new.code.loops, new.regions.loops, strict=True))
    old_inner, new_inner = (Counter(loop.parent for loop in side.code.loops) for side in (old, new))
    for before, after in side_by_side(list(old_regions), list(new_regions), {b: a for a, b in pairs.items()}):
        analysis, regions, loop = (new, new_regions, after) if after else (old, old_regions, before)
        assert loop is not None
        place = Place(regions[loop].name, _header(before), _header(after), analysis.loop_line(loop))
        own = old_regions[before].own if before else None, new_regions[after].own if after else None
        inner = old_inner[before] if before else 0, new_inner[after] if after else 0
        yield Scope(place, *own, depth=analysis.nesting(loop.header), each=" a trip", inner=inner)


def subroutine_scopes(old: FunctionAnalysis, new: FunctionAnalysis) -> Iterator[Scope]:
    """Pair by name the subroutines that a loop calls. Their own loops are scopes of their own."""
    olds, news = _subroutines(old), _subroutines(new)
    for name in {**news, **olds}:
        before, after = olds.get(name), news.get(name)
        if depth := max(side.nesting(offsets[0]) for side, offsets in ((old, before), (new, after)) if offsets):
            yield replace(_scope(called_in_a_loop(name), before, after, new), depth=depth, each=" a call")


def _subroutines(analysis: FunctionAnalysis) -> dict[str, list[Offset]]:
    code = analysis.code
    names = {routine.start: short_routine_name(routine.name, code.info.name) for routine in code.routines[1:]}
    found: dict[str, list[Offset]] = {}
    for block in code.cfg.blocks if names else ():
        if (name := names.get(code.routine_of(block.start).start)) and not code.loops.innermost(block.start):
            found.setdefault(name, []).extend(instruction.offset for instruction in block.instructions)
    return found


def region_scopes(old: FunctionAnalysis, new: FunctionAnalysis) -> Iterator[Scope]:
    """Pair regions by name. If one side has none at all, as with no source, they are left out."""
    olds, news = ({each.name: each.offsets for each in side.regions.user if each.offsets} for side in (old, new))
    for name in {**news, **olds} if olds and news else ():
        yield _scope(f"region {name}", olds.get(name), news.get(name), new)


def role_scopes(old: FunctionAnalysis, new: FunctionAnalysis) -> Iterator[tuple[Role | None, Role | None, Scope]]:
    """Pair roles by name. A role is named for what it does, so as many left over on each side are paired in order."""
    by_name = {role.name: role for role in old.roles}
    old_of = {role: by_name[role.name] for role in new.roles if role.name in by_name}
    old_left = [role for role in old.roles if role not in old_of.values()]
    new_left = [role for role in new.roles if role not in old_of]
    if len(old_left) == len(new_left):
        old_of.update(zip(new_left, old_left, strict=True))
    for before, after in side_by_side(old.roles, new.roles, old_of):
        name, *earlier = dict.fromkeys(role.name for role in (after, before) if role)
        title = f"role {name}" + "".join(f" (was {each})" for each in earlier)
        yield before, after, _scope(title, before.offsets if before else None, after.offsets if after else None, new)


def _scope(
    name: str, before: Collection[Offset] | None, after: Collection[Offset] | None, new: FunctionAnalysis
) -> Scope:
    old_start, new_start = (min(offsets) if offsets else None for offsets in (before, after))
    source = None if new_start is None else new.user_line(new_start)
    return Scope(Place(name, old_start, new_start, source), before, after)


def _header(loop: Loop | None) -> Offset | None:
    return loop.header if loop else None
