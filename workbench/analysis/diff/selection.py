"""Which functions a comparison must take in, so that no change hides in what it leaves out."""

from collections.abc import Iterable, Sequence

from ikp_wb.disasm.names.display import demangle_all
from ikp_wb.workbench.analysis.diff.names import stable_name
from ikp_wb.workbench.model.entry import Entry

_SKIPPED = "skipped: "  # How opening a target begins its warning about a member that it cannot read.


def with_callees(entries: Sequence[Entry], chosen: Sequence[Entry]) -> list[Entry]:
    """Add what `chosen` may call. Under -rdc a kernel's code stays the same while that of its callees changes."""
    reached = list(chosen)
    if len(chosen) < len(entries):
        by_name: dict[tuple[str, str], list[Entry]] = {}
        for entry in entries:
            by_name.setdefault((entry.name, entry.arch), []).append(entry)
        seen = set(chosen)
        for entry in reached:
            cubin = entry.cubin()
            for name in sorted({*cubin.references[entry.name], *cubin.indirect_callees.get(entry.name, ())}):
                named = by_name.get((name, entry.arch), [])
                callees = [callee for callee in named if callee.origin == entry.origin] or named
                reached += [callee for callee in callees if callee not in seen]
                seen.update(callees)
    return reached


def with_namesakes(entries: Sequence[Entry], chosen: Sequence[Entry], others: Sequence[Entry]) -> list[Entry]:
    """Add the functions that another build's choice, `others`, names and `chosen` does not.

    One pattern can choose differently in two builds: a symbol holds a hash of its path, and a name that is exact in one
    is a regular expression in the other. What only one side chose would pass for added or removed.
    """
    if len(chosen) == len(entries):
        return list(chosen)
    demangle_all(entry.name for entry in (*chosen, *others))
    lacking = {stable_name(entry.name) for entry in others} - {stable_name(entry.name) for entry in chosen}
    if not lacking:
        return list(chosen)
    demangle_all(entry.name for entry in entries)
    return [*chosen, *(entry for entry in entries if stable_name(entry.name) in lacking)]


def other_variants(entries: Sequence[Entry], chosen: Sequence[Entry]) -> list[Entry]:
    """Return the other variants of the chosen Triton kernels. Which one is which shows only among all of them."""
    names, known = {entry.name for entry in chosen if entry.metadata}, set(chosen)
    return [entry for entry in entries if entry.name in names and entry not in known]


def unread_parts(warnings: Iterable[str]) -> list[str]:
    """Return what a target's warnings say could not be read. Any of it may hold functions."""
    return [warning.removeprefix(_SKIPPED) for warning in warnings if warning.startswith(_SKIPPED)]
