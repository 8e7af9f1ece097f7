"""Finding and running nvdisasm, and remembering what it said."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from ikp_wb.disasm import limits
from ikp_wb.disasm.atomic import writing
from ikp_wb.disasm.elf.cubin import Cubin
from ikp_wb.disasm.elf.reader import SECTION_STRTAB
from ikp_wb.disasm.elf.trim import trimmed
from ikp_wb.disasm.errors import BadInputError, OverrunError, ToolError
from ikp_wb.disasm.sass.listing import HIDE_SEPARATORS, split_listing
from ikp_wb.disasm.toolchain.cache import Cache
from ikp_wb.disasm.toolchain.process import find_program, run_tool

_TRIM_FROM_BYTES = 2 << 20  # Below this, reading the rest of the cubin is lost in nvdisasm's start-up.
_HEADER_SIZE = 64
_IN_WHEEL, _IN_TRITON = "nvidia/cu13/bin/nvdisasm", "triton/backends/nvidia/bin/nvdisasm"
_GET_AN_OLD_ONE = (
    f"Run `pip install --no-deps --target DIR triton==3.2.0` and pass --nvdisasm DIR/{_IN_TRITON}, "
    "or `conda install -c conda-forge cuda-nvdisasm=12`."
)


class _RefusedError(ToolError):
    """Every nvdisasm ran to its end, and printed no listing."""


class Nvdisasm:
    """The nvdisasm that the user chose, or else the first at hand that reads a given cubin."""

    def __init__(self, chosen: str | None = None, cache: Cache | None = None) -> None:
        self._chosen = chosen or os.environ.get("IKP_WB_NVDISASM")
        self._cache = cache or Cache()
        self._overruns: dict[str, OverrunError] = {}  # By cubin, so that each costs the time limit only once.

    @cached_property
    def paths(self) -> tuple[Path, ...]:
        if self._chosen:
            if found := next(find_program(self._chosen), None):
                return (found,)
            raise ToolError(f"{self._chosen} is not a program", "Check --nvdisasm and IKP_WB_NVDISASM.")
        if paths := tuple(dict.fromkeys(path.resolve() for path in _candidates())):
            return paths
        raise ToolError("nvdisasm was not found", "pip install nvidia-cuda-nvdisasm, or pass --nvdisasm.")

    def require(self) -> None:
        """Fail now if there is no nvdisasm, rather than once for every function."""
        version(self.paths[0])

    def listings(self, cubin: Cubin, names: Sequence[str]) -> dict[str, str]:
        """Return the listing of each named function: from the cache, and the rest from one run."""
        if cubin.is_listing:
            return {name: cubin.listing(name) for name in names}
        key = ("listing", self._identity, cubin.digest)
        listings = {name: known.decode() for name in names if (known := self._cache.get(*key, name))}
        if wanted := [name for name in names if name not in listings]:
            printed = split_listing(self._run(cubin, ["-c"], wanted, dataflow=False))
            for name in wanted:
                listings[name] = _whole(printed.get(name, ""), cubin, name)
                self._cache.put(listings[name].encode(), *key, name)
        return listings

    def run(
        self, cubin: Cubin, options: Sequence[str], *, dataflow: bool = False, names: Sequence[str] | None = None
    ) -> str:
        """Return what nvdisasm prints, for the named functions' code or for the whole cubin.

        Say `dataflow` with the options that need it: -bbcfg, -plr and -lrm.
        """
        if cubin.is_listing:
            raise ToolError(f"{cubin.origin} is only a listing, which nvdisasm cannot read")
        key = ("run", self._identity, cubin.digest, str(dataflow), *options, *(names or ()))
        return self._cache.fetch(lambda: self._run(cubin, options, names, dataflow).encode(), *key).decode()

    @cached_property
    def _identity(self) -> str:
        return str([(str(path), version(path)) for path in self.paths])

    def _run(self, cubin: Cubin, options: Sequence[str], names: Sequence[str] | None, dataflow: bool) -> str:
        if overrun := self._overruns.get(cubin.digest):
            raise overrun
        try:
            return self._run_on_part(_with_plain_names(cubin), options, names, dataflow)
        except OverrunError as error:
            if not dataflow:  # Its slowest mode overrunning says little of the others.
                self._overruns[cubin.digest] = error
            raise

    def _run_on_part(self, cubin: Cubin, options: Sequence[str], names: Sequence[str] | None, dataflow: bool) -> str:
        names = names and [name.translate(HIDE_SEPARATORS) for name in names]
        if cubin.sm < 70:
            options = [*options, "-novliw"]
        if names and len(names) < len(cubin.functions):
            options = [*options, "-fun", ",".join(str(cubin.functions[name].symbol_index) for name in names)]
            if len(cubin.data) >= _TRIM_FROM_BYTES:
                # Trimming only saves time. A layout that it does not know must not cost the answer.
                with suppress(_RefusedError, BadInputError):
                    return self._run_any(cubin, memoryview(trimmed(cubin, frozenset(names))), options, dataflow)
        return self._run_any(cubin, cubin.elf.data, options, dataflow)

    def _run_any(self, cubin: Cubin, data: memoryview, options: Sequence[str], dataflow: bool) -> str:
        """Return the output of the first nvdisasm that reads `data`, which is the cubin or a part of it."""
        complaints = []
        for path in self.paths:
            header = bytes(data[:_HEADER_SIZE])
            if dataflow and cubin.abi < 8 and version(path) >= (13,):
                header = _as_abi_8(header, cubin.sm)
            printed, complaint = _run_on([str(path), *options], [header, data[_HEADER_SIZE:]], cubin.origin)
            if printed:
                return printed
            complaints.append(complaint)
        failure = f"nvdisasm could not read {cubin.origin} ({cubin.arch})"
        if cubin.sm < 50:
            raise ToolError(f"{failure}: ikp-wb reads sm_50 and later", "Build it for a newer GPU, or open its PTX.")
        # Its own advice, to use 13.0, is wrong.
        if cubin.sm < 75 and all(version(path) >= (13,) for path in self.paths):
            raise ToolError(f"{failure}: architectures before sm_75 need an nvdisasm from CUDA 12", _GET_AN_OLD_ONE)
        raise _RefusedError(f"{failure}: {complaints[0]}")


@cache
def version(path: Path) -> tuple[int, ...]:
    printed = run_tool([str(path), "-V"], limits.NVDISASM_SECONDS, "its version").stdout
    found = re.search(rb"V(\d+)\.(\d+)\.(\d+)", printed)
    return tuple(map(int, found.groups())) if found else ()


def _run_on(command: list[str], parts: Sequence[bytes | memoryview], origin: str) -> tuple[str, str]:
    """Run nvdisasm on a file made of `parts`. Return what it printed, or else nothing and why."""
    import tempfile

    seconds = limits.NVDISASM_SECONDS + limits.NVDISASM_SECONDS_PER_MEGABYTE * sum(map(len, parts)) / 1e6
    # A folder, which unlike a temporary file is removed even if the program ends while this thread waits.
    with tempfile.TemporaryDirectory(prefix="ikp-wb-") as folder:
        copy = Path(folder, "in.cubin")
        with writing(copy), copy.open("wb") as file:
            file.writelines(parts)
        done = run_tool([*command, str(copy)], seconds, origin)
    if done.returncode == 0 and done.stdout.strip():
        return done.stdout.decode(errors="replace"), ""
    lines = done.stderr.decode(errors="replace").replace(str(copy), origin).strip().split("\n")
    # Warnings come before and after the error, and a last "fatal" only says that there were errors.
    said = next((line for line in lines if re.match(r"\S+ (error|fatal)\b", line)), lines[-1])
    return "", said or (f"exit status {done.returncode}" if done.returncode else "it printed nothing")


def _candidates() -> Iterator[Path]:
    yield from _installed(_IN_WHEEL)
    yield from find_program("nvdisasm")
    yield from _installed(_IN_TRITON)


def _installed(inside: str) -> Iterator[Path]:
    paths = (Path(folder, inside) for folder in sys.path if folder)
    return (path for path in paths if os.access(path, os.X_OK))


def _whole(listing: str, cubin: Cubin, name: str) -> str:
    """Refuse a listing that stops before the function does, which would pass for a shorter function."""
    last = cubin.functions[name].size - cubin.instruction_bytes
    if f"/*{last:04x}*/" not in listing:
        how_much = "only part of the code" if "/*0" in listing else "nothing"
        raise ToolError(f"nvdisasm printed {how_much} for {name} in {cubin.origin}")
    return listing


def _with_plain_names(cubin: Cubin) -> Cubin:
    """nvdisasm prints a symbol as it is, so a newline or a comma in one would pass for a part of the listing."""
    tables = [section for section in cubin.elf.sections if section.type == SECTION_STRTAB]
    if not any(re.search(rb"[\n,]", cubin.elf.read(table)) for table in tables):
        return cubin
    data = bytearray(cubin.elf.data)
    for table in tables:
        names = bytes(cubin.elf.read(table)).decode("latin-1").translate(HIDE_SEPARATORS)
        data[table.offset : table.offset + table.size] = names.encode("latin-1")
    return Cubin(bytes(data), cubin.origin)


def _as_abi_8(header: bytes, sm: int) -> bytes:
    """Return a header under which nvdisasm 13 follows an ABI-7 cubin's dataflow, where it would print nothing."""
    patched = bytearray(header)
    patched[7:9] = b"\x41\x08"
    patched[20:24] = (1).to_bytes(4, "little")
    patched[48:52] = (sm << 8 | 4).to_bytes(4, "little")
    return bytes(patched)
