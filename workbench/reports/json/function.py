"""A function in the JSON report. Each key is worked out only if it is asked for."""

from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple

from msgspec import Struct, to_builtins

from ikp_wb.workbench.analysis.code.tensor_cores import TensorMemory
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.analysis.measured.blame import Wait
from ikp_wb.workbench.model.counters import Counters
from ikp_wb.workbench.model.launches import LaunchShape
from ikp_wb.workbench.model.limiter import Limiter
from ikp_wb.workbench.model.measurements import Provenance
from ikp_wb.workbench.queries.triton import fused_operations
from ikp_wb.workbench.reports.json import branches, code, figures, findings, locality, regions, run, spills, timing
from ikp_wb.workbench.reports.json.choice import Choice, narrowed, parse_choice


class Provenances(Struct):
    counts: Provenance | None
    samples: Provenance | None


class Key(NamedTuple):
    type: object  # For the schema.
    value: Callable[[FunctionAnalysis], object]
    full_value: Callable[[FunctionAnalysis], object] | None = None  # Where --full adds to it.


KEYS = {
    "name": Key(str, lambda each: each.entry.name),
    "display_name": Key(str, lambda each: each.entry.display_name),
    "kind": Key(Literal["kernel", "device"], lambda each: each.code.info.kind),
    "arch": Key(str, lambda each: each.entry.arch),
    "origin": Key(str, lambda each: each.entry.origin),
    "registers": Key(int | None, lambda each: each.code.info.registers),
    "stack_bytes": Key(int, lambda each: each.code.info.stack_bytes),
    "shared_bytes": Key(int | None, lambda each: each.code.info.known_shared_bytes),
    "instruction_count": Key(int, lambda each: len(each.code.instructions)),
    "totals": Key(figures.Totals, figures.totals),
    "provenance": Key(Provenances, lambda each: Provenances(each.measured.counts, each.measured.samples)),
    "launches": Key(list[LaunchShape], lambda each: each.measured.shapes),
    "limiter": Key(Limiter | None, lambda each: each.limiter),
    "counters": Key(Counters | None, lambda each: each.measured.counters),
    "groups": Key(list[run.Group], lambda each: run.groups_json(each.time.groups if each.time else ())),
    "locality": Key(locality.Locality | None, locality.locality),
    "findings": Key(list[findings.Finding], findings.findings),
    "metrics": Key(figures.Metrics, figures.metrics),
    "loops": Key(list[regions.Loop], regions.loops),
    "regions": Key(list[regions.Region], regions.regions),
    "roles": Key(list[regions.Role], regions.roles),
    "notable": Key(list[regions.Notable], regions.notable),
    "tensor_memory": Key(TensorMemory | None, lambda each: each.tensor_memory),
    "fused_operations": Key(tuple[str, ...], fused_operations),
    "stall_meanings": Key(dict[str, str] | None, regions.stall_meanings),
    "waits": Key(list[Wait] | None, regions.largest_waits, regions.waits),
    "lines": Key(list[regions.Line], regions.lines),
    "spills": Key(spills.Spills, spills.spills),
    "pressure": Key(spills.Pressure, spills.pressure),
    "occupancy": Key(spills.Occupancy | None, spills.occupancy),
    "branches": Key(list[branches.Branch], branches.branches),
    "convergence_regions": Key(list[branches.ConvergenceRegion], branches.convergence_regions),
    "census": Key(dict[str, int], branches.census),
    "timing": Key(list[timing.Launch] | None, timing.launches, lambda each: timing.launches(each, full=True)),
    "ptx": Key(code.Ptx | None, code.ptx),
    "subroutines": Key(list[code.Subroutine], code.subroutines),
    "calls": Key(list[code.Call], code.calls),
    "blocks": Key(list[code.Block], code.blocks),
    "instructions": Key(list[code.Instruction], code.instructions),
}
ONLY_IN_FULL = ("lines", "blocks", "instructions")  # A function that was measured has `lines` in any case.


def choose_keys(given: Iterable[str]) -> Choice:
    """Return what `--keys` asks for, after what tells one function from another."""
    lists = [given] if isinstance(given, str) else given
    types = {name: key.type for name, key in KEYS.items()} | {"run": run.Run}  # That one is the whole report's.
    return {"name": {}, "arch": {}, **parse_choice(lists, types)}


def function_json(analysis: FunctionAnalysis, *, full: bool = False, keys: Choice | None = None) -> dict[str, Any]:
    function: dict[str, Any] = to_builtins(function_values(analysis, full=full, keys=keys))
    return function


def function_values(analysis: FunctionAnalysis, *, full: bool, keys: Choice | None) -> dict[str, object]:
    """Return `function_json`, but with each value that is kept whole still in its own type."""
    if keys is None:
        keys = {
            name: {}
            for name in KEYS
            if full or name not in ONLY_IN_FULL or (name == "lines" and analysis.measured.values)
        }
    return {name: _value(analysis, KEYS[name], full, inner) for name, inner in keys.items() if name in KEYS}


def _value(analysis: FunctionAnalysis, key: Key, full: bool, inner: Choice) -> object:
    value = key.full_value(analysis) if full and key.full_value else key.value(analysis)
    return narrowed(to_builtins(value), inner) if inner else value
