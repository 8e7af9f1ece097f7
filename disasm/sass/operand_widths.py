"""How many registers each operand spans. A listing names only the first: `LDG.E.128 R16` writes R16 to R19."""

import re
from collections.abc import Callable
from typing import TypeAlias

from ikp_wb.disasm.sass.instruction import Instruction

# One width for each operand that is not a predicate, in order; those left out are 1. An address's is its base's.
Widths: TypeAlias = tuple[int, ...]
Modifiers: TypeAlias = tuple[str, ...]

_BITS = {"U8": 8, "S8": 8, "U16": 16, "S16": 16, "128": 128, "256": 256}
_BITS |= dict.fromkeys(("64", "U64", "S64", "F64", "F32x2", "F16x4", "BF16x4", "E4M3x8", "E5M2x8"), 64)
_BITS |= dict.fromkeys(("F32x4", "F16x8", "BF16x8", "E4M3x16", "E5M2x16"), 128)
_ELEMENT_BITS = {"TF32": 32, "S4": 4, "U4": 4}
_COORDINATES = {"1D": 1, "1D_BUFFER": 1, "2D": 2, "3D": 3, "4D": 4, "5D": 5, "CUBE": 3, "1D_ARRAY": 2, "2D_ARRAY": 3}
_COORDINATES |= {"ARRAY_1D": 2, "ARRAY_2D": 3, "ARRAY_3D": 4, "ARRAY_CUBE": 4}
_MMA_SHAPE = re.compile(r"(16|8)x?(8)x?(\d+)")
_WARPGROUP_SHAPE = re.compile(r"64x(\d+)x\d+")
_WARP = 32


def widths(instruction: Instruction, sm: int) -> Widths:
    """Return the widths of the instruction's operands, predicates left out."""
    if rule := _BY_MODIFIERS.get(instruction.opcode):
        return rule(instruction.modifiers)
    if general := _BY_INSTRUCTION.get(instruction.opcode):
        return general(instruction, sm)
    return ()


def access_bytes(modifiers: Modifiers) -> int:
    """Return how many bytes a load or store with these modifiers moves for each lane."""
    return next((_BITS[modifier] for modifier in modifiers if modifier in _BITS), 32) // 8


def _data(modifiers: Modifiers) -> int:
    return max(1, access_bytes(modifiers) // 4)


def _address(modifiers: Modifiers) -> int:
    return 2 if "E" in modifiers else 1


def _first(modifiers: Modifiers, table: dict[str, int], default: int = 1) -> int:
    return next((table[modifier] for modifier in modifiers if modifier in table), default)


def _load(modifiers: Modifiers) -> Widths:
    data = _data(modifiers)
    return (4, 4, 2) if data == 8 else (data, _address(modifiers))


def _store(modifiers: Modifiers) -> Widths:
    data = _data(modifiers)
    return (2, 4, 4) if data == 8 else (_address(modifiers), data)


def _atomic(modifiers: Modifiers) -> Widths:
    data = _data(modifiers)
    return data, _address(modifiers), data, data


def _atomic_with_any_result(instruction: Instruction, _sm: int) -> Widths:
    """Blackwell's ATOMS.CAST returns only a predicate."""
    first, second = instruction.operands[:2]
    return _atomic(instruction.modifiers)[first.startswith("P") and "[" in second :]


def _uniform_load(instruction: Instruction, _sm: int) -> Widths:
    """The source is an index into a constant bank, or a whole address."""
    data = _data(instruction.modifiers)
    source = 2 if any(operand.startswith("[") for operand in instruction.operands) else 1
    return (4, 4, source) if data == 8 else (data, source)


def _alike(modifiers: Modifiers) -> Widths:
    return (_data(modifiers),) * 4


def _multiply(modifiers: Modifiers) -> Widths:
    """IMAD.HI keeps only the high word, but still adds a pair."""
    return (2, 1, 1, 2) if "WIDE" in modifiers else (1, 1, 1, 2) if "HI" in modifiers else ()


def _float_words(modifiers: Modifiers) -> int:
    return 2 if "F64" in modifiers else 1


def _integer_words(modifiers: Modifiers) -> int:
    return 2 if "S64" in modifiers or "U64" in modifiers else 1


def _float_to_float(modifiers: Modifiers) -> Widths:
    return tuple(2 if modifier == "F64" else 1 for modifier in modifiers if re.fullmatch(r"B?F\d\d", modifier))


def _matrices(modifiers: Modifiers) -> int:
    """A 16x16 matrix of bytes fills two registers a lane, where the others fill one."""
    return _first(modifiers, {"2": 2, "4": 4}) * (2 if "MT1616" in modifiers else 1)


def _tensor_memory(modifiers: Modifiers) -> int:
    repeats = next((int(modifier[1:]) for modifier in modifiers if re.fullmatch(r"x\d+", modifier)), 1)
    return repeats * _first(modifiers, {"16dp128bit": 2, "16dp256bit": 4})


def _bulk_copy(modifiers: Modifiers) -> Widths:
    """A shared-memory destination is followed by its mbarrier's address."""
    return 2, 2 if modifiers[1:2] == ("G",) else 1


def _tensor_copy(leading: int) -> Callable[[Modifiers], Widths]:
    """The first operand holds `leading` shared-memory addresses, then the coordinates."""
    return lambda modifiers: (leading + _first(modifiers, _COORDINATES, 0) + 3 * _scatters(modifiers), 2)


def _scatters(modifiers: Modifiers) -> bool:
    return "GATHER4" in modifiers or "SCATTER4" in modifiers


def _mbarrier(modifiers: Modifiers) -> Widths:
    if "ARRIVE" in modifiers or "TCNT" in modifiers:
        return (2,)
    return _atomic(modifiers)


def _surface_data(modifiers: Modifiers) -> int:
    formatted = _first(modifiers, {"R": 1, "RG": 2}, 4)
    return formatted if "P" in modifiers else _data(modifiers)


def _surface_atomic(modifiers: Modifiers) -> Widths:
    data = _data(modifiers)
    return data, _first(modifiers, _COORDINATES), data * (2 if "CAS" in modifiers else 1)


def _mma(instruction: Instruction, _sm: int) -> Widths:
    """Each matrix of D = A * B + C is spread evenly over the warp's lanes."""
    modifiers = instruction.modifiers
    shape = next(filter(None, map(_MMA_SHAPE.fullmatch, modifiers)), None)
    if shape is None or any(modifier.startswith("STEP") for modifier in modifiers):
        return 2, 2, 2, 2
    m, n, k = map(int, shape.groups())
    usual = {"HMMA": 16, "IMMA": 8, "QMMA": 8, "OMMA": 4, "BMMA": 1, "DMMA": 64}[instruction.opcode]
    element = _first(modifiers, _ELEMENT_BITS, usual)
    halves = next((modifier for modifier in modifiers if modifier in ("F16", "F32")), "") == "F16"
    accumulator = m * n * (64 if usual == 64 else 16 if halves else 32) // (32 * _WARP)
    a, b = m * k * element // (32 * _WARP), n * k * element // (32 * _WARP)
    return accumulator, a // 2 if "SP" in modifiers else a, b, accumulator


def _warpgroup_mma(instruction: Instruction, _sm: int) -> Widths:
    """A is four registers or a descriptor; the descriptors sit in four uniform registers either way."""
    shape = next(filter(None, map(_WARPGROUP_SHAPE.fullmatch, instruction.modifiers)), None)
    halves = next((modifier for modifier in instruction.modifiers if modifier in ("F16", "F32")), "") == "F16"
    accumulator = int(shape[1]) // (4 if halves else 2) if shape else 1
    a_in_registers = not instruction.operands[1].startswith("gdesc")
    return (accumulator, 4, 4, accumulator) if a_in_registers else (accumulator, 4, accumulator)


def _tensor_memory_mma(instruction: Instruction, _sm: int) -> Widths:
    """The sixth operand is a pair of scale addresses, or a mask of the lanes to leave alone."""
    a, *rest = instruction.operands
    scaled = len(rest) > 4 and rest[4].startswith("tmem")
    modifiers = instruction.modifiers
    last = 2 if scaled or "WS" in modifiers else 8 if "2CTA" in modifiers else 4
    return 2 if a.startswith("gdesc") else 1, 2, 1, 1, 1, last


def _packed_floats(instruction: Instruction, _sm: int) -> Widths:
    """A source marked .F32 is one value, used for both halves."""
    return 2, *(2 if "F32x2" in operand else 1 for operand in instruction.operands[1:])


def _texture(instruction: Instruction, sm: int) -> Widths:
    """The results fill two pairs, the second operand first. The arguments are split over two operands."""
    operands, modifiers = instruction.operands, instruction.modifiers
    at = next((index for index, operand in enumerate(operands) if operand in _COORDINATES), len(operands) - 1)
    last = operands[-1]
    channels = int(last, 16).bit_count() if at < len(operands) - 1 and last.startswith("0x") else 4
    if "F16" in modifiers:
        channels = (channels + 1) // 2
    results = max(1, channels - 2), min(2, max(1, channels))
    first, second = _texture_arguments(instruction.opcode, modifiers, operands[at])
    if sm < 70:
        return (channels, first, second)
    sources = sum(operand.startswith("R") for operand in operands[:at]) - 2
    handle = 1 if instruction.opcode == "TLD" and sm >= 120 else 2
    return (*results, first, second, handle) if sources > 1 else (*results, first, handle)


def _scalar_texture(instruction: Instruction, _sm: int) -> Widths:
    """Before Volta, the form with two result operands names its channels: RGBA."""
    operands = instruction.operands
    channels = len(operands[-1]) if set(operands[-1]) <= set("RGBA") else 4
    geometry = next((operand for operand in operands if operand in _COORDINATES), "2D")
    arguments = _texture_arguments(instruction.opcode, ("SCR", *instruction.modifiers), geometry)
    return max(1, channels - 2), min(2, channels), *arguments


def _texture_arguments(opcode: str, modifiers: Modifiers, geometry: str) -> tuple[int, int]:
    coordinates = _COORDINATES.get(geometry, 1)
    extras = sum(modifier in ("LL", "LB", "LLA", "LBA", "AOFFI", "DC", "MS") for modifier in modifiers)
    extras += 2 * ("PTP" in modifiers)
    # B says that the texture's handle is an argument; TLD4 first names a channel, which can be B too.
    named = [modifier for modifier in modifiers if modifier != "SCR"]
    handle = "B" in named[opcode.startswith("TLD4") :]
    if opcode == "TXD":
        layered = geometry.startswith("ARRAY")
        return coordinates + handle + ("AOFFI" in modifiers and not layered), 2 * (coordinates - layered)
    if "SCR" in modifiers:  # Scalar form: up to four arguments, two to an operand.
        total = coordinates + extras + handle
        return (2, total - 2) if total > 2 else (1, 1)
    return coordinates, max(1, extras + handle)


def _same(*fixed: int) -> Callable[[Modifiers], Widths]:
    return lambda _: fixed


_RULES: dict[str, Callable[[Modifiers], Widths]] = {
    "LD LDG LDL LDS LDGMC": _load,
    "ST STG STL STS STAS RED REDG REDAS": _store,
    "LDC": lambda modifiers: (_data(modifiers),),
    "LDGSTS": _same(1, 2),
    "QSPC": lambda modifiers: (1, _address(modifiers)),
    "CCTL": lambda modifiers: (_address(modifiers),),
    "LDSM": lambda modifiers: (_matrices(modifiers),),
    "STSM": lambda modifiers: (1, _matrices(modifiers)),
    "MOVM": lambda modifiers: (_first(modifiers, {"M832": 2, "M864": 2}),),
    "LDTM": lambda modifiers: (_tensor_memory(modifiers),),
    "STTM": lambda modifiers: (1, _tensor_memory(modifiers)),
    "MOV UMOV SEL USEL IADD UIADD3 IMNMX UIMNMX ISETP UISETP": _alike,
    "IMAD UIMAD IMUL": _multiply,
    "DADD DMUL DFMA DMNMX DSETP CLMAD": _same(2, 2, 2, 2),
    "DSET": _same(1, 2, 2),
    "F2F UF2F": _float_to_float,
    "F2I UF2I": lambda modifiers: (_integer_words(modifiers), _float_words(modifiers)),
    "I2F UI2F": lambda modifiers: (_float_words(modifiers), _integer_words(modifiers)),
    "FRND": lambda modifiers: (_float_words(modifiers),) * 2,
    "MATCH": lambda modifiers: (1, _data(modifiers)),
    "LEPC ULEPC GETLMEMBASE SETLMEMBASE RET CALL UTMACCTL UBLKPF": _same(2),
    "UCLEA MOV64IUR": _same(2, 2),
    "BMOV RPCMOV": lambda modifiers: (_data(modifiers),) * 2,
    "SYNCS": _mbarrier,
    "UBLKCP UBLKRED": _bulk_copy,
    "UTMALDG": _tensor_copy(2),
    "UTMASTG UTMAREDG": _tensor_copy(1),
    "UTMAPF": _tensor_copy(0),
    "UTCCP": _same(1, 2),
    "UTCATOMSWS": lambda modifiers: (2, 2, 2) if "2CTA" in modifiers and "ALIGN" not in modifiers else (),
    "SULD": lambda modifiers: (_surface_data(modifiers), _first(modifiers, _COORDINATES)),
    "SUST SURED": lambda modifiers: (_first(modifiers, _COORDINATES), _surface_data(modifiers)),
    "SUATOM": _surface_atomic,
}
_GENERAL_RULES: dict[str, Callable[[Instruction, int], Widths]] = {
    "ATOM ATOMG ATOMS": _atomic_with_any_result,
    "ULDC LDCU": _uniform_load,
    "HMMA IMMA QMMA OMMA BMMA DMMA": _mma,
    "HGMMA IGMMA QGMMA BGMMA": _warpgroup_mma,
    "UTCHMMA UTCIMMA UTCQMMA UTCOMMA": _tensor_memory_mma,
    "FADD2 FMUL2 FFMA2": _packed_floats,
    "TEX TLD TLD4 TXD TMML": _texture,
    "TEXS TLDS TLD4S": _scalar_texture,
    "BRX BRXU JMX JMXU": lambda _instruction, sm: (2,) if sm >= 70 else (),
    "CS2R CS2UR": lambda instruction, sm: (2,) if sm >= 70 and "32" not in instruction.modifiers else (),
}
_BY_MODIFIERS = {opcode: rule for opcodes, rule in _RULES.items() for opcode in opcodes.split()}
_BY_INSTRUCTION = {opcode: rule for opcodes, rule in _GENERAL_RULES.items() for opcode in opcodes.split()}
