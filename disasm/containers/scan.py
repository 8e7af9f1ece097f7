"""Everything that a file or folder holds, whatever it is wrapped in."""

import os
import re
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ikp_wb.disasm import limits
from ikp_wb.disasm.containers.archive import read_archive
from ikp_wb.disasm.containers.extent import Extent
from ikp_wb.disasm.containers.fatbin import read_fatbins
from ikp_wb.disasm.containers.image import Image, Kind, Unit
from ikp_wb.disasm.containers.kinds import HEAD_SIZE, FileKind, kind_of
from ikp_wb.disasm.containers.scratch import Scratch
from ikp_wb.disasm.containers.staging import Staged
from ikp_wb.disasm.errors import BadInputError

_BARE = {FileKind.CUBIN: Kind.CUBIN, FileKind.PTX: Kind.PTX, FileKind.LTO: Kind.LTO}
CODE_KINDS = frozenset({*_BARE, FileKind.FATBIN, FileKind.HOST_ELF, FileKind.ARCHIVE, FileKind.ZIP})
_NAMED_AS_CODE = re.compile(r"\.(cubin|fatbin)\)?$")


@dataclass(slots=True)
class Contents:
    units: list[Unit] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)  # Why members and files could not be read.
    warnings: list[str] = field(default_factory=list)


def sniff(extent: Extent) -> FileKind:
    with extent.open() as reader:
        return kind_of(reader.peek(0, HEAD_SIZE))


def scan_file(extent: Extent, scratch: Scratch) -> Contents:
    """Return the code in one file. Damage to the file is an error; damage to a member of it is a warning."""
    scanner = _Scanner(scratch)
    return Contents(scanner.file(extent, depth=0), scanner.unread)


def scan_folder(folder: Staged, scratch: Scratch) -> Contents:
    """Return the code in every file below a folder. Links to other folders are not followed."""
    scanner = _Scanner(scratch)
    return Contents(scanner.members(files_below(folder, scanner.unread), depth=0), scanner.unread)


@dataclass(slots=True)
class _Scanner:
    scratch: Scratch
    unread: list[str] = field(default_factory=list)
    images: int = 0
    files: int = 0

    def file(self, extent: Extent, depth: int) -> list[Unit]:
        limits.require_within(depth, limits.MAX_NESTING, extent.origin, "containers around it")
        kind = sniff(extent)
        if kind is FileKind.ARCHIVE:
            return self.members(read_archive(extent), depth + 1)
        if kind is FileKind.ZIP:
            return self.members(self._unzipped(extent), depth + 1)
        if kind not in CODE_KINDS and _NAMED_AS_CODE.search(extent.origin):
            raise BadInputError(f"{extent.origin} is {kind.value}, though it is named as device code")
        units = _units(extent, kind)
        self.images += sum(map(len, units))
        limits.require_within(self.images, limits.MAX_IMAGES, extent.origin, "cubins and PTX modules so far")
        return units

    def members(self, extents: Iterable[Extent], depth: int) -> list[Unit]:
        units = []
        for extent in extents:
            self.files += 1
            limits.require_within(self.files, limits.MAX_FILES, extent.origin, "files before it")
            try:
                units += self.file(extent, depth)
            except limits.LimitError:
                raise
            except BadInputError as error:
                self.unread.append(str(error))
            except OSError as error:
                self.unread.append(f"{extent.origin}: {error.strerror}")
        return _pair_ptx_with_cubins(units)

    def _unzipped(self, extent: Extent) -> Iterator[Extent]:
        """Unpack the members that hold code, under numbers. A damaged one costs only itself."""
        from ikp_wb.disasm.containers.packed import members, unpack

        is_whole_file = extent.size == extent.path.stat().st_size
        archive = extent.path if is_whole_file else self.scratch.write(extent.read())
        for member in members(archive, extent.origin, FileKind.ZIP):
            try:
                path = unpack(member, lambda head: kind_of(head) in CODE_KINDS, self.scratch.new_path, self.scratch)
            except limits.LimitError:
                raise
            except BadInputError as error:
                self.unread.append(str(error))
                continue
            if path:
                yield Extent.of_file(path, member.origin)


def _units(extent: Extent, kind: FileKind) -> list[Unit]:
    if kind in _BARE:
        return [(Image.plain(_BARE[kind], extent),)]
    if kind is FileKind.FATBIN:
        return list(read_fatbins([extent]))
    if kind is FileKind.HOST_ELF:
        from ikp_wb.disasm.containers.host import read_host

        return read_host(extent)
    return []


def _pair_ptx_with_cubins(units: list[Unit]) -> list[Unit]:
    """Make `k.ptx` and `k.cubin` one unit, as Triton and `nvcc --keep` mean them."""
    paired: dict[str | int, Unit] = {}
    for index, unit in enumerate(units):
        stem, dot, suffix = unit[0].origin.rstrip(")").rpartition(".")
        key = stem if dot and suffix in ("ptx", "cubin") else index
        if any(image.kind is unit[0].kind for image in paired.get(key, ())):
            key = index
        paired[key] = paired.get(key, ()) + unit
    return list(paired.values())


def files_below(folder: Staged, unread: list[str]) -> Iterator[Extent]:
    seen = set()
    for parent, folders, names in os.walk(folder.path, onerror=lambda error: unread.append(str(error))):
        folders[:] = sorted(name for name in folders if name != ".git")
        # A library is named for its file, not for the links to it.
        for path in sorted((Path(parent, name) for name in names), key=lambda path: (path.is_symlink(), path)):
            try:
                status = path.stat()
            except OSError:  # A dangling link, or a temporary file that has gone.
                continue
            if stat.S_ISREG(status.st_mode) and (status.st_dev, status.st_ino) not in seen:
                seen.add((status.st_dev, status.st_ino))
                yield Extent.of_file(path, folder.origin_of(path))
