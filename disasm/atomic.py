"""Writing a file so that it appears whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def draft_of(path: Path, *, overwrite: bool = True) -> Iterator[Path]:
    """Yield a path to write, which becomes `path` if the block ends well, and is removed if it does not.

    Raises FileExistsError if `path` is there and may not be replaced.
    """
    draft = path.with_name(f".{path.name[:50]}.{os.urandom(8).hex()}.tmp")
    try:
        with writing(path, draft):
            yield draft
            if overwrite or not _link(draft, path):
                draft.replace(path)
    finally:
        with suppress(OSError):  # What kept it from being made keeps it from being removed.
            draft.unlink()


@contextmanager
def writing(name: Path | str, draft: Path | None = None) -> Iterator[None]:
    """Name the file in an error. A full disk fails the write and not the opening, so its error names nothing."""
    try:
        yield
    except OSError as error:
        if error.strerror and error.filename in (None, str(draft), draft):
            error.filename = str(name)
        raise


def _link(draft: Path, path: Path) -> bool:
    """Unlike a rename, a link fails if another process made the file first. Some file systems have no links."""
    try:
        os.link(draft, path)
    except OSError:
        if os.path.lexists(path):
            raise FileExistsError(path) from None
        return False
    return True
