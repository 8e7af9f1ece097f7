"""The functions of a cubin that bear on one function's regions: under -rdc or -G, its callers and callees."""

from collections.abc import Collection, Iterator, Mapping

from ikp_wb.disasm.elf.cubin import Cubin, Routine, per_cubin
from ikp_wb.disasm.function import Call, Function, load_functions
from ikp_wb.workbench.analysis.code.regions.ikp_markers import CALL_MARKER

Place = tuple[Function, Routine]


class CallTree:
    """Holds the function, all that can reach it and, for IKP's call markers, all that can reach a marker from there."""

    def __init__(self, code: Function) -> None:
        graph = _call_graph(code.cubin)
        names = _reached(graph.callers, {code.info.name}) if code.info.kind == "device" else {code.info.name}
        if graph.reach_markers:
            names |= graph.reach_markers & _reached(graph.callees, names)
        others = load_functions(code.cubin, sorted(names - {code.info.name}), code.tool)
        self.functions = {function.info.name: function for function in (code, *others)}

    def callees(self, code: Function, call: Call) -> list[Place]:
        """Return where a call can go, among the functions held here. A pointer may lead to any that it could name."""
        if local := code.may_enter(call):
            return [(code, routine) for routine in local]
        names = [call.callee] if call.callee else sorted(code.cubin.indirect_callees.get(code.info.name, ()))
        return [(other, other.routines[0]) for other in map(self.functions.get, names) if other]

    def roots(self) -> Iterator[Place]:
        """Yield the kernels, and the routines that nothing else here calls."""
        called = {
            callee
            for code in self.functions.values()
            for call in code.calls
            for callee in self.callees(code, call)
            if callee != (code, call.caller)
        }
        for code in self.functions.values():
            for routine in code.routines:
                if (code, routine) not in called or (code.info.kind == "kernel" and routine is code.routines[0]):
                    yield code, routine


class _CallGraph:
    """Which of a cubin's functions can call which, by name."""

    def __init__(self, cubin: Cubin) -> None:
        indirect = cubin.indirect_callees
        self.callees = {name: used.union(indirect.get(name, ())) for name, used in cubin.references.items()}
        self.callers: dict[str, list[str]] = {}
        for caller, callees in self.callees.items():
            for name in callees:
                self.callers.setdefault(name, []).append(caller)
        markers = set(filter(CALL_MARKER.search, self.callers))
        self.reach_markers = _reached(self.callers, markers) - markers


_call_graph = per_cubin(_CallGraph)


def _reached(graph: Mapping[str, Collection[str]], names: set[str]) -> set[str]:
    found, pending = set(names), list(names)
    while pending:
        new = set(graph.get(pending.pop(), ())) - found
        found |= new
        pending += new
    return found
