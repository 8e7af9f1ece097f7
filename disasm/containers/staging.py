"""Turning a pipe or an archive into plain files, so that whatever opens from a path opens the same from them."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from msgspec import Struct

from ikp_wb.disasm import limits
from ikp_wb.disasm.containers.kinds import HEAD_SIZE, PACKED_KINDS, FileKind, kind_of
from ikp_wb.disasm.containers.scratch import Scratch
from ikp_wb.disasm.errors import BadInputError

_STANDARD_INPUT = ("-", "/dev/stdin", "/dev/fd/0")
# A wheel is searched for code alone, and ikp-wb's own zip files have readers of their own.
_LEFT_PACKED = re.compile(r"[^/]+\.dist-info/WHEEL|ikp-wb-[\w-]+\.json")
_FINDER_LITTER = re.compile(r"(^|/)(__MACOSX/|\._[^/]*$|\.DS_Store$)")


class Staged(Struct, frozen=True):
    """A file or a folder that can be read out of order, and how to name it as the user did."""

    path: Path
    origin: str
    copies: tuple[tuple[Path, str], ...] = ()  # Each temporary file or folder, with what it stands for.
    unread: tuple[str, ...] = ()  # Why members of an archive could not be unpacked.

    def origin_of(self, file: Path) -> str:
        """Name a file below `path`: `k.cubin` in a folder, and `build.zip(k.cubin)` in an archive."""
        if not self.copies:
            return str(file.relative_to(self.path))
        return f"{self.origin}({file.relative_to(self.copies[-1][0])})"

    def reworded(self, text: str) -> str:
        """Return a reader's message with the user's names in place of temporary ones."""
        for copy, origin in reversed(self.copies):
            if str(copy) in text:  # Otherwise it stays the same object, which may be more than a string.
                text = text.replace(str(copy), origin)
        return text

    @contextmanager
    def rewording(self) -> Iterator[None]:
        """Do the same for an error's message and hint."""
        try:
            yield
        except Exception as error:
            if self.copies and hasattr(error, "hint"):
                error.args, error.hint = (self.reworded(str(error)),), error.hint and self.reworded(error.hint)
            raise


def stage(path: Path, scratch: Scratch) -> Staged:
    """Copy a pipe to a file, and unpack an archive into a folder. An archive of one file stands for that file."""
    staged = _spooled(path, scratch) if _is_stream(path) else Staged(path, str(path))
    depth = 0
    while kind := _packed_kind(staged.path):
        depth += 1
        limits.require_within(depth, limits.MAX_NESTING, staged.origin, "containers around it")
        staged = _unpacked(staged, kind, scratch)
    return staged


def _is_stream(path: Path) -> bool:
    """An open descriptor counts even where it leads to a file, since a child process could not open it by that name."""
    if str(path) in _STANDARD_INPUT or path.is_fifo():
        return True
    return re.fullmatch(r"/(dev|proc/self)/fd/\d+", str(path)) is not None and path.is_file()


def _spooled(path: Path, scratch: Scratch) -> Staged:
    from ikp_wb.disasm.containers.packed import copy_within_limits

    is_standard_input = str(path) in _STANDARD_INPUT
    if is_standard_input and stat.S_ISCHR(os.fstat(0).st_mode):
        raise BadInputError(f"{path} stands for standard input, and nothing is piped to it")
    copy = _new_folder(scratch) / "input"
    with open(0 if is_standard_input else path, "rb", closefd=not is_standard_input) as pipe:
        copy_within_limits(b"", pipe, copy, str(path), scratch)
    return Staged(copy, str(path), ((copy, str(path)),))


def _packed_kind(path: Path) -> FileKind | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        head = file.read(HEAD_SIZE)
    kind = kind_of(head)
    if kind is FileKind.ZIP:
        from ikp_wb.disasm.containers.packed import zip_names

        # The first name is in the head, so it is known even where the file is cut short.
        if head[30:].startswith(b"ikp-wb-") or any(map(_LEFT_PACKED.fullmatch, zip_names(path))):
            return None
    return kind if kind in PACKED_KINDS else None


def _unpacked(archive: Staged, kind: FileKind, scratch: Scratch) -> Staged:
    from ikp_wb.disasm.containers.packed import members, unpack

    folder = _new_folder(scratch)
    files: dict[Path, str] = {}
    faults: list[BadInputError] = []
    count = 0
    for member in members(archive.path, archive.origin, kind):
        if _FINDER_LITTER.search(member.name):
            continue
        count += 1
        wanted = partial(_is_wanted, member.name, member.size is None)
        try:
            if path := unpack(member, wanted, partial(_place, folder, member.name), scratch):
                files[path] = member.origin
        except limits.LimitError:
            raise
        except BadInputError as error:
            faults.append(error)
    if faults and not files:
        raise faults[0]
    unread = (*archive.unread, *map(str, faults))
    if count == len(files) == 1:
        ((path, origin),) = files.items()
        return Staged(path, origin, (*archive.copies, (path, origin)), unread)
    # People archive a folder, and not its contents.
    top = Path(os.path.commonpath([file.parent for file in files] or [folder]))
    return Staged(top, archive.origin, (*archive.copies, (folder, archive.origin)), unread)


def _is_wanted(name: str, is_only_member: bool, head: bytes) -> bool:
    """Data of no known kind, such as a model's weights, stays packed, unless it is a part of a recording or a build."""
    is_ours = re.search(r"(^|/)attachments/\d+/\d+$|\.(spool|ikp|cubin|fatbin|ptx)$", name) is not None
    return is_only_member or is_ours or kind_of(head) is not FileKind.UNKNOWN


def _place(folder: Path, name: str) -> Path:
    """Return a new path inside `folder`, whatever the member calls itself. No link is ever made there."""
    parts = [part for part in re.split(r"[/\\]", name) if part not in ("", ".", "..")] or ["unnamed"]
    path = folder.joinpath(*parts)
    copies = 1
    while path.exists():
        copies += 1
        limits.require_within(copies, limits.MAX_NAMESAKES, name, "namesakes in its archive")
        path = folder.joinpath(f"copy {copies}", *parts)
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _new_folder(scratch: Scratch) -> Path:
    # The suffix keeps one folder's path from being the start of another's.
    folder = scratch.new_path().with_suffix(".d")
    folder.mkdir()
    return folder
