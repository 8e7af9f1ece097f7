"""Compiling a collector on first use, and finding it again afterwards."""

import fcntl
import hashlib
import os
import platform
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ikp_wb.native.errors import NativeError
from ikp_wb.native.toolkit import OLDEST_NVBIT, Cupti

SOURCES = Path(__file__).parent
_SHOWN_LINES = 12
_COMMON = ("-std=c++17", "-O2", f"-I{SOURCES}", f"-I{SOURCES / 'include'}")

Command = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Recipe:
    """How one shared library is made. Every command runs in a scratch folder, and the last makes `name` there."""

    name: str
    folders: tuple[str, ...]  # Each one's .cpp files are compiled as the single file FOLDER.cpp, which is quicker.
    compile: tuple[Command, ...]  # These run side by side.
    link: tuple[Command, ...]  # The first of these that works is enough.
    depends_on: tuple[Path, ...]  # Files from elsewhere: when one changes, the library is built again.
    needs: str = "a C++17 compiler and CUDA 12.5 or later"


def cupti_recipe(compiler: Command, cupti: Cupti, flags: Sequence[str] = ()) -> Recipe:
    """Return the recipe of the CUPTI collector, which links to neither CUPTI nor the driver."""
    name, folders = "libikp_wb_cupti.so", ("capture", "common", "cupti", "run", "timing")
    includes = [f"-isystem{folder}" for folder in cupti.includes]
    compile_one = (*compiler, *_COMMON, "-fPIC", "-fvisibility=hidden", "-pthread", *includes, *flags, "-c")
    objects = [f"{folder}.o" for folder in folders]
    link = (*compiler, "-shared", "-pthread", "-Wl,-Bsymbolic,-z,nodelete,-z,defs", "-o", name, *objects, "-ldl")
    return Recipe(
        name,
        folders,
        compile=tuple((*compile_one, f"{folder}.cpp") for folder in folders),
        # A program may have loaded an older libstdc++ than the compiler's, as under conda; not all have a static one.
        link=((*link, "-static-libstdc++", "-Wl,--exclude-libs,ALL"), link),
        depends_on=(Path(compiler[0]), cupti.library, *cupti.includes),
    )


def nvbit_recipe(nvcc: Path, nvbit: Path, driver: Path, sms: Iterable[int]) -> Recipe:
    """Return the recipe of the NVBit tool, for GPUs of those compute capabilities."""
    return _nvbit_tool("nvbit", "nvbit/probes.cu", nvcc, nvbit, driver, sms)


def tracer_recipe(nvcc: Path, nvbit: Path, driver: Path, sms: Iterable[int]) -> Recipe:
    """Return the recipe of the NVBit tool that traces addresses."""
    return _nvbit_tool("trace", "trace/probe.cu", nvcc, nvbit, driver, sms)


def _nvbit_tool(folder: str, probes: str, nvcc: Path, nvbit: Path, driver: Path, sms: Iterable[int]) -> Recipe:
    name = f"libikp_wb_{folder}.so"
    base = (str(nvcc), *(f"-gencode=arch=compute_{sm},code=sm_{sm}" for sm in sorted(set(sms))))
    compile_one = (*base, *_COMMON, "-Xcompiler=-fPIC")
    objects = ("common.o", f"{folder}.o", "runtime.o", f"{Path(probes).stem}.o")
    libraries = (f"-L{nvbit}", "-lnvbit", f"-Xlinker={driver}", "-Xlinker=-Bsymbolic")
    return Recipe(
        name,
        ("common", folder),
        compile=(
            (*compile_one, "-c", "common.cpp"),
            (*compile_one, f"-I{nvbit}", "-c", f"{folder}.cpp"),
            (*compile_one, f"-I{nvbit}", "-Xptxas=-cloning=no", "-dc", str(SOURCES / "nvbit/runtime.cu")),
            (*compile_one, "-Xptxas=-astoolspatch", "--keep-device-functions", "-c", str(SOURCES / probes)),
        ),
        link=((*base, "-shared", "-o", name, *objects, *libraries),),
        depends_on=(nvcc, nvbit / "libnvbit.a"),
        needs=f"NVBit {OLDEST_NVBIT} or later, a C++17 compiler and CUDA 12.5 or later",
    )


def built(recipe: Recipe, cache: Path, announce: Callable[[], None] = lambda: None) -> Path:
    """Return the recipe's library in `cache`; if it is not there yet, call `announce` and compile it."""
    library = cache.absolute() / _fingerprint(recipe) / recipe.name
    if library.is_file():
        return library
    library.parent.mkdir(parents=True, exist_ok=True)
    with (library.parent / "lock").open("w") as lock:
        # The ranks of a job start together. Where a file system has no locks, each builds its own.
        with suppress(OSError):
            fcntl.flock(lock, fcntl.LOCK_EX)
        if not library.is_file():
            announce()
            with tempfile.TemporaryDirectory(dir=library.parent) as scratch:
                _make(recipe, Path(scratch)).replace(library)
    return library


def _fingerprint(recipe: Recipe) -> str:
    digest = hashlib.sha256(repr((recipe, platform.machine(), os.confstr("CS_GNU_LIBC_VERSION"))).encode())
    for path in recipe.depends_on:
        status = path.stat()
        digest.update(f"{status.st_size} {status.st_mtime_ns}".encode())
    for folder in (*recipe.folders, "include/ikp_wb"):
        for source in sorted((SOURCES / folder).glob("*.*")):
            digest.update(source.name.encode() + source.read_bytes())
    return digest.hexdigest()[:20]


def _make(recipe: Recipe, scratch: Path) -> Path:
    for folder in recipe.folders:
        names = sorted(source.name for source in (SOURCES / folder).glob("*.cpp"))
        (scratch / f"{folder}.cpp").write_text("".join(f'#include "{folder}/{name}"\n' for name in names))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        complaint = next(filter(None, pool.map(lambda command: _complaint(command, scratch), recipe.compile)), None)
    for command in () if complaint else recipe.link:
        if not (complaint := _complaint(command, scratch)):
            return scratch / recipe.name
    raise NativeError(
        f"{recipe.name} did not compile:\n{complaint}\n",
        f"It needs {recipe.needs}; `ikp-wb doctor` shows which were found",
    )


def _complaint(command: Command, scratch: Path) -> str | None:
    """Run one command, and return the start of what it said if it failed."""
    done = subprocess.run(command, cwd=scratch, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode == 0:
        return None
    return (
        "\n".join((done.stderr + done.stdout).splitlines()[:_SHOWN_LINES]) or f"{command[0]} exited {done.returncode}"
    )
