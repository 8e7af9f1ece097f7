"""What changed in the code of a function and of its loops and regions: spills, size, mix, roles and PTX."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.code.addresses import is_global_load, is_global_store
from ikp_wb.workbench.analysis.code.spills.model import Spills
from ikp_wb.workbench.analysis.code.work import pipe_of, work_of
from ikp_wb.workbench.analysis.diff.change import (
    WHOLE,
    Aspect,
    Basis,
    Change,
    Place,
    Trend,
    from_to,
    relative,
    spill_growth,
)
from ikp_wb.workbench.analysis.diff.scopes import Scope, role_scopes
from ikp_wb.workbench.analysis.function import FunctionAnalysis

_NAMED = 4  # Of the opcodes, or the pipes, that moved most.
_SHORT = 32  # Instructions. One more in a loop of two is a large part of it, and of little note.
_OWN = "its own spills to local memory"


def spill_changes(old: FunctionAnalysis, new: FunctionAnalysis, scopes: Sequence[Scope]) -> Iterator[Change]:
    if not old.spills.traffic and not new.spills.traffic:
        return
    inferred = "inferred" in (old.spills.evidence, new.spills.evidence)
    basis = Basis.ESTIMATED if inferred else Basis.COMPILER
    for scope in scopes:
        before, after = _spills_in(old, scope.old), _spills_in(new, scope.new)
        if before == after:
            continue
        reloads, stores = ((before[op], after[op]) for op in ("load", "store"))
        what = spill_growth(reloads, stores) + scope.each
        size = abs(after.total() - before.total()) / max(len(scope.old or ()), len(scope.new or ()))
        importance = min(76 + 2 * scope.depth + 20 * size, 94) if scope.depth else 47 + 10 * size
        if old.never_ran(scope.old or ()) and new.never_ran(scope.new or ()):
            what, importance = f"{what}; it never ran", 30
        trend = Trend.of_cost(before.total(), after.total())
        first = stores if reloads[0] == reloads[1] else reloads
        yield Change(Aspect.SPILLS, what, importance, trend, scope.place, basis, *first)
    yield from _spill_totals(old.spills, new.spills, basis)


def _spill_totals(old: Spills, new: Spills, basis: Basis) -> Iterator[Change]:
    """Yield a line for each kind of traffic that `analyze` counts apart."""
    olds, news = _spill_bytes(old), _spill_bytes(new)
    kinds = [kind for kind in olds if any(olds[kind]) or any(news[kind])]
    for kind in kinds:
        figures = zip(("spill stores" if kinds == [_OWN] else "stores", "reloads"), olds[kind], news[kind], strict=True)
        if moved := [figure for figure in figures if figure[1] != figure[2]]:
            what = ", ".join(f"{noun} {from_to(was, now)} B" for noun, was, now in moved)
            lead = "in all," if kinds == [_OWN] else f"{kind}:"
            trend = Trend.of_cost(sum(olds[kind]), sum(news[kind]))
            yield Change(Aspect.SPILLS, f"{lead} {what}", 46, trend, WHOLE, basis, *moved[0][1:])


def _spill_bytes(spills: Spills) -> dict[str, tuple[int, int]]:
    return {
        _OWN: (spills.store_bytes, spills.load_bytes),
        "registers saved for callers": (spills.callee_saved_store_bytes, spills.callee_saved_load_bytes),
        "spills in ptxas's own subroutines": (
            spills.builtin_store_bytes,
            spills.builtin_load_bytes,
        ),
        "spills to shared memory": (spills.shared_store_bytes, spills.shared_load_bytes),
    }


def _spills_in(analysis: FunctionAnalysis, offsets: Collection[Offset] | None) -> Counter[str]:
    return Counter(site.op for offset in offsets or () if (site := analysis.spills.site_at(offset)))


def size_changes(old: FunctionAnalysis, new: FunctionAnalysis, scopes: Sequence[Scope]) -> Iterator[Change]:
    for scope in scopes:
        aspect, unit = Aspect.LOOP if scope.depth else Aspect.REGION, f"instructions{scope.each}"
        before, after = _opcodes(old, scope.old or ()), _opcodes(new, scope.new or ())
        was, now = before.total(), after.total()
        base = min(36 + 3 * scope.depth, 45) if scope.depth else 28
        if scope.old is None or scope.new is None:
            what = f"new, with {now:,} {unit}" if scope.new else f"gone; it had {was:,} {unit}"
            yield Change(aspect, what, base + 4, place=scope.place, old=was, new=now)
        elif before != after:
            what = f"{_size(was, now)} {unit} ({_moved_most(before, after)})"
            if scope.inner[0] != scope.inner[1]:  # An inner loop that is unrolled in full becomes part of the trip.
                what += f", besides {from_to(*scope.inner)} inner loops"
            # A trip that is unrolled further is longer and no worse, so this has no trend.
            importance = base + 20 * abs(now - was) / max(was, now, _SHORT)
            yield Change(aspect, what, importance, place=scope.place, old=was, new=now)


def mix_changes(old: FunctionAnalysis, new: FunctionAnalysis) -> Iterator[Change]:
    before, after = (Counter(pipe_of(i).value for i in side.code.instructions) for side in (old, new))
    if before != after:
        was, now = before.total(), after.total()
        what = f"{_size(was, now)} instructions ({_moved_most(before, after)})"
        yield Change(Aspect.MIX, what, 24 + 10 * relative(was, now), old=was, new=now)
    olds, news = (_features(side) for side in (old, new))
    for feature in {**olds, **news}:
        gone, come = olds.get(feature, []), news.get(feature, [])
        if not gone or not come:
            what = f"now uses {feature}" if come else f"no longer uses {feature}"
            place = Place("", min(gone, default=None), min(come, default=None))
            trend = Trend.BETTER if come else Trend.WORSE
            yield Change(Aspect.MIX, f"{what} ({from_to(len(gone), len(come))} instructions)", 74, trend, place)


def width_changes(old: FunctionAnalysis, new: FunctionAnalysis) -> Iterator[Change]:
    """Yield the global loads and stores whose widths changed, as when a vector falls apart into its elements."""
    for name, is_kind in ("loads", is_global_load), ("stores", is_global_store):
        before, after = (
            Counter(8 * (work_of(each).bytes or 0) for each in side.code.instructions if is_kind(each))
            for side in (old, new)
        )
        if before and after and before.keys() != after.keys():
            was, now = (sum(widths.elements()) / widths.total() for widths in (before, after))
            what = f"global {name}: {_widths(before)} to {_widths(after)}"
            is_large = max(was, now) >= 2 * min(was, now)
            yield Change(
                Aspect.MIX, what, 50 if is_large else 26, Trend.of_cost(now, was) if is_large else Trend.NEUTRAL
            )


def _widths(counts: Mapping[int, int]) -> str:
    return " and ".join(f"{count} of {bits} bits" for bits, count in sorted(counts.items()))


def role_changes(old: FunctionAnalysis, new: FunctionAnalysis) -> Iterator[Change]:
    """Yield the warp roles whose register budget was set, moved or dropped."""
    for before, after, scope in role_scopes(old, new):
        if before and after and before.budget != after.budget:
            what = f"setmaxnreg {before.budget or 'none'} to {after.budget or 'none'}"
            yield Change(Aspect.RESOURCES, what, 60, place=scope.place, old=before.budget, new=after.budget)


def _features(analysis: FunctionAnalysis) -> dict[str, list[Offset]]:
    found: dict[str, list[Offset]] = {}
    for notable in analysis.notable():
        found.setdefault(notable.feature.value, []).extend(notable.offsets)
    return found


def ptx_changes(old: FunctionAnalysis, new: FunctionAnalysis) -> Iterator[Change]:
    before, after = old.ptx_function, new.ptx_function
    if before is None or after is None:
        return
    parts = []
    if before.mix != after.mix:
        counts = _size(before.instruction_count, after.instruction_count)
        parts.append(f"{counts} instructions ({_moved_most(before.mix, after.mix)})")
    for noun, was, now in (
        ("virtual registers", sum(before.virtual_registers.values()), sum(after.virtual_registers.values())),
        ("B of local arrays", before.local_bytes, after.local_bytes),
    ):
        if was != now:
            parts.append(f"{from_to(was, now)} {noun}")
    for name in {**before.directives, **after.directives}:
        if before.directives.get(name) != after.directives.get(name):
            parts.append(f".{name} {before.directives.get(name, 'none')} to {after.directives.get(name, 'none')}")
    if parts:
        was, now = before.instruction_count, after.instruction_count
        importance = 50 if after.local_bytes > before.local_bytes else 14
        yield Change(Aspect.PTX, ", ".join(parts), importance, place=Place("PTX"), old=was, new=now)
    elif len(old.code.instructions) != len(new.code.instructions) and not any(map(_has_callees, (old, new))):
        yield Change(
            Aspect.PTX, "the same operations, types aside, and as many virtual registers", 5, place=Place("PTX")
        )


def _has_callees(analysis: FunctionAnalysis) -> bool:
    """Their SASS is part of the function's, and their PTX is not."""
    return not all(routine.is_builtin for routine in analysis.code.routines[1:])


def _size(was: int, now: int) -> str:
    return from_to(was, now) if was != now else f"still {now:,}"


def _opcodes(analysis: FunctionAnalysis, offsets: Collection[Offset]) -> Counter[str]:
    return Counter([analysis.code.at(offset).opcode for offset in offsets])


def _moved_most(before: Mapping[str, int], after: Mapping[str, int]) -> str:
    moves = {name: after.get(name, 0) - before.get(name, 0) for name in sorted({*before, *after})}
    ranked = sorted((name for name in moves if moves[name]), key=lambda name: -abs(moves[name]))
    return ", ".join([f"{name} {moves[name]:+,}" for name in ranked[:_NAMED]] + ["..."] * (len(ranked) > _NAMED))
