"""What to do about a spill: more registers where there are any to be had, or else fewer live values."""

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.analyses import Analyses
from ikp_wb.workbench.analysis.code.occupancy import MAX_REGISTERS, REGISTER_STEP
from ikp_wb.workbench.analysis.code.register_cap import CapCause
from ikp_wb.workbench.analysis.findings.draft import is_triton
from ikp_wb.workbench.model.finding import Remedy, RemedyKind

_WARPGROUP_WARPS = 4
_LARGEST_BLOCK = 1024
_FEWEST_REGISTERS = 24  # That setmaxnreg takes.
_TOO_FEW_FOR_A_TILE = 40  # Registers. A role with no more only moves data.
_RAISE_THE_CAP = {
    CapCause.MAXRREGCOUNT: "Raise -maxrregcount",
    CapCause.MAXNREG: "Raise __maxnreg__",
    CapCause.MAXNREG_OR_OPTION: "Raise __maxnreg__ or -maxrregcount",
    CapCause.LAUNCH_BOUNDS: "Ask for fewer blocks or threads in the launch bounds",
    CapCause.COMPILER: "Write __launch_bounds__(THREADS, 1), so that ptxas takes all the registers it may",
}
_RAISE_THE_CAP_IN_TRITON = dict.fromkeys((CapCause.MAXNREG, CapCause.MAXNREG_OR_OPTION), "Raise maxnreg")
_FEWER = "keep fewer values alive in each thread: a smaller tile or more threads to it, less unrolling."
_FEWER_IN_A_PRODUCER = "keep fewer addresses and counters alive in these warps: work them out again where needed."
_FEWER_IN_TRITON = "keep fewer values alive in each thread: a higher num_warps, or smaller block sizes."
_SMALLER_IN_TRITON = "keep fewer values alive in each program: smaller block sizes, in a loop if need be."


def spill_remedies(analysis: Analyses, peak: Offset) -> list[Remedy]:
    in_triton = is_triton(analysis, peak)
    cause, fewer = analysis.pressure.cap_at(peak).cause, _FEWER
    if in_triton:
        # Where one block already takes all of an SM's registers, more warps only lower the cap.
        is_largest = analysis.occupancy is not None and analysis.occupancy.threads == _LARGEST_BLOCK
        fewer = _SMALLER_IN_TRITON if cause is CapCause.LAUNCH_BOUNDS or is_largest else _FEWER_IN_TRITON
    if cause is CapCause.SETMAXNREG:
        if analysis.pressure.cap_at(peak).registers <= _TOO_FEW_FOR_A_TILE:
            fewer = _FEWER_IN_A_PRODUCER
        more = _more_for_the_role(analysis, peak)
        if more is None:
            text = f"The roles share one pool of registers, with none seen to spare, so {fewer}"
            return [Remedy(RemedyKind.FEWER_LIVE_VALUES, text=text)]
    else:
        more = _higher_cap(analysis, peak, in_triton=in_triton)
    text = f"Or {fewer}" if more else fewer[0].upper() + fewer[1:]
    return [*([more] if more else []), Remedy(RemedyKind.FEWER_LIVE_VALUES, text=text)]


def _higher_cap(analysis: Analyses, peak: Offset, *, in_triton: bool) -> Remedy | None:
    cap, occupancy = analysis.pressure.cap_at(peak), analysis.occupancy
    action = (_RAISE_THE_CAP_IN_TRITON if in_triton else _RAISE_THE_CAP).get(cap.cause)
    if action is None:
        return None
    wanted = min(MAX_REGISTERS, max(analysis.pressure.demand_at(peak), cap.registers + 1))
    if occupancy and (step := next((step for step in occupancy.steps if step.registers >= wanted), None)):
        fewer_warps = f"fit {step.warps} warps an SM, against {occupancy.warps} now"
        price = fewer_warps if step.warps < occupancy.warps else "cost no occupancy"
        return Remedy(
            RemedyKind.MAX_REGISTERS, step.registers, text=f"{action} (up to {step.registers} registers {price})."
        )
    return Remedy(RemedyKind.MAX_REGISTERS, wanted, text=f"{action}.")


def _more_for_the_role(analysis: Analyses, peak: Offset) -> Remedy | None:
    """The roles share the registers that the block was launched with. One warpgroup is taken to have the least."""
    occupancy, own = analysis.occupancy, analysis.pressure.cap_at(peak).registers
    budgets = sorted({role.budget for role in analysis.roles if role.budget})
    if len(budgets) != 2 or own not in budgets or not (occupancy and occupancy.threads):
        return None
    groups = occupancy.threads // (32 * _WARPGROUP_WARPS)
    (other,) = set(budgets) - {own}
    own_groups = 1 if own < other else groups - 1
    if not 0 < own_groups < groups:
        return None
    pool, other_groups = occupancy.registers * groups, groups - own_groups
    unused = _rounded_down((pool - other * other_groups) // own_groups)
    if unused > own:
        return Remedy(RemedyKind.ROLE_REGISTERS, unused, text=f"Raise these warps' setmaxnreg from {own} to {unused}.")
    wanted = _rounded_down(max(analysis.pressure.demand_at(peak), own) + REGISTER_STEP)
    left = _rounded_down((pool - wanted * own_groups) // other_groups)
    others = [role for role in analysis.roles if role.budget == other]
    if (
        wanted <= own
        or left < _FEWEST_REGISTERS
        or any(role.spill_sites or role.peak_registers > left for role in others)
    ):
        return None
    text = f"Raise these warps' setmaxnreg from {own} to {wanted}, and lower the other role's from {other} to {left}."
    return Remedy(RemedyKind.ROLE_REGISTERS, wanted, text=text)


def _rounded_down(registers: int) -> int:
    """Return the most that setmaxnreg can ask for, up to so many."""
    return min(MAX_REGISTERS + 1, registers) // REGISTER_STEP * REGISTER_STEP
