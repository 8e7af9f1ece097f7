"""The paths in a line table, which ptxas copies from the PTX with their C escapes still in them."""

import posixpath
import re

_ESCAPE = re.compile(rb"\\([0-3][0-7]{2}|[\\\"])")
_OCTAL = re.compile(rb"[0-3][0-7]{2}")
_WINDOWS_ROOT = re.compile(r"[A-Za-z]:[\\/]|\\\\")


def source_path(folder: bytes, name: bytes) -> str:
    """Return the path that the compiler was given. Bytes that are not UTF-8 are kept, so that it opens."""
    path = _unescaped(folder + b"\\" + name if _is_split_escape(folder, name) else posixpath.join(folder, name))
    text = path.decode(errors="surrogateescape")
    return posixpath.normpath(text.replace("\\", "/") if _WINDOWS_ROOT.match(text) else text)


def _is_split_escape(folder: bytes, name: bytes) -> bool:
    """ptxas takes the last backslash for a separator, and drops it, even where it begins an escape."""
    if _ESCAPE.sub(b"", folder).endswith(b"\\"):
        return True
    return bool(_OCTAL.match(name)) and not _is_utf8(_unescaped(folder)) and _is_utf8(_unescaped(folder + b"\\" + name))


def _unescaped(path: bytes) -> bytes:
    return _ESCAPE.sub(lambda escape: escape[1] if len(escape[1]) == 1 else bytes([int(escape[1], 8)]), path)


def _is_utf8(data: bytes) -> bool:
    return data.decode(errors="ignore").encode() == data
