"""Writing a pane to a file, for terminals whose clipboard cannot be reached."""

import os.path
import re
from collections.abc import Iterable
from pathlib import Path

from ikp_wb.tui.state.session import Session, View
from ikp_wb.workbench.support.text import printable


def default_name(session: Session, view: View) -> str:
    """Return a name in the current folder, whatever the binary calls the function."""
    stem = re.sub(r"\W+", "_", session.analysis.entry.display_name, flags=re.ASCII).strip("_")[:60]
    return f"{stem or 'function'}.{view.lower()}.txt"


def write_lines(name: str, lines: Iterable[str]) -> str:
    """Write a new file, never over an old one, and return what to tell the user."""
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path.expanduser raises for an unknown user)
    try:
        with path.open("x", encoding="utf-8", errors="replace") as stream:
            stream.writelines(f"{printable(line)}\n" for line in lines)
    except FileExistsError:
        return f"{name} exists, and is left as it is. Choose another name"
    except OSError as error:
        return f"Cannot write {name}: {error.strerror}"
    return f"Wrote {name}"
