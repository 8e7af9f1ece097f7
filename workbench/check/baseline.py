"""The baseline file. It holds no line number, offset or path, so it changes only when a kernel gets better or worse.

Every release must open every earlier version of it: tests/data/baselines keeps one file of each.
"""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import to_builtins

from ikp_wb.disasm.textfile import decode_text
from ikp_wb.workbench.check.strict import Natural, Strict, convert
from ikp_wb.workbench.errors import UsageError
from ikp_wb.workbench.model.finding import Severity

FORMAT = "ikp-wb-baseline"
VERSION = 2
DEFAULT_NAME = "ikp-wb-baseline.json"


class BaselineError(UsageError):
    """A baseline cannot be read."""


class DamagedBaselineError(BaselineError):
    """It is a baseline of a version that we know, so writing it anew loses nothing."""


class LoopSpills(Strict, frozen=True):
    """The spill instructions of one loop, without those of the loops inside it."""

    depth: Natural
    reloads: Natural
    stores: Natural
    code: str | None = None  # The text of its source line, which tells it from the others wherever the line moves.


class KnownFinding(Strict, frozen=True):
    rule: str
    severity: Severity
    code: str | None = None


class Record(Strict, frozen=True):
    name: str  # Demangled, without the hashes that depend on where it was built.
    arch: str
    variant: str | None = None  # Triton's settings.
    registers: Natural | None = None
    loop_spills: tuple[LoopSpills, ...] = ()
    findings: tuple[KnownFinding, ...] = ()
    rule_set: Natural = 1  # The rules that looked for those. Version 1 has only the first set.

    @property
    def lines(self) -> list[str]:
        return [item.code for items in (self.loop_spills, self.findings) for item in items if item.code]


class _File(Strict, frozen=True):
    format: str
    version: Natural
    functions: list[Record]


def baseline_text(records: Iterable[Record]) -> str:
    """Return the file, sorted, with one problem a line."""
    functions = [text for _, text in sorted(((record.name, record.arch), _record_text(record)) for record in records)]
    listed = ",\n".join(functions)
    return f'{{\n  "format": "{FORMAT}",\n  "version": {VERSION},\n  "functions": [\n{listed}\n  ]\n}}\n'


def _record_text(record: Record) -> str:
    def fields() -> Iterator[str]:
        for key, value in to_builtins(record).items():
            if isinstance(value, tuple) and value:
                items = (json.dumps({name: cell for name, cell in item.items() if cell is not None}) for item in value)
                yield f'"{key}": [\n        ' + ",\n        ".join(items) + "\n      ]"
            elif value not in (None, ()):
                yield f'"{key}": {json.dumps(value)}'

    return "    {\n      " + ",\n      ".join(fields()) + "\n    }"


def read_baseline(path: Path) -> list[Record]:
    again = "Write it anew with --update-baseline."
    if not path.exists():
        raise BaselineError(f"there is no baseline at {path}", "Write one from a good build with --update-baseline.")
    text = decode_text(path.read_bytes())
    try:
        document = json.loads(text, object_pairs_hook=_without_duplicates)
    except (ValueError, RecursionError) as error:
        if not text.strip():
            raise DamagedBaselineError(f"{path} is empty", again) from error
        if f'"{FORMAT}"' not in text:
            raise BaselineError(f"{path} is not an ikp-wb baseline") from error
        problem = "it holds a merge conflict" if "\n<<<<<<<" in text else error
        raise DamagedBaselineError(f"{path} is damaged: {problem}", again) from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise BaselineError(f"{path} is not an ikp-wb baseline")
    if isinstance(version := document.get("version"), int) and version > VERSION:
        raise BaselineError(f"{path} has format {version}, and this ikp-wb reads up to {VERSION}", "Upgrade ikp-wb.")
    try:
        return convert(document, _File, Record, LoopSpills, KnownFinding).functions
    except ValueError as error:
        raise DamagedBaselineError(f"{path} is damaged: {error}", again) from error


def records_to_replace(path: Path, *, keeping: bool) -> list[Record]:
    """Return what a baseline that is about to be written holds now. Any other file, or a newer version, is refused."""
    try:
        return read_baseline(path) if path.is_file() else []
    except DamagedBaselineError as error:
        if keeping and path.stat().st_size:
            raise BaselineError(str(error), "Write it anew with --update-baseline, without -k or --arch.") from error
        return []


def _without_duplicates(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if twice := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
        raise ValueError(f"'{twice[0]}' is given twice")
    return dict(pairs)
