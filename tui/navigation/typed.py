"""Going to a place that the user types."""

import posixpath
import re
from bisect import bisect_right

from ikp_wb.tui.navigation import NowhereError
from ikp_wb.tui.state.session import Selection, Session
from ikp_wb.workbench.targets.sources import is_library


def go_to(session: Session, text: str) -> None:
    """Go to `0x1a0`, `B12`, `41`, `gemm.cu:41` or `ptx:120`. With no line info, `1220` is an offset."""
    code = session.analysis.code
    if match := re.fullmatch(r"[Bb]([0-9]{1,9})", text):
        if int(match[1]) >= len(code.cfg.blocks):
            raise NowhereError(f"The last block is B{len(code.cfg.blocks) - 1}")
        session.jump(code.cfg.blocks[int(match[1])].start)
    elif (match := re.fullmatch(r"(?:(.*):)?([1-9][0-9]{0,8})", text)) and (match[1] or session.index.by_frame):
        _go_to_line(session, match[1] or "", int(match[2]))
    elif re.fullmatch(r"(0x)?[0-9a-f]+", text.lower()):
        if int(text, 16) >= code.cfg.blocks[-1].end:
            raise NowhereError(f"The last instruction is at {code.instructions[-1].offset:#x}")
        index = bisect_right(code.instructions, int(text, 16), lo=1, key=lambda instruction: instruction.offset)
        session.jump(code.instructions[index - 1].offset)
    else:
        raise NowhereError(f"'{text}' is none of 0x1a0, B12, 41, gemm.cu:41 and ptx:120")


def _go_to_line(session: Session, file: str, number: int) -> None:
    """A line that made no code stands for the next one that did."""
    in_ptx = file.lower() == "ptx"
    path = "" if in_ptx else _find_file(session, file)
    lines = session.index.by_ptx_line if in_ptx else session.index.lines_of(path)
    if (found := min((line for line in lines if line >= number), default=None)) is None:
        raise NowhereError(f"No code comes from line {number} or later of {posixpath.basename(path) or 'the PTX'}")
    goal = min(lines[found])
    session.jump(goal, Selection("", lines[found]), frame=None if in_ptx else session.link_at(goal, path, found))


def _find_file(session: Session, name: str) -> str:
    """Return the path that ends in `name`: the one on show, if that does. With no name, any will do."""
    paths = dict.fromkeys(path for path, _ in (*session.analysis.by_line, *session.index.by_frame))
    ordered = sorted(paths, key=lambda path: (not session.frame or path != session.frame.file, is_library(path)))
    for path in ordered:
        if not name or path == name or path.endswith(f"/{name}"):
            return path
    raise NowhereError(f"No code comes from {name}" if paths else "This function has no line info")
