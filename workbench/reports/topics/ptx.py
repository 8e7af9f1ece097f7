"""What the PTX asks for, before ptxas has had its say."""

from ikp_wb.disasm.ptx.summary import PtxFunction
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.reports.table import Column, Kind, Table
from ikp_wb.workbench.reports.topics.topic import Detail, Topic
from ikp_wb.workbench.support.figures import plural

_MIX_SHOWN = {Detail.BRIEF: 4, Detail.NORMAL: 8, Detail.FULL: None}
_COLUMNS = (Column("operation", Kind.TEXT), Column("count"))


def _text(analysis: FunctionAnalysis, detail: Detail) -> list[str]:
    entry = analysis.entry
    was_assembled = entry.ptx is not None and entry.ptx.origin == entry.origin
    if not (was_assembled or detail is Detail.FULL):
        return []
    module, function = analysis.ptx_module, analysis.ptx_function
    if module is None or function is None:
        return []
    mix = [f"{operation} {count:,}" for operation, count in function.mix.items()]
    shown = mix[: _MIX_SHOWN[detail]]
    lines = [f"{plural(function.instruction_count, 'instruction')}: {', '.join(shown + ['...'] * (shown != mix))}"]
    lines += _requests(function)
    if detail is Detail.BRIEF:
        return [f"   PTX: {'; '.join(lines)}"]
    if function.virtual_registers:
        lines.append("virtual registers: " + ", ".join(f"{n:,} {of}" for of, n in function.virtual_registers.items()))
    if function.directives:
        lines.append(", ".join(f".{name} {value}" for name, value in function.directives.items()))
    return [f"PTX {module.version} for {module.target}", *(f"  {line}" for line in lines)]


def _requests(function: PtxFunction) -> list[str]:
    lines = [f"local depot {function.local_bytes:,} B"] if function.local_bytes else []
    if requests := [f"{request.direction} {request.registers}" for request in function.setmaxnreg]:
        lines.append(f"requests setmaxnreg {', '.join(dict.fromkeys(requests))}")
    return lines


def _mix(analysis: FunctionAnalysis) -> Table:
    function = analysis.ptx_function
    return Table(_COLUMNS, list(function.mix.items()) if function else [])


TOPIC = Topic(text=_text, tables={"ptx": _mix})
