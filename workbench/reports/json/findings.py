"""A function's findings."""

from typing import Any

from msgspec import UNSET, Struct, UnsetType, to_builtins

from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model import finding as model
from ikp_wb.workbench.reports.json.figures import file_and_line


class Remedy(Struct):
    """It has `file` and `line` where the line to change is not the finding's own."""

    kind: str
    value: int | str | None
    text: str
    file: str | UnsetType = UNSET
    line: int | UnsetType = UNSET


class Finding(Struct):
    """`facts` is the evidence as data, and its keys depend on the rule."""

    rule: str
    severity: model.Severity
    offset: int
    file: str | None
    line: int | None
    message: str
    evidence: str
    cost: str
    advice: str
    share: float | None
    id: str
    saving: model.Saving | None
    remedies: list[Remedy]
    costs: tuple[model.Cost, ...]
    facts: dict[str, Any] | None


def findings(analysis: FunctionAnalysis) -> list[Finding]:
    return list(map(finding, analysis.findings))


def finding(found: model.Finding) -> Finding:
    file, line = file_and_line(found.source)
    words = found.message, found.evidence, found.cost, found.advice
    return Finding(
        found.rule,
        found.severity,
        found.offset,
        file,
        line,
        *words,
        share=found.share,
        id=found.id,
        saving=found.saving,
        remedies=list(map(_remedy, found.remedies)),
        costs=found.costs,
        facts=to_builtins(found.facts),
    )


def _remedy(remedy: model.Remedy) -> Remedy:
    if remedy.source is None:
        return Remedy(remedy.kind, remedy.value, remedy.text)
    return Remedy(remedy.kind, remedy.value, remedy.text, remedy.source.file, remedy.source.line)
