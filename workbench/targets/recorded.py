"""The code that a recording or a report carries, cut down to what ran: a framework's cubins hold thousands more."""

from collections.abc import Set
from dataclasses import replace
from itertools import compress
from typing import TYPE_CHECKING

from ikp_wb.workbench.targets.module import Module, Workspace
from ikp_wb.workbench.targets.open import open_cubins

if TYPE_CHECKING:
    from ikp_wb.workbench.model.profile import Profile


def open_recorded(profile: "Profile", origin: str, workspace: Workspace) -> list[Module]:
    """Return the functions that the profile names, and those that they reach; all, if it names none of them."""
    modules = open_cubins(profile.cubins.values(), origin, workspace)
    named = {function.name for function in profile.functions}
    # Nsight Compute does not name separately compiled callees, so any device function may be one.
    with_helpers = any(function.callees for function in profile.functions)
    return [kept for module in modules if (kept := _cut(module, named, with_helpers)).functions] or modules


def _cut(module: Module, named: Set[str], with_helpers: bool) -> Module:
    pending = [info.name for info in module.functions if info.name in named or (with_helpers and info.kind == "device")]
    reached = set(pending)
    while pending:
        callees = module.cubin().references.get(pending.pop(), frozenset()) - reached
        reached |= callees
        pending += callees
    kept = [info.name in reached for info in module.functions]
    return replace(
        module,
        functions=tuple(compress(module.functions, kept)),
        instruction_counts=tuple(compress(module.instruction_counts, kept)),
    )
