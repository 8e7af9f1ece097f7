"""What the caches of Triton and Inductor know of a kernel, and its cubin does not: TTGIR, PTX and what it fuses.

`record --embed-source` keeps them among a recording's sources, under the names made here.
"""

import glob
import hashlib
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
from pathlib import Path, PurePosixPath

from ikp_wb.disasm.elf.cubin import Cubin
from ikp_wb.disasm.elf.debug_info import debug_info

_MAX_BYTES = 64 << 20
_NAME_LENGTH = 150  # Triton cuts a kernel's name to this in the names of its files.
_INDUCTOR_KERNEL = re.compile(r"c[a-z0-9]{51}\.py")
# Inductor writes two such comments above each kernel, in the module that launches it.
_FUSION = re.compile(rb"^# kernel path: .*/(\w+\.py)\r?\n#.*Original ATen: \[([\w., ]*)\]", re.MULTILINE)


@dataclass(frozen=True)
class TritonCaches:
    """In each method, `path` is the file that holds the cubin."""

    embedded: Mapping[str, bytes] = field(default_factory=dict)
    may_read: Callable[[Path], bool] = lambda _path: True

    def ttgir(self, cubin: Cubin, path: Path | None = None) -> bytes | None:
        return self._stage(cubin, path, ".ttgir")

    def ptx(self, cubin: Cubin, path: Path | None = None) -> bytes | None:
        """Return the PTX as Triton wrote it. The copy in the cubin has lost its comments."""
        return self._stage(cubin, path, ".ptx")

    def _stage(self, cubin: Cubin, path: Path | None, suffix: str) -> bytes | None:
        """Return the file that lies beside the cubin's, or is embedded, or lies beside a copy of it in a cache."""
        if not any(file.endswith(".py") for file in debug_info(cubin).files):
            return None
        if kept := self.embedded.get(_stage_name(cubin, suffix)):
            return kept
        own = [path] if path and path.suffix == ".cubin" else []
        copies = (copy for copy in filter(self.may_read, _namesakes(cubin)) if _read(copy) == cubin.data)
        beside = filter(self.may_read, (file.with_suffix(suffix) for file in chain(own, copies)))
        return next(filter(None, map(_read, beside)), None)

    def fused_operations(self, cubin: Cubin, path: Path | None = None) -> tuple[str, ...]:
        """Return the PyTorch operations that Inductor made the kernel from, such as "aten.add"."""
        if (source := _inductor_source(cubin)) is None:
            return ()
        # A cache that has been moved still holds its cubins in triton/DEVICE/HASH/.
        folders = [*(path.absolute().parents[:4] if path else ()), Path(source.parent.parent)]
        caches = (folder for folder in folders if self.may_read(folder) and _holds(folder, source))
        found = (_fusions_in(cache).get(source.name) for cache in caches)
        listed = self.embedded.get(_fusion_name(source)) or next(filter(None, found), b"")
        return tuple(re.findall(r"[\w.]+", listed.decode(errors="replace")))

    def notes_to_embed(self, cubin: Cubin) -> dict[str, bytes]:
        stages = {_stage_name(cubin, suffix): self._stage(cubin, None, suffix) for suffix in (".ttgir", ".ptx")}
        notes = {name: text for name, text in stages.items() if text}
        if (source := _inductor_source(cubin)) and (operations := self.fused_operations(cubin)):
            notes[_fusion_name(source)] = ", ".join(operations).encode()
        return notes


def _stage_name(cubin: Cubin, suffix: str) -> str:
    return f"triton/{hashlib.sha256(cubin.data).hexdigest()}{suffix}"


def _fusion_name(source: PurePosixPath) -> str:
    return f"inductor/{source.stem}.fused"


def _inductor_source(cubin: Cubin) -> PurePosixPath | None:
    """Inductor writes each kernel to CACHE/xy/cxy....py, which the line info then names."""
    sources = map(PurePosixPath, debug_info(cubin).files)
    return next((source for source in sources if _INDUCTOR_KERNEL.fullmatch(source.name)), None)


def _holds(cache: Path, source: PurePosixPath) -> bool:
    return os.path.isfile(cache / source.parent.name / source.name)  # noqa: PTH113 (Path.is_file can raise)


def _namesakes(cubin: Cubin) -> Iterator[Path]:
    home = os.environ.get("TRITON_HOME") or os.path.expanduser("~")  # noqa: PTH111 (Path.home can raise)
    caches = [(Path(os.environ.get("TRITON_CACHE_DIR") or f"{home}/.triton/cache"), "*")]
    if source := _inductor_source(cubin):
        caches.append((Path(source.parent.parent), "triton/*/*"))
    for cache, folders in caches:
        for name in cubin.functions:
            with suppress(OSError, ValueError):
                yield from cache.glob(f"{folders}/{glob.escape(name[:_NAME_LENGTH])}.cubin")


@lru_cache(maxsize=8)
def _fusions_in(cache: Path) -> dict[str, bytes]:
    """Return the operations of every kernel in an Inductor cache, by the name of the kernel's file."""
    modules = (module for module in cache.glob("??/c*.py") if _INDUCTOR_KERNEL.fullmatch(module.name))
    with suppress(OSError, ValueError):
        return {name.decode(): listed for module in modules for name, listed in _FUSION.findall(_read(module))}
    return {}


def _read(path: Path) -> bytes:
    with suppress(OSError, ValueError):
        if path.is_file() and path.stat().st_size <= _MAX_BYTES:
            return path.read_bytes()
    return b""
