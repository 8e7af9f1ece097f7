"""The JSON report, one function a line, so that a library streams."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec import to_builtins

from ikp_wb.workbench.analysis.code.reconvergence.census import add_up
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.queries.findings import Found, found_in
from ikp_wb.workbench.queries.overview import Overview
from ikp_wb.workbench.reports.json.choice import Choice, narrowed
from ikp_wb.workbench.reports.json.function import function_json
from ikp_wb.workbench.reports.json.run import run_json

SCHEMA = 1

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
    function = function_json(analysis, full=full, keys=keys)
    census = analysis.entry.arch, analysis.reconvergence.census if "census" in function else {}
    in_run = analysis.measured.values and (keys is None or "run" in keys)
    return Encoded(encode(function), census, found_in(analysis, None) if in_run else ())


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
