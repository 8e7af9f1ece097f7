"""Opening an export for reading, and exporting a report first."""

import os
import shlex
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote

from ikp_wb.disasm import limits
from ikp_wb.disasm.toolchain.process import find_program, run_tool
from ikp_wb.workbench.errors import ProfileError


class Export:
    """Versions differ in their columns, and a table that would be empty is left out."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        connection.text_factory = lambda data: data.decode(errors="replace")
        # Views are not read: one could run for ever.
        self.tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}

    def select(self, table: str, *columns: str) -> str:
        """Return a query of the columns, with NULL for each that the table lacks, and no rows if there is no table."""
        held = {row[1] for row in self.query(f"PRAGMA table_info({table})")} if table in self.tables else set()
        listed = ", ".join(f'"{name}"' if name in held else f'NULL AS "{name}"' for name in columns)
        return f"SELECT {listed} FROM {table}" if held else f"SELECT {listed} WHERE 0"

    def rows(self, table: str, *columns: str) -> Iterator[Any]:
        return self.query(self.select(table, *columns))

    def query(self, sql: str) -> Iterator[Any]:
        return iter(self._connection.execute(sql))


def is_export(path: Path) -> bool:
    """Tell it from other databases. A damaged one is known by its first page, so that its damage is reported."""
    with suppress(sqlite3.Error, UnicodeDecodeError), closing(_connect(path)) as connection:
        return "StringIds" in Export(connection).tables
    with path.open("rb") as file:
        return b"CREATE TABLE StringIds" in file.read(1 << 20)


@contextmanager
def open_export(path: Path, origin: Path) -> Iterator[Export]:
    try:
        with closing(_connect(path)) as connection:
            yield Export(connection)
    except (sqlite3.Error, TypeError, ValueError, KeyError) as error:
        problem = f"{origin} is cut short or damaged, or from an Nsight Systems that ikp-wb does not know: {error}"
        raise ProfileError(problem, "Export it again.") from error


@contextmanager
def exported(report: Path) -> Iterator[Path]:
    """Yield a temporary export of a report, whose own format only `nsys` reads."""
    command = f"nsys export --type sqlite {shlex.quote(str(report))}"
    if (nsys := next(find_program("nsys"), None)) is None:
        problem = f"{report} is an Nsight Systems report, and there is no nsys on PATH to export it"
        raise ProfileError(problem, f"Where there is one, run `{command}`, and pass the .sqlite file to --profile.")
    with TemporaryDirectory(prefix="ikp-wb-") as folder:
        # nsys goes by the suffix, and may write beside its input.
        link = Path(folder, "in.qdrep" if report.suffix == ".qdrep" else "in.nsys-rep")
        link.symlink_to(report.resolve())
        output = Path(folder, "out.sqlite")
        arguments = [str(nsys), "export", "--type", "sqlite", "--output", str(output), str(link)]
        done = run_tool(arguments, limits.EXPORT_SECONDS, str(report))
        if done.returncode or not output.is_file():
            said = (done.stderr or done.stdout).decode(errors="replace").strip().replace(str(link), str(report))
            raise ProfileError(
                f"nsys could not export {report}: {' '.join(said.split())[-300:]}",
                f"With an nsys at least as new as the report, run `{command}`.",
            )
        yield output


def _connect(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"file:{quote(os.fsencode(path.absolute()))}?mode=ro&immutable=1", uri=True)
