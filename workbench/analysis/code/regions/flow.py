"""Carrying regions along control flow: IKP's stack of open regions over the CFG, and any region into what it calls."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from itertools import product

from ikp_wb.disasm.flow.cfg import Block, Cfg
from ikp_wb.disasm.function import Call, Function
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.disasm.sass.opcodes import Trait, describe
from ikp_wb.workbench.analysis.code.regions.call_tree import CallTree, Place
from ikp_wb.workbench.analysis.code.regions.ikp_markers import Event, marker_events
from ikp_wb.workbench.analysis.code.regions.region import Origin, Path, Paths

Stack = tuple[tuple[Origin, int], ...]  # IKP's open regions, outermost first.
_MAX_GUARD_BLOCKS = 8
_MAX_STATES = 256  # At one block. Only markers that do not balance come near it.
_MAX_CALL_DEPTH = 100


@dataclass(frozen=True, slots=True)
class State:
    stack: Stack
    inherited: Path  # The line regions around the calls that led here.


class RegionFlow:
    """`states[function][offset]` holds every state in which an instruction can run."""

    def __init__(self, tree: CallTree, line_paths: Callable[[Function, Offset], Paths]) -> None:
        self._tree = tree
        self._line_paths = line_paths
        self._events = {code: marker_events(code) for code in tree.functions.values()}
        self._calls = {code: {call.offset: call for call in code.calls} for code in tree.functions.values()}
        self._returns: dict[tuple[Place, State], set[Stack]] = {}
        self._begun: dict[tuple[Origin, int], tuple[Function, Offset]] = {}
        self._ended: set[tuple[Origin, int]] = set()
        self.states: defaultdict[Function, defaultdict[Offset, set[State]]] = defaultdict(lambda: defaultdict(set))
        self.problems: dict[tuple[Function, Offset], tuple[int, str]] = {}  # A region's number, and what is wrong.
        for root in tree.roots():
            self._run(root, State((), ()), 0)
        for key in self._begun.keys() - self._ended:
            self.problems[self._begun[key]] = key[1], "begins and never ends"

    def _run(self, place: Place, entered: State, depth: int) -> set[Stack]:
        """Walk a routine from one state, and return the stacks that it can return with."""
        if (place, entered) in self._returns or depth > _MAX_CALL_DEPTH:
            return self._returns.get((place, entered), {entered.stack})
        # Recursion is taken to leave the stack as it found it.
        self._returns[place, entered] = {entered.stack}
        code, routine = place
        returned: set[Stack] = set()
        seen: defaultdict[Offset, set[Stack]] = defaultdict(set)
        pending = [(routine.start, entered.stack)]
        while pending:
            start, stack = pending.pop()
            if stack in seen[start] or len(seen[start]) >= _MAX_STATES:
                continue
            seen[start].add(stack)
            block = code.cfg.by_start[start]
            stacks = self._through(code, block, State(stack, entered.inherited), depth)
            if Trait.RETURN in describe(block.last.opcode).traits:
                returned |= stacks
            pending += [(after, out) for after in _successors(code.cfg, block, self._events[code]) for out in stacks]
        self._returns[place, entered] = returned or {entered.stack}
        return self._returns[place, entered]

    def _through(self, code: Function, block: Block, entered: State, depth: int) -> set[Stack]:
        states = {entered}
        events, calls, known = self._events[code], self._calls[code], self.states[code]
        for offset in block.offsets:
            known[offset] |= states
            if offset in events:
                states = {State(self._apply(code, offset, state.stack), state.inherited) for state in states}
            elif offset in calls:
                after = {stack for state in states for stack in self._call(code, calls[offset], state, depth)}
                states = {State(stack, entered.inherited) for stack in after}
        return {state.stack for state in states}

    def _call(self, code: Function, call: Call, state: State, depth: int) -> set[Stack]:
        callees = self._tree.callees(code, call)
        stacks = {state.stack} if not callees or code.at(call.offset).guard else set()
        for callee, path in product(callees, self._line_paths(code, call.offset)):
            inherited = tuple(dict.fromkeys(state.inherited + path))
            stacks |= self._run(callee, State(state.stack, inherited), depth + 1)
        return stacks

    def _apply(self, code: Function, offset: Offset, stack: Stack) -> Stack:
        event = self._events[code][offset]
        key = event.origin, event.number
        others = tuple(entry for entry in stack if entry != key)
        if event.begins:
            self._begun.setdefault(key, (code, offset))
            if key in stack:
                self.problems[code, offset] = event.number, "begins again before it has ended"
            return (*others, key)
        self._ended.add(key)
        if key not in stack:
            self.problems[code, offset] = event.number, "ends without having begun"
        elif (inner := [number for origin, number in stack if origin is event.origin][-1]) != event.number:
            self.problems[code, offset] = event.number, f"ends inside region {inner}: regions cross"
        return others


def _successors(cfg: Cfg, block: Block, events: Mapping[Offset, Event]) -> Collection[Offset]:
    """A marker runs on one lane, behind a guard, and speaks for the warp: leave out the way around it."""
    if events and len(block.successors) == 2:
        for arm, join in (block.successors, block.successors[::-1]):
            if _is_guarded_marker(cfg, block, arm, join, events):
                return (arm,)
    return block.successors


def _is_guarded_marker(cfg: Cfg, guard: Block, arm: Offset, join: Offset, events: Collection[Offset]) -> bool:
    """Return whether a few blocks with a marker lead from `arm` to `join`, and nowhere else."""
    inside, pending = set[Offset](), [arm]
    while pending:
        start = pending.pop()
        if start == guard.start or len(inside) > _MAX_GUARD_BLOCKS:
            return False
        if start != join and start not in inside:
            inside.add(start)
            if not cfg.by_start[start].successors:
                return False
            pending += cfg.by_start[start].successors
    return any(offset in events for start in inside for offset in cfg.by_start[start].offsets)
