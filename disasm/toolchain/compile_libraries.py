"""Compiling with no toolkit: NVRTC for CUDA source and nvJitLink for PTX, both through cuda-python."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from ikp_wb.disasm.arch import Arch
from ikp_wb.disasm.containers.fatbin import plain_fatbin
from ikp_wb.disasm.errors import BadInputError, ToolError
from ikp_wb.disasm.toolchain.flags import for_nvrtc, line_info

_INSTALL = "In ikp-wb's folder, run: pip install '.[compile]'"
_INTEGERS = "".join(
    f"typedef signed {kind} int{bits}_t; typedef unsigned {kind} uint{bits}_t;"
    for kind, bits in (("char", 8), ("short", 16), ("int", 32), ("long", 64))
)
_STDINT = f"{_INTEGERS} typedef long intptr_t; typedef unsigned long uintptr_t;"
# NVRTC has no host headers, but has built in what kernels usually include these for.
_HEADERS = {
    **dict.fromkeys(["cuda.h", "cuda_runtime.h", "device_launch_parameters.h"], ""),
    **dict.fromkeys(["stdio.h", "cstdio", "math.h", "cmath", "stddef.h", "cstddef", "assert.h", "cassert"], ""),
    "stdint.h": f"#pragma once\n{_STDINT}",
    "cstdint": f"#pragma once\n{_STDINT} namespace std {{ {_STDINT} }}",
}
_Build = tuple[bytes, str]  # The code, and the tool's log.


def compile_with_nvrtc(
    source: str, path: Path, arch: Arch | None, flags: Sequence[str], includes: Sequence[Path]
) -> _Build:
    """Return a cubin, or a fatbin where nvcc's `flags` name several architectures, and the compiler's log."""
    options, named = for_nvrtc(flags)
    archs = [arch] if arch else list(map(Arch.parse, named))
    if not archs:
        raise BadInputError("the flags after -- name no architecture to compile for", "Write it like -arch=sm_90.")
    builds = {each: _compile_once(source, path, [f"-arch={each}", *options], includes) for each in archs}
    data, log = builds[archs[0]]
    return (data if len(archs) == 1 else plain_fatbin({each: cubin for each, (cubin, _) in builds.items()})), log


def _compile_once(source: str, path: Path, flags: Sequence[str], includes: Sequence[Path]) -> _Build:
    with _library("Compiling CUDA source needs nvcc on PATH, or the 'compile' extra"):
        from cuda.bindings import nvrtc

        headers = [text.encode() for text in _HEADERS.values()], [name.encode() for name in _HEADERS]
        _, program = nvrtc.nvrtcCreateProgram(source.encode(), bytes(path.absolute()), len(_HEADERS), *headers)
    options = [*line_info(flags), "-default-device", *flags]
    options += [f"-I{folder}" for folder in (path.absolute().parent, *includes, *_cuda_includes())]
    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [option.encode() for option in options])
        log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
        nvrtc.nvrtcGetProgramLog(program, log)
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            raise BadInputError(
                f"NVRTC could not compile {path}:\n{_text(log)}",
                "NVRTC takes device code only; for a file with host code, put nvcc on PATH.",
            )
        cubin = bytearray(nvrtc.nvrtcGetCUBINSize(program)[1])
        nvrtc.nvrtcGetCUBIN(program, cubin)
    finally:
        nvrtc.nvrtcDestroyProgram(program)
    return bytes(cubin), _text(log)


def assemble_with_nvjitlink(ptx: bytes, origin: str, arch: Arch, flags: Sequence[str]) -> tuple[bytes, str]:
    """Return the cubin and the assembler's log."""
    with _library("Assembling PTX needs ptxas on PATH, or the 'compile' extra"):
        from cuda.bindings import nvjitlink

        nvjitlink.version()
    options = [f"-arch={arch}", "-lineinfo", "-no-cache", *(f"-Xptxas={flag}" for flag in flags)]
    try:
        linker = nvjitlink.create(len(options), options)
    except nvjitlink.nvJitLinkError as error:
        raise BadInputError(f"nvJitLink does not take {' '.join(options)}: {error}") from error
    try:
        nvjitlink.add_data(linker, nvjitlink.InputType.PTX, ptx + b"\0", len(ptx) + 1, "PTX")
        nvjitlink.complete(linker)
        cubin = bytearray(nvjitlink.get_linked_cubin_size(linker))
        nvjitlink.get_linked_cubin(linker, cubin)
        log = bytearray(nvjitlink.get_info_log_size(linker))
        nvjitlink.get_info_log(linker, log)
    except nvjitlink.nvJitLinkError as error:
        log = bytearray(nvjitlink.get_error_log_size(linker))
        nvjitlink.get_error_log(linker, log)
        raise BadInputError(f"nvJitLink could not assemble {origin} for {arch}:\n{_text(log) or error}") from error
    finally:
        nvjitlink.destroy(linker)
    return bytes(cubin), _text(log)


@contextmanager
def _library(need: str) -> Iterator[None]:
    """cuda-python loads a library at its first call, and raises a RuntimeError if the library is not there."""
    try:
        yield
    except (ImportError, RuntimeError) as error:
        raise ToolError(need, _INSTALL) from error


def _cuda_includes() -> list[str]:
    """Return the folders of cuda_fp16.h and of libcu++, where a wheel or a toolkit provides them."""
    with suppress(ImportError, RuntimeError):
        from cuda.pathfinder import find_nvidia_header_directory

        return [folder for library in ("cudart", "cccl") if (folder := find_nvidia_header_directory(library))]
    return []


def _text(log: bytearray) -> str:
    return log.rstrip(b"\0").decode(errors="replace").strip()
