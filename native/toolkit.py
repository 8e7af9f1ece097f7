"""Finding what the collectors are built with: a compiler, CUPTI, CUDA's headers and NVBit."""

import os
import platform
import re
import shlex
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ikp_wb.native.errors import NativeError

_INSTALL = "In ikp-wb's folder, run: pip install '.[gpu]'; or set CUDA_HOME to a CUDA toolkit"
OLDEST_NVBIT = "1.7.6"  # The first that hands over a kernel's cubin.
_GET_NVBIT = (
    f"Download release {OLDEST_NVBIT} or later from https://github.com/NVlabs/NVBit/releases, unpack it, and set "
    "NVBIT_PATH to that folder"
)


@dataclass(frozen=True, slots=True)
class Cupti:
    library: Path
    includes: tuple[Path, ...]  # Its own headers, then those of CUDA that they include.


def find_compiler() -> tuple[str, ...]:
    """Return the command of the C++ compiler: `CXX` if that is set, else the first on PATH."""
    chosen = os.environ.get("CXX", "").strip()
    try:
        candidates = [shlex.split(chosen)] if chosen else [["c++"], ["g++"], ["clang++"]]
    except ValueError as error:
        raise NativeError(f"CXX is {chosen}, which is no command: {error}", "Mend it, or unset it") from error
    for program, *arguments in candidates:
        if path := shutil.which(program):
            return path, *arguments
    raise NativeError(
        f"CXX names {chosen}, which was not found" if chosen else "no C++ compiler was found",
        "Install g++ (apt install g++, dnf install gcc-c++, or conda install cxx-compiler), or set CXX",
    )


def find_cupti(driver_major: int | None = None) -> Cupti:
    """Return the first CUPTI, from wheels or else a toolkit, that a driver for that CUDA version can run."""
    too_new = None
    for root in _roots():
        libraries = sorted(path for folder in _library_folders(root) for path in folder.glob("libcupti.so.[1-9][0-9]"))
        if not libraries or not (root / "include/cupti_sass_metrics.h").is_file():
            continue
        if driver_major is not None and int(libraries[-1].suffix[1:]) > driver_major:
            too_new = too_new or libraries[-1]
            continue
        includes = (root / "include", _header_folder("cuda.h", root), _header_folder("crt/host_defines.h", root))
        return Cupti(libraries[-1], tuple(dict.fromkeys(includes)))
    if too_new:
        raise NativeError(
            f"{too_new} needs a newer driver than this one, which is for CUDA {driver_major}",
            f"Update the driver, or set CUDA_HOME to a CUDA {driver_major} toolkit",
        )
    raise NativeError("CUPTI was not found", _INSTALL)


def find_nvbit() -> Path:
    """Return the folder that holds nvbit.h and libnvbit.a."""
    chosen = os.environ.get("NVBIT_PATH")
    if not chosen:
        raise NativeError("--counts nvbit and --trace-memory need NVBit, and NVBIT_PATH is not set", _GET_NVBIT)
    root = Path(chosen).expanduser().absolute()
    for folder in (root / "core", root):
        if all(os.access(folder / name, os.R_OK) for name in ("nvbit.h", "libnvbit.a")):
            if (version := nvbit_version(folder)) and _numbers(version) < _numbers(OLDEST_NVBIT):
                raise NativeError(f"NVBit must be {OLDEST_NVBIT} or later, and {chosen} holds {version}", _GET_NVBIT)
            return folder
    raise NativeError(f"NVBIT_PATH names {chosen}, which holds no core/nvbit.h and core/libnvbit.a", _GET_NVBIT)


def nvbit_version(folder: Path) -> str | None:
    found = re.search(r'NVBIT_VERSION\s+"(\d.*)"', (folder / "nvbit.h").read_text(errors="replace"))
    return found[1] if found else None


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]


def find_toolkit_program(name: str) -> Path:
    """Return one of the CUDA toolkit's programs that NVBit needs, from PATH or else a toolkit or a wheel."""
    folders = [os.environ.get("PATH", os.defpath), *(str(root / "bin") for root in (*_toolkits(), *_wheels()))]
    if found := shutil.which(name, path=os.pathsep.join(folders)):
        return Path(found).absolute()
    raise NativeError(f"NVBit needs {name}, which was not found", "Put a CUDA toolkit's bin on PATH, or set CUDA_HOME")


def _wheels() -> list[Path]:
    return [Path(folder, "nvidia/cu13").absolute() for folder in sys.path if folder]


def _toolkits() -> list[Path]:
    named = [os.environ.get(name) for name in ("CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX")]
    beside_nvcc = [Path(nvcc).resolve().parent.parent] if (nvcc := shutil.which("nvcc")) else []
    return [
        *(Path(folder).absolute() for folder in named if folder),
        *beside_nvcc,
        Path("/usr/local/cuda"),
        Path("/usr"),
    ]


def _roots() -> Iterator[Path]:
    """Yield each folder that may have an `include` and a `lib`, best first."""
    for root in (*_wheels(), *_toolkits()):
        # Unlike Path's, this test takes a folder that may not be read for an absent one.
        if os.access(root, os.X_OK):
            yield from (root, root / "extras/CUPTI", *root.glob("targets/*-linux"))


def _library_folders(root: Path) -> tuple[Path, ...]:
    return root / "lib", root / "lib64", root / f"lib/{platform.machine()}-linux-gnu"


def _header_folder(header: str, near: Path) -> Path:
    for root in (near, near.parent.parent, *_roots()):
        if (root / "include" / header).is_file():
            return root / "include"
    raise NativeError(f"CUDA's header {header} was not found", _INSTALL)
