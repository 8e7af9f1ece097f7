"""Inks for a line of SASS, PTX, TTGIR or source. The text is only ever split, never rewritten."""

import re
from collections.abc import Iterator

from ikp_wb.disasm.sass.instruction import Instruction
from ikp_wb.disasm.sass.opcodes import Pipe, describe
from ikp_wb.tui.look.ink import Ink, Line, Span
from ikp_wb.workbench.support.text import printable

# A group is named for its ink.
_SASS = re.compile(r"(?P<PREDICATE>@?!?\bU?P[0-7T]\b)|(?P<NUMBER>(?<![\w.])-?(?:0x[0-9a-f]+|\d[\d.e+-]*)\b)")
_PTX = re.compile(
    r"(?P<DIM>//.*|(?<!\S)\.\w+)|(?P<PREDICATE>@?!?%p\d+)|(?P<FLOW>^\S+:|\b(?:bra|call|ret|exit)\b\S*)"
    r"|(?P<MEMORY>(?<!\S)(?:ld|st|atom|red|cp)\.[\w.:]+)|(?P<OPCODE>^\s*[a-z][\w.:]*)|(?P<NUMBER>(?<![\w.%$])-?\d\w*)"
)
_TTGIR = re.compile(
    r"(?P<MEMORY>\b(?:tt\.(?:load|store|atomic)\w*|ttn?g\.(?:async|local|tmem|convert_layout)\w*))"
    r"|(?P<GOOD>\b\w+\.\w*(?:dot|mma)\w*)"
    r"|(?P<FLOW>\b(?:scf|cf)\.\w+)|(?P<OPCODE>(?<![\w#!.%])[a-z]+\.[\w.]+)|(?P<REGISTER>%[\w#]+)|(?P<NUMBER>#\w+)"
)
_CODE = (
    r"""(?P<GOOD>"(?:\\.|[^"\\])*")"""
    r"|(?P<PREDICATE>^\s*(?:#\w+|@[\w.]+))"
    r"|(?P<FLOW>\b(?:if|elif|else|for|while|do|switch|case|default|break|continue|return|goto|__sync\w+)\b)"
    r"|(?P<OPCODE>\b(?:__\w+__|auto|bool|char|class|const|constexpr|def|double|extern|float|import|int|long|short"
    r"|static|struct|template|typename|unsigned|void|volatile|\w+_t)\b)|(?P<NUMBER>\b\d[\w.]*)"
)
_CUDA = re.compile(rf"(?P<DIM>//.*|/\*.*?(?:\*/|$)|^\s*\*(?: .*|/|$))|{_CODE}")
_PYTHON = re.compile(rf"(?P<DIM>#.*)|{_CODE}")
_PIPE_INKS = {Pipe.CONTROL: Ink.FLOW, Pipe.MEMORY: Ink.MEMORY, Pipe.TEXTURE: Ink.MEMORY, Pipe.TENSOR: Ink.GOOD}


def sass_line(instruction: Instruction) -> Line:
    guard, mnemonic, operands = printable(instruction.text).partition(instruction.mnemonic)
    ink = _PIPE_INKS.get(describe(instruction.opcode).pipe, Ink.OPCODE)
    return [(guard, Ink.PREDICATE), (mnemonic, ink), *_split(operands, _SASS, Ink.REGISTER)]


def ptx_line(text: str) -> Line:
    return list(_split(printable(re.sub(r"\s+", " ", text).rstrip()), _PTX, Ink.TEXT))


def ttgir_line(text: str) -> Line:
    return list(_split(printable(text), _TTGIR, Ink.TEXT))


def source_line(text: str, path: str = "") -> Line:
    return list(_split(printable(text.expandtabs(4).rstrip()), _PYTHON if path.endswith(".py") else _CUDA, Ink.TEXT))


def _split(text: str, pattern: re.Pattern[str], plain: Ink) -> Iterator[Span]:
    end = 0
    for match in pattern.finditer(text):
        yield text[end : match.start()], plain
        yield match[0], Ink[str(match.lastgroup)]
        end = match.end()
    yield text[end:], plain
