"""Warp roles: the parts of a specialised kernel that different warps run, such as a producer and its consumers."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from msgspec import Struct

from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.disasm.sass.opcodes import MBARRIER_OPCODES
from ikp_wb.workbench.analysis.code.jobs import CLAIMS_TILE, has_a_job, jobs_of
from ikp_wb.workbench.analysis.code.notable import FETCHES, MULTIPLIES, Feature, feature_of
from ikp_wb.workbench.analysis.code.pressure import Pressure
from ikp_wb.workbench.analysis.code.register_cap import role_caps
from ikp_wb.workbench.analysis.code.spills import Spills

_PRODUCER, _CONSUMER = "producer", "consumer"
_SMALLEST_ROLE = 8  # Instructions. Triton's idle warps pass through shorter stretches between two budgets.


class Role(Struct, frozen=True):
    name: str
    offsets: frozenset[Offset]
    budget: int | None  # The registers a lane has after its `setmaxnreg`; None without one.
    peak_registers: int
    spill_sites: int


def may_have_roles(code: Function) -> bool:
    return any(sets_budget(instruction) or instruction.opcode in MBARRIER_OPCODES for instruction in code.instructions)


def find_roles(code: Function, pressure: Pressure, spills: Spills, taken: Collection[str]) -> tuple[Role, ...]:
    """Return the roles in code order: by `setmaxnreg`, or else by the loops that hand data over through mbarriers.

    `taken` has the names of the user's regions, which are apt to be the very same.
    """
    parts = _by_budget(code) if any(map(sets_budget, code.instructions)) else []
    uses_tensor_memory = any(feature_of(each.opcode) is Feature.TCGEN05 for each in code.instructions)
    # On Blackwell a single warp has a role, and the four of a warpgroup share one budget.
    if (uses_tensor_memory or not parts) and len(arms := _by_structure(code)) > len(parts):
        caps = role_caps(code)
        parts = [(offsets, _budget_of(offsets, caps)) for offsets in arms]
    parts.sort(key=lambda part: min(part[0]))
    if uses_tensor_memory:
        parts = [part for part in parts if has_a_job(code, part[0])]
    members = [offsets for offsets, _ in parts]
    kinds = jobs_of(code, members) if uses_tensor_memory else [_kind(code, offsets) for offsets in members]
    roles = []
    for name, (offsets, budget) in zip(_numbered(kinds), parts, strict=True):
        peak, sites = max(map(pressure.at, offsets)), sum(site.offset in offsets for site in spills.sites)
        roles.append(Role(f"{name} warps" if name in taken else name, offsets, budget, peak, sites))
    return tuple(roles)


def sets_budget(instruction: Instruction) -> bool:
    return instruction.opcode == "USETMAXREG"


def _budget(instruction: Instruction) -> int | None:
    operand = instruction.operands[-1] if instruction.operands else ""
    return int(operand, 16) if operand.startswith("0x") else None


def _budget_of(offsets: Iterable[Offset], caps: Mapping[Offset, int]) -> int | None:
    """Return the budget that most of the blocks run under."""
    budgets = Counter(caps[offset] for offset in offsets if offset in caps)
    return next((budget for budget, _ in budgets.most_common(1)), None)


def _by_budget(code: Function) -> list[tuple[frozenset[Offset], int | None]]:
    """Group the instructions by the `setmaxnreg` last passed. Code that runs under several budgets is in no role."""
    at_entry: dict[Offset, frozenset[Offset | None]] = {code.cfg.blocks[0].start: frozenset({None})}
    reaching: dict[Offset, frozenset[Offset | None]] = {}
    callees = {call.offset: call.routine.start for call in code.calls if call.routine}
    stale = dict.fromkeys(at_entry)

    def reach(start: Offset, sites: frozenset[Offset | None]) -> None:
        if not sites <= at_entry.get(start, frozenset()):
            at_entry[start] = sites | at_entry.get(start, frozenset())
            stale[start] = None

    while stale:
        block = code.cfg.by_start[min(stale)]
        del stale[block.start]
        sites = at_entry[block.start]
        for instruction in block.instructions:
            if sets_budget(instruction):
                sites = frozenset({instruction.offset})
            reaching[instruction.offset] = sites
            if instruction.offset in callees:
                reach(callees[instruction.offset], sites)
        for successor in block.successors:
            reach(successor, sites)
    first_request = _first_requests(code)
    members: defaultdict[Offset, set[Offset]] = defaultdict(set)
    for offset, sites in reaching.items():
        setters = [site for site in sites if site is not None]
        if len(setters) == len(sites) and len({_budget(code.at(site)) for site in setters}) == 1:
            members[first_request[min(setters)]].add(offset)
    large = {site: offsets for site, offsets in members.items() if len(offsets) >= _SMALLEST_ROLE}
    return [(frozenset(offsets), _budget(code.at(site))) for site, offsets in (large or members).items()]


def _first_requests(code: Function) -> dict[Offset, Offset]:
    """Map each `setmaxnreg` to the first request for the same budget that its warps must have passed.

    Triton's main warps ask again before and after their loop, and stay one role.
    """
    requests = list(filter(sets_budget, code.instructions))

    def precedes(earlier: Instruction, later: Instruction) -> bool:
        blocks = code.cfg.block_at(earlier.offset).start, code.cfg.block_at(later.offset).start
        return _budget(earlier) == _budget(later) and (earlier is later or code.dominators.dominates(*blocks))

    passed = {later.offset: [each.offset for each in requests if precedes(each, later)] for later in requests}
    return {later: min(earlier, key=lambda each: len(passed[each])) for later, earlier in passed.items()}


def _by_structure(code: Function) -> list[frozenset[Offset]]:
    """Return the arms that exclude each other, if one fetches and another multiplies, in loops on mbarriers."""
    children: defaultdict[Offset | None, list[Offset]] = defaultdict(list)
    for block in code.cfg.blocks:
        children[code.dominators.immediate(block.start)].append(block.start)
    working = [
        loop.header
        for loop in code.loops
        if loop.parent is None and _hands_over(code.at(offset) for offset in code.offsets_in(loop))
    ]
    arms = {_arm_of(code, header, working) for header in working}
    parts = [frozenset(_dominated(code, arm, children)) for arm in arms]
    kinds = {_kind(code, offsets) for offsets in parts}
    return parts if {_PRODUCER, _CONSUMER} <= kinds else []


def _hands_over(loop: Iterable[Instruction]) -> bool:
    """Whether a loop uses an mbarrier and does more than spin on it."""
    opcodes = [instruction.opcode for instruction in loop]
    return not MBARRIER_OPCODES.isdisjoint(opcodes) and any(
        feature_of(opcode) or opcode in ("LDTM", "STTM", CLAIMS_TILE) for opcode in opcodes
    )


def _arm_of(code: Function, header: Offset, working: Sequence[Offset]) -> Offset:
    """Return the highest dominator of a loop below which every working loop can precede or follow it."""
    following = _reachable(code, header)
    rivals = [other for other in working if other not in following and header not in _reachable(code, other)]
    arm = header
    while (above := code.dominators.immediate(arm)) is not None:
        if any(code.dominators.dominates(above, rival) for rival in rivals):
            break
        arm = above
    return arm


def _reachable(code: Function, start: Offset) -> set[Offset]:
    seen, pending = {start}, [start]
    while pending:
        fresh = set(code.cfg.by_start[pending.pop()].successors) - seen
        seen |= fresh
        pending += fresh
    return seen


def _dominated(code: Function, root: Offset, children: defaultdict[Offset | None, list[Offset]]) -> Iterator[Offset]:
    pending = [root]
    while pending:
        start = pending.pop()
        yield from code.cfg.by_start[start].offsets
        pending += children[start]


def _kind(code: Function, offsets: Iterable[Offset]) -> str:
    features = {feature_of(code.at(offset).opcode) for offset in offsets}
    if features & MULTIPLIES:
        return _CONSUMER
    return _PRODUCER if features & FETCHES else "worker"


def _numbered(kinds: Sequence[str]) -> Iterator[str]:
    seen: Counter[str] = Counter()
    for kind in kinds:
        seen[kind] += 1
        yield f"{kind} {seen[kind]}" if kinds.count(kind) > 1 else kind
