"""Turning PTX and CUDA source into cubins: with ptxas and nvcc where installed, else with NVIDIA's libraries."""

import hashlib
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from ikp_wb.disasm import limits
from ikp_wb.disasm.arch import Arch
from ikp_wb.disasm.atomic import writing
from ikp_wb.disasm.errors import BadInputError, DisasmError
from ikp_wb.disasm.textfile import decode_text
from ikp_wb.disasm.toolchain.cache import Cache
from ikp_wb.disasm.toolchain.compile_libraries import assemble_with_nvjitlink, compile_with_nvrtc
from ikp_wb.disasm.toolchain.flags import for_nvcc, line_info
from ikp_wb.disasm.toolchain.process import find_program, run_tool

_NAMES_ARCH = re.compile(r"(-arch|--gpu-architecture|-gencode|--generate-code)(=|$)")
_STRING_OR_NON_ASCII = re.compile(r'//[^\n]*+|"[^"\n]*+"|[^\0-\x7f]')
_OUR_COPY = re.compile(r"\S*/ikp-wb-\w+/in\.ptx,? ?")
_TOO_NEW = re.compile(r"Unsupported \.(version|target)|is not defined for option 'gpu-name'")
_MAX_LOG_LINES = 20


class Compiled(Struct, frozen=True):
    data: bytes  # A cubin or a fatbin.
    log: str  # The compiler's warnings, which is where ptxas says that it serialized wgmma or dropped setmaxnreg.


def flags_name_arch(flags: Sequence[str]) -> bool:
    return any(map(_NAMES_ARCH.match, flags))


def assemble_ptx(
    ptx: str, origin: str, arch: Arch, flags: Sequence[str], cache: Cache, ptxas: Path | None = None
) -> Compiled:
    """Assemble with line info, which leaves the code as it is and ties each instruction to its PTX line."""
    text = _as_ascii(ptx)
    if (ptxas := ptxas or next(find_program("ptxas"), None)) is None:
        return Compiled(*assemble_with_nvjitlink(text, origin, arch, flags))
    version = run_tool([str(ptxas), "--version"], limits.COMPILE_SECONDS, "its version").stdout.decode(errors="replace")
    key = ("ptxas", version, hashlib.sha256(text).hexdigest(), str(arch), *flags)
    try:
        log, _, data = cache.fetch(lambda: _run_ptxas(ptxas, text, origin, arch, flags), *key).partition(b"\0")
    except BadInputError as refusal:
        if not _TOO_NEW.search(str(refusal)):
            raise
        return _assemble_newer(text, origin, arch, flags, refusal)
    return Compiled(data, log.decode(errors="replace"))


def _assemble_newer(text: bytes, origin: str, arch: Arch, flags: Sequence[str], refusal: BadInputError) -> Compiled:
    """Try nvJitLink on PTX that ptxas is too old for. Triton and PyTorch often bring a newer CUDA than the system's."""
    try:
        data, log = assemble_with_nvjitlink(text, origin, arch, flags)
    except DisasmError as error:
        if isinstance(error, BadInputError) and "could not assemble" in str(error) and not _TOO_NEW.search(str(error)):
            raise
        hint = "Put a newer ptxas on PATH, or: pip install --upgrade nvidia-nvjitlink cuda-python"
        raise BadInputError(str(refusal), hint) from error
    return Compiled(data, f"the ptxas on PATH is too old for it, so nvJitLink assembled it\n{log}")


def compile_source(path: Path, arch: Arch | None, flags: Sequence[str], includes: Sequence[Path]) -> Compiled:
    """Compile a source file's device code with line info. `arch` is None when the flags name one."""
    raw = path.read_bytes()
    if (nvcc := next(find_program("nvcc"), None)) is None:
        return Compiled(*compile_with_nvrtc(decode_text(raw), path, arch, flags, includes))
    with tempfile.TemporaryDirectory(prefix="ikp-wb-") as folder:
        output, source = Path(folder, "out.fatbin"), path.absolute()
        command = [str(nvcc), "-x", "cu", "-fatbin", *line_info(flags), *for_nvcc(flags)]
        if arch is not None:
            virtual = str(arch).replace("sm_", "compute_")
            command += [f"-gencode=arch={virtual},code={arch}"]
        if _needs_copy(source, raw):
            source = _plain_copy(source, raw, Path(folder))
            includes = [Path(folder, "beside"), *includes]
        command += [*(f"-I{include}" for include in includes), "-o", str(output), str(source)]
        log = _run_compiler(command, str(path), "-rdc=true")
        return Compiled(_output(output, "nvcc"), log)


def _needs_copy(source: Path, raw: bytes) -> bool:
    """nvcc reads no UTF-16, and passes the path through a shell, which would run a `$(...)` in it."""
    return b"\0" in raw or re.search(r'[$`"\\,\n]', str(source)) is not None


def _plain_copy(source: Path, raw: bytes, folder: Path) -> Path:
    quoted = "".join(
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:03o}" for byte in bytes(source)
    )
    copy = folder / "source.cu"
    copy.write_text(f'#line 1 "{quoted}"\n{decode_text(raw)}', encoding="utf-8")
    (folder / "beside").symlink_to(source.parent)
    return copy


def _run_ptxas(ptxas: Path, text: bytes, origin: str, arch: Arch, flags: Sequence[str]) -> bytes:
    with tempfile.TemporaryDirectory(prefix="ikp-wb-") as folder:
        source, output = Path(folder, "in.ptx"), Path(folder, "out.cubin")
        with writing(source):
            source.write_bytes(text)
        command = [str(ptxas), f"-arch={arch}", *line_info(flags), *flags, "-o", str(output), str(source)]
        log = _run_compiler(command, f"{origin} for {arch}", "--compile-only")
        return log.encode().replace(b"\0", b"") + b"\0" + _output(output, "ptxas")


def _run_compiler(command: list[str], subject: str, relocatable: str) -> str:
    """Return the compiler's log. Code that calls into other files is compiled again, with the flag `relocatable`."""
    done = run_tool(command, limits.COMPILE_SECONDS, subject)
    if done.returncode != 0 and b"Unresolved extern" in done.stderr:
        done = run_tool([*command, relocatable], limits.COMPILE_SECONDS, subject)
    log = _OUR_COPY.sub("", (done.stdout + done.stderr).decode(errors="replace").strip())
    if done.returncode != 0:
        failure = f"{Path(command[0]).name} could not compile {subject}:"
        raise BadInputError("\n".join([failure, *log.split("\n")[:_MAX_LOG_LINES]]))
    return log


def _output(path: Path, tool: str) -> bytes:
    if not path.is_file():
        raise BadInputError(f"{tool} wrote no device code", "Check the flags after --.")
    return path.read_bytes()


def _as_ascii(ptx: str) -> bytes:
    """ptxas refuses non-ASCII even in a comment. Paths keep theirs as octal escapes, as nvcc writes them."""

    def replace(match: re.Match[str]) -> str:
        if match[0].startswith('"'):
            return "".join(chr(byte) if byte < 128 else f"\\{byte:03o}" for byte in match[0].encode(errors="replace"))
        return match[0].encode("ascii", errors="replace").decode()

    return (ptx if ptx.isascii() else _STRING_OR_NON_ASCII.sub(replace, ptx)).encode()
