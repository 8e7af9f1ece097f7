"""Shares out the cost of a subroutine that has no source line, such as a division's, among the calls to it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from ikp_wb.disasm.elf.cubin import Routine
from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.code.attribution import Attribution
from ikp_wb.workbench.analysis.code.weights import Weights


class Callers:
    """A call's part is in proportion to how often it ran. That is an estimate: one call may do more than another."""

    def __init__(self, code: Function, attribution: Attribution, weights: Weights) -> None:
        self._code, self._weights = code, weights
        # One that a single line calls already counts under that line.
        builtins = (routine for routine in code.routines[1:] if routine.is_builtin)
        self._lineless = {routine for routine in builtins if not attribution.user_line(routine.start)}
        parts: defaultdict[Offset, dict[Routine, float]] = defaultdict(dict)
        for routine in sorted(self._lineless, key=lambda routine: routine.start):
            for call, part in self._outermost_calls(routine, frozenset()).items():
                parts[call][routine] = part
        self.parts: Mapping[Offset, Mapping[Routine, float]] = dict(parts)  # By the call, from 0 to 1.

    def called_from(self, offsets: Iterable[Offset]) -> dict[Routine, float]:
        """Return the part of each subroutine that some instructions call and do not hold."""
        inside = set(offsets) if self.parts else set()
        found: defaultdict[Routine, float] = defaultdict(float)
        for call in sorted(inside & self.parts.keys()):
            for routine, part in self.parts[call].items():
                if routine.start not in inside:
                    found[routine] += part
        return dict(found)

    def offsets_of(self, routine: Routine) -> list[Offset]:
        span = range(routine.start, routine.end, self._code.cubin.instruction_bytes)
        return [Offset(offset) for offset in span if offset in self._code.index_of]

    def _outermost_calls(self, routine: Routine, callees: frozenset[Routine]) -> dict[Offset, float]:
        calls = [call for call in self._code.calls_to[routine] if call.caller not in callees]
        whole = sum(self._weights.weight(call.offset) for call in calls)
        found: defaultdict[Offset, float] = defaultdict(float)
        for call in calls:
            if weight := self._weights.weight(call.offset):
                is_nested = call.caller in self._lineless
                outer = self._outermost_calls(call.caller, callees | {routine}) if is_nested else {call.offset: 1.0}
                for offset, part in outer.items():
                    found[offset] += part * weight / whole
        return found
