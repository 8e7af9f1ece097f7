"""Each instruction's shape: its text without register numbers or code addresses, and with data by value or by name."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from ikp_wb.disasm.flow.cfg import Block, is_call
from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Instruction
from ikp_wb.disasm.sass.opcodes import Pipe, Trait, describe
from ikp_wb.workbench.analysis.diff import data
from ikp_wb.workbench.analysis.diff.names import routine_name

_REGISTER_NUMBER = re.compile(r"(?:(?<=\b[RPB])|(?<=\b(?:U[RP]|SB)))\d+\b")
_SYMBOLIC = re.compile(r"`\(.*\)|32@(?:lo|hi)\(.*\)")
_SYMBOL = re.compile(r"(?<![\w@.$])[A-Za-z_$][\w$.]*")
_CODE_OFFSET = re.compile(r"0x[0-9a-f]+@srel")
_CONSTANT = re.compile(r"\bc\[0x([0-4])\]\s?\[(U?R(?:\d+|Z)?)?\+?(-?0x[0-9a-f]+)?\]")
_NUMBER = re.compile(r"-?0x[0-9a-f]+")
_PROGRAM_COUNTER = ("LEPC", "ULEPC")
_LOOK_BACK = 32  # Instructions between a load from a bank and the move that sets its index.


@dataclass(frozen=True, slots=True)
class Shapes:
    texts: list[str]  # One for each instruction.
    # The name and first value of each variable that the function can read, under whatever the code finds it by.
    values: dict[str | int, tuple[str, str | None]]


def find_shapes(code: Function) -> Shapes:
    shaper = _Shaper(code)
    return Shapes([text for block in code.cfg.blocks for text in shaper.shapes_in(block)], shaper.values)


def without_register_numbers(text: str) -> str:
    return _REGISTER_NUMBER.sub("", text.replace(".reuse", ""))


class _Shaper:
    def __init__(self, code: Function) -> None:
        self._code = code
        self._variables = data.variables_of(code.cubin)
        self._literals = data.literals(code.cubin, code.info.name)
        self._known: dict[str, str] = {}
        self._indexed_banks: set[int] = set()
        self.values: dict[str | int, tuple[str, str | None]] = {}

    def shapes_in(self, block: Block) -> list[str]:
        known = self._known
        shapes = [known.get(instruction.text) or self._shape(instruction) for instruction in block.instructions]
        for index, address, name in self._addresses_in_registers(block):
            shapes[index] = shapes[index].replace(hex(address), name)
        return shapes

    def _shape(self, instruction: Instruction) -> str:
        text = instruction.text
        symbolic = ""
        if "(" in text and (match := _SYMBOLIC.search(text)):
            text, symbolic = text.replace(match[0], "\0"), match[0]
        # Which operands of an unknown opcode are results is a guess, so its registers keep their names.
        if describe(instruction.opcode).known:
            text = without_register_numbers(text)
        if instruction.targets or _names_own_address(instruction.opcode):
            text, symbolic = _without_code_addresses(text, instruction), ""
        if "c[" in text:
            text = _CONSTANT.sub(lambda match: self._constant(match, instruction), text)
        if symbolic:
            text = text.replace("\0", _SYMBOL.sub(self._symbol, _CODE_OFFSET.sub("", symbolic)))
        if "NAN" in text and self._code.cubin.instruction_bytes == 16:  # nvdisasm leaves a NaN's payload out.
            text += f" ({self._encoding[instruction.offset + 4 : instruction.offset + 8][::-1].hex()})"
        else:
            self._known[instruction.text] = text
        return text

    @property
    def _encoding(self) -> bytes:
        return self._code.cubin.code(self._code.info.name)

    def _symbol(self, match: re.Match[str]) -> str:
        function = self._code.info.name
        if match[0] == function:
            return "self"
        return self._variable(match[0]) if self._variables.value(match[0]) else routine_name(match[0], function)

    def _variable(self, symbol: str) -> str:
        label = self._variables.label(symbol)
        if value := self._variables.value(symbol):
            self.values[label] = label, value
        return label

    def _constant(self, match: re.Match[str], instruction: Instruction) -> str:
        bank, offset = int(match[1]), int(match[3] or "0", 16)
        index = f"{match[2]}+" if match[2] and not match[2].endswith("Z") else ""
        parameters = self._code.info.parameters
        if bank == data.PARAMETER_BANK and offset in parameters:
            return f"parameter[{index}{offset - parameters.start:#x}]"
        if bank == data.LITERAL_BANK and not index:
            literal = self._literals[offset : offset + _constant_bytes(instruction)]
            return f"0x{literal[::-1].hex()}" if literal else match[0]
        if index:
            self._note_whole_bank(bank)
        elif found := self._variables.at(bank, offset):
            # One wide load can take in the next variable too.
            symbols = (self._variables.at(bank, at) for at in range(offset, offset + _constant_bytes(instruction)))
            names = dict.fromkeys(self._variable(symbol[0]) for symbol in symbols if symbol)
            return f"{'&' if bank == data.ADDRESS_BANK else ''}{'|'.join(names)}[{found[1]:#x}]"
        return match[0]

    def _note_whole_bank(self, bank: int) -> None:
        """An index that is worked out at run time can reach anything in the bank."""
        if bank in self._indexed_banks:
            return
        self._indexed_banks.add(bank)
        if bank == data.LITERAL_BANK:
            tables = data.literals_without_tables(self._code.cubin, self._code.info.name)
            self.values[f"c[{bank}]"] = "a table of the compiler's", tables.hex()
        elif bank == data.USER_BANK:
            for offset, symbol in self._variables.in_bank(bank):
                self.values[offset] = self._variables.label(symbol), self._variables.value(symbol)

    def _addresses_in_registers(self, block: Block) -> Iterator[tuple[int, int, str]]:
        """Yield the moves that load a return address, or a slot of the address bank: place, number and meaning."""
        size = self._code.cubin.instruction_bytes
        first = 0
        for index, instruction in enumerate(block.instructions):
            if instruction.opcode in _PROGRAM_COUNTER or (instruction.opcode == "CALL" and is_call(instruction)):
                is_return = instruction.opcode == "CALL"
                address = instruction.offset + size * is_return
                nearby = range(first, index) if is_return else range(index, min(index + 8, len(block.instructions)))
                moves = [at for at in nearby if _moved_number(block.instructions[at]) == address]
                yield from ((at, address, "address") for at in (moves[-1:] if is_return else moves[:1]))
                first = index if is_return else first
            elif "c[0x4][R" in instruction.text and "c[0x4][RZ" not in instruction.text:
                yield from self._address_slot(block, index)

    def _address_slot(self, block: Block, load: int) -> Iterator[tuple[int, int, str]]:
        constant = _CONSTANT.search(block.instructions[load].text)
        for index in range(load - 1, max(load - _LOOK_BACK, 0) - 1, -1):
            earlier = block.instructions[index]
            if constant and earlier.operands[:1] == (constant[2],):
                slot = _moved_number(earlier)
                if slot is not None and not constant[3] and (found := self._variables.at(data.ADDRESS_BANK, slot)):
                    yield index, slot, f"&{self._variable(found[0])}"
                    return
                break
        symbols = self._variables.in_bank(data.ADDRESS_BANK)
        names = ascii([self._variable(symbol) for _, symbol in symbols])
        self.values[f"c[{data.ADDRESS_BANK}]"] = "the table of addresses", names


def _without_code_addresses(text: str, instruction: Instruction) -> str:
    """Where a branch leads is compared through the blocks that it leads to."""
    text = text.replace("\0", "label")
    if Trait.INDIRECT in describe(instruction.opcode).traits or not instruction.targets:
        return _NUMBER.sub("label", text)
    head, found, tail = text.rpartition(hex(instruction.targets[0]))
    return f"{head}label{tail}" if found else text


@cache
def _names_own_address(opcode: str) -> bool:
    return opcode in _PROGRAM_COUNTER or Trait.RETURN in describe(opcode).traits


def _constant_bytes(instruction: Instruction) -> int:
    if "128" in instruction.modifiers:
        return 16
    wide = describe(instruction.opcode).pipe is Pipe.FP64 or any(
        modifier.endswith("64") or modifier in ("WIDE", "HI") for modifier in instruction.modifiers
    )
    # A constant is aligned to its size, and only IMAD's addend is wide.
    narrow = instruction.opcode == "IMAD" and not any("c[" in operand for operand in instruction.operands[3:])
    return 8 if wide and not narrow else 4


def _moved_number(instruction: Instruction) -> int | None:
    moves = Trait.MOVE in describe(instruction.opcode).traits or "MOV" in instruction.modifiers
    return int(instruction.operands[-1], 16) if moves and _NUMBER.fullmatch(instruction.operands[-1]) else None
