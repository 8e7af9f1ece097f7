"""Writing a file so that it appears whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def draft_of(path: Path, *, overwrite: bool = True) -> Iterator[Path]:
    """Yield a path to write, which becomes `path` if the block ends well, and is removed if it does not.

    Raises FileExistsError if `path` is there and may not be replaced.
    """
    draft = path.with_name(f".{path.name[:50]}.{os.urandom(8).hex()}.tmp")
    try:
        yield draft
        if overwrite or not _link(draft, path):
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _link(draft: Path, path: Path) -> bool:
    """Unlike a rename, a link fails if another process made the file first. Some file systems have no links."""
    try:
        os.link(draft, path)
    except OSError:
        if os.path.lexists(path):
            raise FileExistsError(path) from None
        return False
    return True
