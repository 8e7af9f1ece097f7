"""Knowing a capture by its content, with no heavy import."""

import zipfile
from pathlib import Path

# It is the first member, so that a capture is known by its first bytes even when its end is lost.
MANIFEST = "ikp-wb-capture.json"
_NAME_AT = 30  # Of the first member, in a zip file.


def is_capture(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(_NAME_AT + len(MANIFEST))
    if not head.startswith(b"PK\3\4"):
        return False
    if head.endswith(MANIFEST.encode()):
        return True
    # Unpacked and zipped again, it may have its members in any order.
    try:
        with zipfile.ZipFile(path) as archive:
            return MANIFEST in archive.namelist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return False
