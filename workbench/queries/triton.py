"""Of a Triton kernel: what it fuses, the operation that an instruction likely came from, and its layouts."""

import re

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.disasm.textfile import decode_text
from ikp_wb.disasm.ttgir import IrLine, parse_ttgir
from ikp_wb.workbench.analysis.code.triton_ir import TritonIr
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.queries.fact import Fact
from ikp_wb.workbench.targets.triton_cache import TritonCaches

# Patterns of an opcode, and of the operations that make it.
_MAKERS = (
    ("MMA", r"_dot |tt\.dot|_mma"),
    ("WARPGROUP", r"_dot"),
    ("LDG|UTMALDG", r"tt\.load|global_to_local"),
    ("STG|UTMASTG", r"tt\.store|local_to_global"),
    ("ATOM|^RED", r"tt\.atomic"),
    ("DEPBAR", r"async_wait"),
    ("LDS|STS|BAR", r"convert_layout|local_(load|store|alloc)|tt\.reduce\b"),
    ("SHFL", r"tt\.(reduce|scan)\b|convert_layout"),
    ("MUFU", r"math\.|arith\.divf|extern_elementwise"),
    ("F2F", r"arith\.(trunc|ext)f|fp_to_fp"),
    ("^[FHD](ADD|MUL|FMA|MNMX)", r"arith\.\w+f "),
    ("BRA", r"scf\.(for|if|while)"),
)
_ALIAS = re.compile(r"#\w+(?![\w.])")


def ttgir_of(analysis: FunctionAnalysis) -> TritonIr | None:
    """Return the kernel's IR, if a cache or the recording has it. Each call reads it anew."""
    data = _caches(analysis).ttgir(analysis.code.cubin, analysis.entry.path)
    lines = parse_ttgir(decode_text(data)) if data else []
    # A file that merely has the cubin's name is no IR of this kernel.
    is_its_own = any(f"@{analysis.entry.name}(" in line.text for line in lines)
    return TritonIr(analysis.code, lines) if is_its_own else None


def fused_operations(analysis: FunctionAnalysis) -> tuple[str, ...]:
    """Return the PyTorch operations that Inductor made the kernel from, if that is known."""
    return _caches(analysis).fused_operations(analysis.code.cubin, analysis.entry.path)


def fusion_facts(analysis: FunctionAnalysis) -> list[Fact]:
    names = [operation.removeprefix("aten.") for operation in fused_operations(analysis)]
    return [Fact("fuses", ", ".join(names))] if names else []


def telling_line(analysis: FunctionAnalysis, ir: TritonIr, offset: Offset) -> IrLine | None:
    """Return, of the operations of an instruction's source line, the likeliest to have made it.

    Pipelining copies a load to before its loop, so an instruction in a loop takes the most deeply nested.
    """
    lines, opcode = ir.lines_of(offset), analysis.code.at(offset).opcode
    maker = next((operations for opcodes, operations in _MAKERS if re.search(opcodes, opcode)), "")
    likely = [line for line in lines if re.search(maker, line.text)] or lines
    choose = max if analysis.nesting(offset) else min
    return choose(likely, key=lambda line: len(line.text) - len(line.text.lstrip()), default=None)


def layouts_of(ir: TritonIr, line: IrLine) -> dict[str, str]:
    """Return what the names on a line, such as #blocked1 or #mma, stand for."""
    used = set(_ALIAS.findall(line.text))
    definitions = (other.text.partition(" = ") for other in ir.lines if other.text.startswith("#") and other != line)
    return {name: layout for name, _, layout in definitions if name in used}


def _caches(analysis: FunctionAnalysis) -> TritonCaches:
    return TritonCaches(analysis.sources.finder.embedded, analysis.sources.finder.may_read)
