"""Reading a listing's functions, whichever tool printed it."""

import re
from collections.abc import Iterable
from itertools import islice

from ikp_wb.disasm.arch import Arch
from ikp_wb.disasm.listings.model import ListedFunction, Row, is_local_label
from ikp_wb.disasm.sass.opcodes import describe

_INSTRUCTION = re.compile(
    r"""(?:(?:\[[-\w:]+\]|[-\w]{2}(?::[-\w]{1,2}){4})\s*)?   # Control bits, as CuAssembler and Triton spell them.
    (?:/\*(?:0x)?(?P<offset>[0-9a-fA-F]{1,16})\*/)?\s*\{?\s*
    (?P<text>(?:@!?U?P\w{1,2}\s+)?(?P<opcode>[A-Z][A-Z0-9_]+)(?![^\s.;])(?:[^;/]++|/(?![*/]))*+)(?P<end>;)?""",
    re.VERBOSE,
)
_REGISTER = re.compile(r"\bU?[RP](?:\d+|Z|T)\b")
_WORD = re.compile(r"/\* ?0x([0-9a-fA-F]{16}) ?\*/")
_LABEL = re.compile(r"([\w.$(][^;\"=]*):")
_FUNCTION = re.compile(
    r"Function ?: ?(\S.*?)\s*(?://.*)?$|\.section\s+\.text\.([^,]+),|// function_name(?:_mangled)?=(\S.*)"
)
_NAMED_TARGET = re.compile(r"\bBRA +(?!LBB\d)([A-Za-z_]\w*)\s*;")
_END = re.compile(r"\.{5}|\.section\s|Fatbin \w+ code")
_ARCH = re.compile(r"(?:code for|\.target|arch =)\s+(sm_\d+[af]?)\b")
_ARCH_FLAG = re.compile(r"\.headerflags.*?\bEF_CUDA_SM(\d+)")
_SOURCE = re.compile(r'//## File "(.*?)", line (\d{1,9})')
_JULIA_SOURCE = re.compile(r"; Location (.*):(\d{1,9})$")
_REGISTERS = re.compile(r"\.sectioninfo.*SHI_REGISTERS=(\d{1,3})")
# The resources that nvdisasm prints without -c, and cuobjdump with -res-usage.
_ATTRIBUTE = re.compile(
    r"nvinfo : EIATTR_(REGCOUNT|MIN_STACK_SIZE)\n(?:.*\n){1,7}?.*index@\((.*)\)\n.*\.word\s+(0x[0-9a-f]{1,8})"
)
_SHARED = re.compile(r"\.section\s+\.nv\.shared\.([^,\n]+),.*\n((?:.+\n)*)")
_USAGE = re.compile(r"Function (\S+):\n\s*REG:(\d{1,3}) STACK:(\d{1,9}) SHARED:(\d{1,9})")
_RESERVED_SHARED_BYTES = 1024
_UNBOUNDED_STACK = 0xFFFFFFFF
_ENOUGH_INSTRUCTIONS = 3
_UNNAMED = "listing"


def is_listing(text: str) -> bool:
    found = filter(None, (_instruction(line.strip()) for line in text.split("\n")))
    typical = (match for match in found if describe(match["opcode"]).known)
    sample = list(islice(typical, 100))
    return len(sample) >= _ENOUGH_INSTRUCTIONS and any(_REGISTER.search(match["text"]) for match in sample)


def read_listing(text: str) -> list[ListedFunction]:
    """Return the functions. Where the text has no offsets, as in Compiler Explorer, rows are 16 bytes apart."""
    # Code that was written by hand names its labels as it likes.
    if named := set(_NAMED_TARGET.findall(text)):
        text = re.sub(r"\b[A-Za-z_]\w*(?=:|\s*;)", lambda word: f".L_{word[0]}" if word[0] in named else word[0], text)
        text = re.sub(r"(?<=BRA) +(\.L_\w+)", r" `(\1)", text)
    lines = [line.strip() for line in text.split("\n")]
    reader = _Reader(has_headings=any(map(_FUNCTION.match, lines)))
    for line in filter(None, lines):
        reader.take(line)
    functions = [function for function in reader.functions if function.rows]
    _add_resources(functions, "\n".join(lines))
    return functions


def _instruction(line: str) -> re.Match[str] | None:
    """A word in capitals is no instruction, unless it is an opcode or has an instruction's trappings."""
    match = _INSTRUCTION.match(line)
    if match is None or line.endswith(":"):
        return None
    is_dressed = match["offset"] or (match["end"] and _REGISTER.search(match["text"]))
    return match if is_dressed or describe(match["opcode"]).known or re.match(r"\S+ U?R\d+,", line) else None


class _Reader:
    def __init__(self, *, has_headings: bool) -> None:
        self.functions: list[ListedFunction] = []
        self._has_headings = has_headings  # Without them, a function begins at its symbol's label.
        self._current: ListedFunction | None = None
        self._arch: Arch | None = None
        self._module = 0
        self._labels: list[str] = []  # Those that wait for the next instruction.
        self._source: list[tuple[str, int]] = []

    def take(self, line: str) -> None:
        if instruction := _instruction(line):
            self._add_row(instruction)
        elif heading := _FUNCTION.match(line):
            self._begin(next(filter(None, heading.groups())))
        elif _END.match(line):
            self._current = None
        elif arch := _ARCH.match(line):
            self._arch, self._module, self._current = Arch.parse(arch[1]), self._module + 1, None
        elif flag := _ARCH_FLAG.match(line):
            self._arch = self._arch or Arch(int(flag[1]), "a" if "EF_CUDA_ACCELERATORS" in line else "")
        elif source := _SOURCE.match(line) or _JULIA_SOURCE.match(line):
            self._source += [] if source[1].startswith(".nv_debug_ptx") else [(source[1], int(source[2]))]
        elif label := _LABEL.fullmatch(line.partition("//")[0].rstrip()):
            self._add_label(label[1])
        elif self._current and (registers := _REGISTERS.match(line)):
            self._current.registers = int(registers[1])
        elif self._current and line.startswith(".other") and not self._current.rows:
            self._current.is_kernel = "STO_CUDA_ENTRY" in line
        if self._current and "*/" in line:
            self._current.words += (int(word, 16) for word in _WORD.findall(line))

    def _begin(self, name: str) -> ListedFunction:
        self._current = ListedFunction(name, self._arch, self._module)
        self.functions.append(self._current)
        self._labels = []
        return self._current

    def _add_label(self, label: str) -> None:
        if is_local_label(label) or label.startswith("$"):
            self._labels.append(label)
        elif re.match(r"(for|if|else|while|def)\b", label):
            return  # The Python that some assemblers let stand between instructions.
        elif not self._has_headings and not label.startswith("."):
            self._begin(label)

    def _add_row(self, match: re.Match[str]) -> None:
        function = self._current or self._begin(_UNNAMED)
        if match["offset"]:
            offset = int(match["offset"], 16)
            if function.rows and offset <= function.rows[-1].offset:
                function = self._begin(_UNNAMED)
        else:
            offset = function.rows[-1].offset + 16 if function.rows else 0
        function.arch = self._arch
        text = " ".join(match["text"].split())
        # Before Volta, braces enclose two instructions that issue together.
        text = text.removesuffix("}").rstrip() if text.count("}") > text.count("{") else text
        function.rows.append(Row(offset, text, tuple(self._source) or None))
        function.labels.update(dict.fromkeys(self._labels, offset))
        self._labels, self._source = [], []


def _add_resources(functions: Iterable[ListedFunction], text: str) -> None:
    """A listing of several architectures gives a name's figures several times, in the order of its functions."""
    usages: dict[str, list[tuple[int | None, ...]]] = {}
    for name, *figures in _USAGE.findall(text):
        usages.setdefault(name, []).append(tuple(map(int, figures)))
    attributes = {(name, kind): int(value, 16) for kind, name, value in _ATTRIBUTE.findall(text)}
    shared = {name: sum(map(int, re.findall(r"\.zero\s+(\d{1,9})", body))) for name, body in _SHARED.findall(text)}
    is_linked = "ET_REL" not in text
    for function in functions:
        name = function.name
        if usages.get(name):
            function.registers, function.stack_bytes, function.shared_bytes = usages[name].pop(0)
        elif (name, "REGCOUNT") in attributes and function.module <= 1:
            function.registers, function.shared_bytes = attributes[name, "REGCOUNT"], shared.get(name, 0)
            stack = attributes.get((name, "MIN_STACK_SIZE"))
            function.stack_bytes = None if stack == _UNBOUNDED_STACK else stack
        counts_reserved = is_linked and function.arch is not None and function.arch.sm >= 90
        if counts_reserved and function.shared_bytes and function.shared_bytes >= _RESERVED_SHARED_BYTES:
            function.shared_bytes -= _RESERVED_SHARED_BYTES
