"""The JSON report, one function a line, so that a library streams."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import msgspec
from msgspec import to_builtins

from ikp_wb.workbench.analysis.code.reconvergence.census import add_up
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.queries.findings import Found, found_in
from ikp_wb.workbench.queries.overview import Overview
from ikp_wb.workbench.reports.json.choice import Choice, narrowed
from ikp_wb.workbench.reports.json.function import function_values
from ikp_wb.workbench.reports.json.run import run_json

SCHEMA = 1
_LONG_WITHOUT_FLOATS = ("blocks", "instructions")

Json = dict[str, object]


class Encoded(NamedTuple):
    """A function as JSON, with what the keys about all functions need of it."""

    text: str
    census: tuple[str, Mapping[str, int]]  # With its architecture.
    findings: Sequence[Found[None]]


OverviewOf = Callable[[Iterable[Found[None]]], Overview | None]


def encode(value: object) -> str:
    """Return JSON in plain ASCII, which no terminal can take for a command."""
    return json.dumps(value, allow_nan=False, check_circular=False).replace("\x7f", "\\u007f")


def encoded_function(analysis: FunctionAnalysis, *, full: bool, keys: Choice | None = None) -> Encoded:
    function = function_values(analysis, full=full, keys=keys)
    census = analysis.entry.arch, analysis.reconvergence.census if "census" in function else {}
    in_run = analysis.measured.values and (keys is None or "run" in keys)
    members = ", ".join(f'"{name}": {_encode_value(name, value)}' for name, value in function.items())
    return Encoded(f"{{{members}}}", census, found_in(analysis, None) if in_run else ())


def _encode_value(name: str, value: object) -> str:
    """msgspec is several times as quick, and writes the same text where that is plain ASCII and has no float."""
    if name in _LONG_WITHOUT_FLOATS:
        with suppress(UnicodeEncodeError):  # A file's name that is not UTF-8.
            text = msgspec.json.format(msgspec.json.encode(value), indent=0)
            if text.isascii() and b"\x7f" not in text:
                return text.decode()
    return encode(to_builtins(value))


def document(
    functions: Iterable[Encoded],
    warnings: Callable[[], Iterable[str]],
    overview: OverviewOf,
    keys: Choice | None = None,
) -> Iterator[str]:
    """Yield the report in pieces: nothing before the first function has succeeded, and last what needs them all."""
    opening = f'{{"schema": {SCHEMA}, "functions": [\n'
    censuses: list[tuple[str, Mapping[str, int]]] = []
    found: list[Found[None]] = []
    for text, census, findings in functions:
        found += findings
        yield (",\n" if censuses else opening) + text
        censuses.append(census)
    rest: Json = {"census": add_up(censuses)} if keys is None or "census" in keys else {}
    if keys is None or "run" in keys:
        run = overview(found)
        rest["run"] = run and narrowed(to_builtins(run_json(run)), keys["run"] if keys else {})
    rest["warnings"] = list(warnings())
    closing = f"\n], {encode(rest).removeprefix('{')}\n"
    yield closing if censuses else opening + closing
