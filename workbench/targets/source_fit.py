"""Whether a local file may be shown as the source that a binary names.

A binary can name any path, and what is shown ends up in reports that people pass on. So a file has to be source code
by its name, and has to fit what the build recorded: its size or its lines, and if it has moved, its kernels.
"""

import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from ikp_wb.disasm.elf.cubin import Cubin, per_cubin
from ikp_wb.disasm.elf.debug_info import debug_info
from ikp_wb.disasm.names.display import own_identifier

_SUFFIXES = re.compile(
    r"\.(cu|cuh|c|cc|cpp|cxx|c\+\+|cppm|h|hh|hpp|hxx|h\+\+|inl|inc|ipp|tpp|tcc|txx|icc|hip|cl|ptx"
    r"|py|jl|rs|zig|d|mojo|slang|f|for|f90|f95|f03|f08|cuf|mlir|ttir|ttgir|llir|ll)",
    re.IGNORECASE,
)
_PYTHON_KERNELS = re.compile(r"\bjit\b|@[\w.]*(kernel|func|dsl_user_op)\b|\bpallas\b")
_DEVICE_CODE = re.compile(r"device|__global__|kernel|cuda|gpu|\bacc\b|\bomp\b", re.IGNORECASE)
# Macros, directives and Fortran's modules give a kernel a name that the file does not spell.
_MAKES_UP_NAMES = re.compile(
    r"##|^[A-Z_]\w*[A-Z]\(|__global__[^(]*\b[A-Z_]{4,}\s*\(|(pragma |!\$)(acc|omp)|\b(?i:subroutine)\b", re.MULTILINE
)
_FUNCTIONS_ASKED = 32  # Enough to tell a file by, and cheap in a library of thousands.
MAX_STRAY_SHARE = 0.1  # A compiler gives a few instructions the line of a comment.


@dataclass(slots=True)
class Usage:
    """What a cubin's line table says of one file."""

    lines: set[int] = field(default_factory=set)  # Those that have code.
    kernels: set[str] = field(default_factory=set)  # The identifiers of the functions that begin in it.


@per_cubin
def usages(cubin: Cubin) -> Mapping[str, Usage]:
    found: defaultdict[str, Usage] = defaultdict(Usage)
    for name in islice(cubin.functions, _FUNCTIONS_ASKED):
        chains = list(filter(None, debug_info(cubin).source_lines(name).chains))
        for frame in (frame for chain in chains for frame in chain if frame.line):
            found[frame.file].lines.add(frame.line)
        if chains and cubin.functions[name].kind == "kernel":
            found[chains[0][-1].file].kernels.add(own_identifier(name))
    return dict(found)


def has_source_suffix(path: Path) -> bool:
    return _SUFFIXES.fullmatch(path.suffix) is not None


def is_named_as_source(path: Path) -> bool:
    """A link must not lead to something else, as from `k.cu` to `.env`. A build system's store has no suffixes."""
    real = Path(os.path.realpath(path))
    is_stored = not real.suffix and re.fullmatch(r"[0-9a-f_-]{16,}", real.name) is not None
    return has_source_suffix(path) and (is_stored or has_source_suffix(real))


def may_hold_kernels(path: Path, text: str, *, size_fits: bool) -> bool:
    """Programs keep their settings in Python files too, and ptxas records the size of any file that PTX names."""
    if path.suffix == ".py":
        return _PYTHON_KERNELS.search(text) is not None
    return size_fits or path.suffix in (".cu", ".cuh") or _DEVICE_CODE.search(text) is not None


def stray_share(usage: Usage, lines: Sequence[str], path: Path) -> float:
    """Return the share of the lines that instructions came from on which the file has no code."""
    if max(usage.lines, default=0) > len(lines):
        return 1
    comment = "#" if path.suffix in (".py", ".jl") else "//"
    texts = (lines[number - 1].strip() for number in usage.lines)
    return sum(not text or text.startswith(comment) for text in texts) / max(len(usage.lines), 1)


def names_fit(usage: Usage, text: str, *, size_fits: bool) -> bool:
    """Return whether the file names one of its kernels. Triton may add to the name of a Python function."""
    if not usage.kernels or (size_fits and _MAKES_UP_NAMES.search(text)):
        return True
    words, defined = set(re.findall(r"\w+", text)), tuple(re.findall(r"\bdef (\w+)", text))
    return any(name in words or name.startswith(defined) for name in usage.kernels)
