"""The code that a recording or a report carries, cut down to what ran: a framework's cubins hold thousands more."""

from collections.abc import Set
from dataclasses import replace
from itertools import compress
from typing import TYPE_CHECKING

from ikp_wb.disasm.arch import Arch
from ikp_wb.disasm.containers.scan import Contents
from ikp_wb.disasm.listings.model import ListedFunction, Row
from ikp_wb.workbench.targets.listed import cubin_units, listed_contents
from ikp_wb.workbench.targets.module import Module, Opened, Workspace
from ikp_wb.workbench.targets.open import open_contents

if TYPE_CHECKING:
    from ikp_wb.workbench.model.profile import Profile, ProfiledFunction


def open_recorded(profile: "Profile", origin: str, workspace: Workspace) -> Opened:
    """Return the functions that the profile names, and those that they reach; all, if it names none of them."""
    units = cubin_units(profile.cubins.values(), origin, workspace)
    opened = open_contents(Contents(units), origin, workspace) if units else Opened()
    held = {info.name for module in opened.modules for info in module.functions}
    if listed := [_listed(function) for function in _only_as_text(profile, held)]:
        opened += open_contents(listed_contents(listed, origin, workspace), origin, workspace)
    named = {function.name for function in profile.functions}
    # Nsight Compute does not name separately compiled callees, so any device function may be one.
    with_helpers = any(function.callees for function in profile.functions)
    ran = [kept for module in opened.modules if (kept := _cut(module, named, with_helpers)).functions]
    return replace(opened, modules=ran or opened.modules)


def carries_code(profile: "Profile") -> bool:
    return bool(profile.cubins or _only_as_text(profile, set()))


def _only_as_text(profile: "Profile", held: Set[str]) -> list["ProfiledFunction"]:
    """Return each distinct function that the profile has as SASS, and in no cubin."""
    named = (each for each in profile.functions if each.name and each.name not in held and not each.cubin_digest)
    return list({(each.name, *each.sass.values()): each for each in named if each.sass}.values())


def _listed(function: "ProfiledFunction") -> ListedFunction:
    gpu = function.measurements.gpu
    # The GPU's architecture may be newer than the code's, but is of its family.
    arch = Arch(gpu.sm) if gpu and gpu.sm else None
    rows = [Row(offset, " ".join(text.rstrip("; ").split())) for offset, text in sorted((function.sass or {}).items())]
    return ListedFunction(
        function.name, arch, rows=rows, registers=function.registers, shared_bytes=function.shared_bytes
    )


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
