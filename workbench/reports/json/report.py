"""The JSON report, one function a line, so that a library streams."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping

from ikp_wb.workbench.analysis.code.reconvergence.census import add_up
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.reports.json.choice import Choice
from ikp_wb.workbench.reports.json.function import function_json

SCHEMA = 1

Json = dict[str, object]
Encoded = tuple[str, tuple[str, Mapping[str, int]]]  # A function as JSON, with its architecture and census.


def encode(value: object) -> str:
    """Return JSON in plain ASCII, which no terminal can take for a command."""
    return json.dumps(value, allow_nan=False, check_circular=False).replace("\x7f", "\\u007f")


def encoded_function(analysis: FunctionAnalysis, *, full: bool, keys: Choice | None = None) -> Encoded:
    function = function_json(analysis, full=full, keys=keys)
    return encode(function), (analysis.entry.arch, analysis.reconvergence.census if "census" in function else {})


def document(
    functions: Iterable[Encoded], warnings: Callable[[], Iterable[str]], keys: Choice | None = None
) -> Iterator[str]:
    """Yield the report in pieces: nothing before the first function has succeeded, and last what needs them all."""
    opening = f'{{"schema": {SCHEMA}, "functions": [\n'
    censuses: list[tuple[str, Mapping[str, int]]] = []
    for text, census in functions:
        yield (",\n" if censuses else opening) + text
        censuses.append(census)
    rest: Json = {"census": add_up(censuses)} if keys is None or "census" in keys else {}
    rest["warnings"] = list(warnings())
    closing = f"\n], {encode(rest).removeprefix('{')}\n"
    yield closing if censuses else opening + closing
