"""The JSON report, one function a line, so that a library streams."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict

from ikp_wb.workbench.analysis.code.reconvergence.census import add_up
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.reports.topics import TOPICS
from ikp_wb.workbench.reports.topics.topic import Json

SCHEMA = 1

Encoded = tuple[str, tuple[str, Mapping[str, int]]]  # A function as JSON, with its architecture and census.


def function_json(analysis: FunctionAnalysis, *, full: bool = False) -> Json:
    entry, info, measured = analysis.entry, analysis.code.info, analysis.measured
    keys: Json = {
        "name": entry.name,
        "display_name": entry.display_name,
        "kind": info.kind,
        "arch": entry.arch,
        "origin": entry.origin,
        "registers": info.registers,
        "stack_bytes": info.stack_bytes,
        "shared_bytes": info.shared_bytes,
        "instruction_count": len(analysis.code.instructions),
        "totals": analysis.totals().as_json(),
        "provenance": {
            "counts": measured.counts and asdict(measured.counts),
            "samples": measured.samples and asdict(measured.samples),
        },
        "launches": [asdict(shape) for shape in measured.shapes],
    }
    for topic in TOPICS:
        keys |= topic.json(analysis, full)
    if full:
        keys["instructions"] = _instructions_json(analysis)
    return keys


def _instructions_json(analysis: FunctionAnalysis) -> list[Json]:
    offsets = analysis.code.index_of
    instructions: list[Json] = [{} for _ in offsets]
    for describe in filter(None, (topic.instruction_json for topic in reversed(TOPICS))):
        for keys, offset in zip(instructions, offsets, strict=True):
            keys.update(describe(analysis, offset))
    return instructions


def encode(value: object) -> str:
    """Return JSON in plain ASCII, which no terminal can take for a command."""
    return json.dumps(value, allow_nan=False, check_circular=False).replace("\x7f", "\\u007f")


def encoded_function(analysis: FunctionAnalysis, *, full: bool) -> Encoded:
    return encode(function_json(analysis, full=full)), (analysis.entry.arch, analysis.reconvergence.census)


def document(functions: Iterable[Encoded], warnings: Callable[[], Iterable[str]]) -> Iterator[str]:
    """Yield the report in pieces: nothing before the first function has succeeded, and last what needs them all."""
    opening = f'{{"schema": {SCHEMA}, "functions": [\n'
    censuses: list[tuple[str, Mapping[str, int]]] = []
    for text, census in functions:
        yield (",\n" if censuses else opening) + text
        censuses.append(census)
    closing = f'\n], "census": {encode(add_up(censuses))}, "warnings": {encode(list(warnings()))}}}\n'
    yield closing if censuses else opening + closing
