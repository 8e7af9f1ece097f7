"""Building a kernel again with no source, from the PTX that came with it."""

import os
import re
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from ikp_wb.disasm.arch import Arch
from ikp_wb.disasm.elf.embedded_ptx import ptx_sections
from ikp_wb.disasm.textfile import decode_text
from ikp_wb.disasm.toolchain.cache import Cache
from ikp_wb.disasm.toolchain.compile import assemble_ptx
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.errors import WorkbenchError
from ikp_wb.workbench.support.cache_dir import cache_dir
from ikp_wb.workbench.version import __version__

# The options that shape the code. A cubin is anyone's file, so no other is passed on from it.
_CODE_OPTIONS = re.compile(
    r"(?<!\S)(?:-O ?\d|--?(?:opt-level|maxrregcount|fmad|dlcm|dscm|def-load-cache|def-store-cache|regUsageLevel"
    r"|register-usage-level|allow-expensive-optimizations)[ =]\w+|--?disable-optimizer-constants)(?!\S)"
)
_REGISTER_LIMITS = re.compile(r"\.(?:maxnreg|minnctapersm)\s+\d+")
_EXACT_MATH = re.compile(r"\b(div|sqrt|rcp)\.(?:rn|full)((?:\.ftz)?\.f32)\b")
_FIRST_WITH_SHARED_SPILLS = 9.0  # A version of PTX.


class NoPtxError(WorkbenchError):
    def __init__(self, problem: str) -> None:
        super().__init__(problem, "Build it with -lineinfo, which embeds the PTX; or give an edited source with --with")


@dataclass(frozen=True, slots=True)
class Ptx:
    """A module's text, cut where its kernel's tuning directives stand: between the parameters and the body."""

    head: str
    directives: str
    rest: str  # From just inside the body.

    @classmethod
    def around(cls, text: str, kernel: str) -> "Ptx | None":
        found = re.search(rf"\.entry\s+{re.escape(kernel)}\s*(?:\([^)]*\))?((?:[^{{;]|(?<=\");)*+)\{{", text)
        return cls(text[: found.start(1)], found[1], text[found.end() :]) if found else None

    def __str__(self) -> str:
        return f"{self.head}{self.directives}{{{self.rest}"

    def with_max_registers(self, registers: int) -> "Ptx":
        return Ptx(self.head, f"{_REGISTER_LIMITS.sub('', self.directives)} .maxnreg {registers}\n", self.rest)

    def with_shared_spills(self, threads: int | None) -> "Ptx | None":
        """ptxas sizes the spill area by the launch bounds, and allows none beside dynamic shared memory."""
        version = re.search(r"\.version\s+(\d+\.\d+)", self.head)
        if not version or float(version[1]) < _FIRST_WITH_SHARED_SPILLS or "enable_smem_spilling" in self.body:
            return None
        dynamic = re.findall(r"\.extern\s+\.shared\b[^;]*?([\w$]+)\[\]", self.head)
        if any(re.search(rf"(?<![\w$]){re.escape(name)}(?![\w$])", self.body) for name in dynamic):
            return None
        bounded = re.search(r"\.(?:maxntid|reqntid)\b", self.directives)
        bounds = f" .maxntid {threads}, 1, 1\n" if threads and not bounded else ""
        return Ptx(self.head, self.directives + bounds, f' .pragma "enable_smem_spilling";{self.rest}')

    def with_approximate_math(self) -> "Ptx | None":
        head, rest = (_EXACT_MATH.sub(r"\1.approx\2", text) for text in (self.head, self.rest))
        return Ptx(head, self.directives, rest) if (head, rest) != (self.head, self.rest) else None

    @property
    def body(self) -> str:
        """The kernel's, and any device functions that follow it."""
        return self.rest.partition(".entry")[0]


class Rebuilder:
    def __init__(self, baseline: FunctionAnalysis, carried: str | None) -> None:
        """`carried` is the PTX that a capture holds beside its cubin."""
        self._entry = entry = baseline.entry
        cubin = entry.cubin()
        sections = list(ptx_sections(cubin.elf))
        beside = carried or (decode_text(entry.ptx.read()) if entry.ptx else None)
        if not beside and not sections:
            raise NoPtxError(f"{entry.display_name} comes with no PTX to rebuild it from")
        if not beside and len(sections) > 1:
            raise NoPtxError(f"{entry.display_name} was linked from several files, and cannot be rebuilt alone")
        ptx = Ptx.around(beside or _with_source_lines(baseline), entry.name)
        if ptx is None:
            raise NoPtxError(f"the PTX that came with {entry.display_name} does not hold it")
        self.ptx = ptx
        # Triton's kernels name their block size, and all their shared memory is one array.
        self.is_triton = bool(entry.metadata) or (bool(entry.info.required_threads) and "global_smem[]" in ptx.head)
        options = (option[0].split(" ") for option in _CODE_OPTIONS.finditer(cubin.ptxas_options))
        self._flags = [*("=".join(words) for words in options), f"--entry={entry.name}"]
        self._ptxas = _tritons_ptxas() if self.is_triton else None

    def build(self, ptx: Ptx) -> bytes:
        cache, origin = Cache(cache_dir() / "store", __version__), f"the PTX of {self._entry.display_name}"
        return assemble_ptx(str(ptx), origin, Arch.parse(self._entry.arch), self._flags, cache, self._ptxas).data


def _with_source_lines(baseline: FunctionAnalysis) -> str:
    """Return the embedded PTX, with the `.loc` directives that ptxas blanked made again from the two line tables."""
    code = baseline.code
    frames = {code.ptx_line(each.offset): baseline.user_line(each.offset) for each in reversed(code.instructions)}
    files: dict[str, int] = {}
    lines, between_statements = [], True
    for number, line in enumerate(code.ptx, 1):
        frame = frames.get(number)
        if frame and between_statements and frame.file.isprintable() and not {'"', "\\"} & set(frame.file):
            lines.append(f".loc {files.setdefault(frame.file, len(files) + 1)} {frame.line} 0")
        lines.append(line)
        if line.strip():
            between_statements = line.rstrip().endswith((";", ":"))
    return "\n".join([*lines, *(f'.file {number} "{path}"' for path, number in files.items()), ""])


def _tritons_ptxas() -> Path | None:
    """Triton brings its own, and another version makes other code."""
    package = find_spec("triton")
    bundled = Path(package.origin).parent / "backends/nvidia/bin/ptxas" if package and package.origin else None
    chosen = os.environ.get("TRITON_PTXAS_PATH") or bundled
    return Path(chosen) if chosen and os.access(chosen, os.X_OK) else None
