"""Opening a target from Python."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ikp_wb.frames import Frames
from ikp_wb.function import Function
from ikp_wb.notebook import Text, target_html
from ikp_wb.workbench.build_diff import diff_programs
from ikp_wb.workbench.errors import UsageError
from ikp_wb.workbench.program import Options, Program, open_program
from ikp_wb.workbench.reports.csv_report import function_table
from ikp_wb.workbench.reports.json.report import encode
from ikp_wb.workbench.reports.render import Report, render
from ikp_wb.workbench.reports.run_tables import run_table
from ikp_wb.workbench.reports.table import Table
from ikp_wb.workbench.reports.text.diff import diff_json

PathLike = str | os.PathLike[str]


class Target(Frames):
    """An open binary or recording. Its frames and reports cover every function."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._by_entry = {entry: Function(program, entry) for entry in program.entries}
        self.functions = tuple(self._by_entry.values())
        self._reported = dict.fromkeys(program.warnings)

    def __repr__(self) -> str:
        return f"<ikp_wb.Target {str(self._program.path)!r}, {len(self)} functions>"

    def _repr_html_(self) -> str | None:
        return target_html(self._program)

    def __len__(self) -> int:
        return len(self.functions)

    def __iter__(self) -> Iterator[Function]:
        return iter(self.functions)

    def __getitem__(self, pattern: str) -> Function:
        """Return the one function that `-k pattern` selects."""
        first, *others = self.select(pattern)
        if others:
            names = ", ".join(f"{each.display_name} ({each.arch})" for each in (first, *others[:4]))
            raise UsageError(f"'{pattern}' matches {len(others) + 1} functions: {names}", "Use select(), or pass arch.")
        return first

    def select(self, pattern: str) -> list[Function]:
        """Return the functions that `-k pattern` selects."""
        return [self._by_entry[entry] for entry in self._program.select(pattern)]

    @property
    def warnings(self) -> list[str]:
        """What the command would print on standard error, for the functions analysed so far."""
        return list(dict.fromkeys((*self._reported, *(warning for each in self for warning in each.warnings))))

    def report(self, format: str = "text", *, full: bool = False) -> str:
        """Return what `ikp-wb analyze --format FORMAT` prints."""
        return self._text_of(render(self._program, self._program.entries, format, full=full))

    def to_dict(self, *, full: bool = False, keys: Iterable[str] | None = None) -> dict[str, Any]:
        """Return what `--format json` prints. `keys` is as in `--keys`."""
        report = render(self._program, self._program.entries, "json", full=full, keys=keys)
        document: dict[str, Any] = json.loads(self._text_of(report))
        return document

    def diff(self, new: "Target", pattern: str | None = None, *, full: bool = False) -> dict[str, Any]:
        """Return what `ikp-wb diff --format json` says changed from this target to `new`."""
        changes = diff_json(diff_programs(self._program, new._program, pattern), full=full)
        keys: dict[str, Any] = json.loads(encode(changes))
        return keys

    def _text_of(self, report: Report) -> str:
        text = "".join(report.pieces)
        self._reported.update(dict.fromkeys(report.warnings()))
        return Text(text)

    def _run_table(self, name: str) -> Table:
        return run_table(self._program, name)

    def _tables(self, name: str) -> Iterable[Table]:
        tables = self._program.map(None, lambda analysis: function_table(analysis, name))
        yield from tables
        self._reported.update(dict.fromkeys(tables.warnings()))


def open(
    path: PathLike,
    profiles: PathLike | Iterable[PathLike] | None = None,
    *,
    arch: str | None = None,
    rank: int | None = None,
    regions: Mapping[str, str] | Iterable[str] = (),
    labels: Mapping[int, str] | str | None = None,
    source_map: Mapping[str, PathLike] | Iterable[str] = (),
    frame: str | int = "telling",
    compiler_flags: Iterable[str] = (),
    nvdisasm: PathLike | None = None,
    jobs: int | None = None,
) -> Target:
    """Open anything that `ikp-wb analyze` opens; the arguments are its options. Bad input raises one of `ERRORS`."""
    options = Options(
        arch=arch,
        profiles=[profiles] if isinstance(profiles, str | os.PathLike) else list(profiles or ()),
        regions=_assignments(regions),
        labels=labels,
        source_map=_assignments(source_map),
        nvdisasm=None if nvdisasm is None else os.fspath(nvdisasm),
        compiler_flags=compiler_flags.split() if isinstance(compiler_flags, str) else list(compiler_flags),
        jobs=jobs,
        rank=rank,
        frame=str(frame),
    )
    return Target(open_program(path, options))


def _assignments(given: Mapping[str, PathLike] | Iterable[str]) -> list[str]:
    if isinstance(given, Mapping):
        return [f"{name}={value}" for name, value in given.items()]
    return [given] if isinstance(given, str) else list(given)
