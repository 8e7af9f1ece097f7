"""One cubin of a target, described without being held in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock

from ikp_wb.disasm.arch import Arch
from ikp_wb.disasm.containers.image import Image
from ikp_wb.disasm.containers.scratch import Scratch
from ikp_wb.disasm.containers.triton import Metadata
from ikp_wb.disasm.elf.cubin import Cubin, FunctionInfo
from ikp_wb.disasm.toolchain.cache import Cache
from ikp_wb.workbench.support.parallel import Progress, no_progress

_BYTES_KEPT = 32 << 20


class _Shelf:
    """Loads cubins, and keeps the latest: as many as fit, and always one."""

    def __init__(self) -> None:
        self._kept: dict[Image, Cubin] = {}
        self._bytes = 0
        self._lock = Lock()

    def __call__(self, image: Image) -> Cubin:
        with self._lock:
            if image not in self._kept:
                while self._kept and self._bytes + image.size > _BYTES_KEPT:
                    self._bytes -= len(self._kept.pop(next(iter(self._kept))).data)
                self._kept[image] = Cubin(image.read(), image.origin)
                self._bytes += len(self._kept[image].data)
            return self._kept[image]


@dataclass(frozen=True, slots=True)
class Workspace:
    """What opening one target was asked for, and the files that it unpacks and loads."""

    arch: Arch | None = None
    compiler_flags: tuple[str, ...] = ()
    jobs: int | None = None
    progress: Progress = no_progress
    cache: Cache = field(default_factory=Cache)
    only: str | None = None  # As in `Options`.
    wanted: str | None = None  # Likewise.
    may_compile: bool = True  # Likewise.
    scratch: Scratch = field(default_factory=Scratch)
    load: _Shelf = field(default_factory=_Shelf)

    def wants(self, arch: Arch | None) -> bool:
        return self.arch is None or arch is None or self.arch.includes(arch)


@dataclass(frozen=True, slots=True, eq=False)
class Module:
    image: Image
    arch: Arch
    marks_spills: bool
    functions: tuple[FunctionInfo, ...]
    instruction_counts: tuple[int, ...]  # Of each function, padding left out.
    workspace: Workspace  # Keeps unpacked and compiled files alive.
    ptx: Image | None = None  # The PTX that it was assembled from, or that was stored beside it.
    metadata: Metadata = field(default_factory=dict)  # Triton's settings.

    @property
    def path(self) -> Path:
        return self.image.stored.path

    def cubin(self) -> Cubin:
        return self.workspace.load(self.image)


@dataclass(frozen=True, slots=True)
class Opened:
    """What came of opening a target, or a part of one."""

    modules: Sequence[Module] = ()
    warnings: Sequence[str] = ()
    unread: Sequence[str] = ()  # Why each part that may hold functions could not be read.

    def __add__(self, other: "Opened") -> "Opened":
        return Opened((*self.modules, *other.modules), (*self.warnings, *other.warnings), (*self.unread, *other.unread))
