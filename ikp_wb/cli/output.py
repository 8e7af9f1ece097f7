"""Where a verb's result and its warnings go."""

import os
import re
import stat
import sys
from collections.abc import Iterable
from pathlib import Path

import click

from ikp_wb.disasm.atomic import draft_of, writing
from ikp_wb.workbench.errors import UsageError
from ikp_wb.workbench.support.text import printable

STDOUT = "standard output"


def on_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty() and os.environ.get("TERM") != "dumb"


def refuse_to_overwrite(output: Path | None, inputs: Iterable[Path]) -> None:
    if output and output.is_file() and any(path.exists() and output.samefile(path) for path in inputs):
        raise UsageError(f"-o {output} would overwrite an input")


def write(pieces: Iterable[str], output: Path | None) -> None:
    """Write to stdout, or to a file that appears whole or not at all."""
    if output is None or str(output) in ("-", "/dev/stdout"):
        encoding = sys.stdout.encoding or "utf-8"
        with writing(STDOUT):
            sys.stdout.writelines(piece.encode(encoding, "replace").decode(encoding) for piece in pieces)
            sys.stdout.flush()
        return
    if _is_stream(output):
        with writing(output):
            _write_to(output, "a", pieces)
        return
    output = output.resolve()
    if not output.parent.is_dir():
        raise UsageError(f"cannot write {output}: there is no folder {output.parent}")
    try:
        with draft_of(output) as draft:
            _write_to(draft, "w", pieces)
            if output.exists():
                draft.chmod(stat.S_IMODE(output.stat().st_mode))
    except PermissionError as error:
        raise UsageError(f"cannot write {output}: {error.strerror}") from error


def say(note: str) -> None:
    click.echo(f"ikp-wb: {note}", err=True)


def warn(warnings: Iterable[str]) -> None:
    for warning in dict.fromkeys(warnings):
        click.echo(f"ikp-wb: warning: {printable(warning)}", err=True)


def _is_stream(path: Path) -> bool:
    """Tell a pipe, a device or an open descriptor. The last may lead to a log, which is not ours to replace."""
    names_descriptor = re.fullmatch(r"/dev/stderr|/(dev|proc/\w+)/fd/\d+", str(path))
    return path.exists() and bool(names_descriptor or not path.is_file())


def _write_to(path: Path, mode: str, pieces: Iterable[str]) -> None:
    with path.open(mode, encoding="utf-8", errors="replace") as stream:
        stream.writelines(pieces)
