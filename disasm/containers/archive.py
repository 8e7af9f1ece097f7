"""Static libraries: `ar` archives, with GNU or BSD long names."""

from collections.abc import Iterator
from itertools import count

from ikp_wb.disasm import limits
from ikp_wb.disasm.containers.extent import Extent
from ikp_wb.disasm.errors import BadInputError

MAGIC = b"!<arch>\n"
THIN_MAGIC = b"!<thin>\n"

_HEADER_SIZE = 60
_SYMBOL_TABLES = (b"/", b"/SYM64/", b"__.SYMDEF", b"__.SYMDEF SORTED")
_LONG_NAMES = b"//"
_BSD_NAME = b"#1/"
_MAX_NAME = 4096


def read_archive(extent: Extent) -> Iterator[Extent]:
    """Yield the members. Their names only ever label them, and never become paths."""
    long_names = extent.part(0, 0)
    position = len(MAGIC)
    with extent.open() as reader:
        for number in count(1):
            if position >= extent.size:
                return
            limits.require_within(number, limits.MAX_FILES, extent.origin, "members")
            header = reader.read(position, _HEADER_SIZE)
            name, size = header[:16].rstrip(), header[48:58].strip()
            if header[58:] != b"`\n" or not size.isdigit():
                raise BadInputError(f"{extent.origin} is damaged: no archive member's header at byte {position:,}")
            member = extent.part(position + _HEADER_SIZE, int(size))
            position += _HEADER_SIZE + member.size + member.size % 2
            if name == _LONG_NAMES:
                long_names = member
            elif name not in _SYMBOL_TABLES:
                yield _named(member, name, long_names)


def _named(member: Extent, name: bytes, long_names: Extent) -> Extent:
    skip = 0
    if name.startswith(_BSD_NAME) and name[3:].isdigit():
        skip = int(name[3:])
        name = member.part(0, min(skip, _MAX_NAME)).read().rstrip(b"\0")
    elif name.startswith(b"/") and name[1:].isdigit():
        with long_names.open() as reader:
            name = reader.peek(int(name[1:]), _MAX_NAME).partition(b"\n")[0]
    label = name.removesuffix(b"/").decode(errors="replace")
    return member.part(skip, member.size - skip, f"{member.origin}({label})")
