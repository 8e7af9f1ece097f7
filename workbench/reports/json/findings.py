"""A function's findings."""

from msgspec import Struct

from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model import finding as model
from ikp_wb.workbench.reports.json.figures import file_and_line


class Finding(Struct):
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


def findings(analysis: FunctionAnalysis) -> list[Finding]:
    return list(map(finding, analysis.findings))


def finding(found: model.Finding) -> Finding:
    file, line = file_and_line(found.source)
    words = found.message, found.evidence, found.cost, found.advice
    return Finding(found.rule, found.severity, found.offset, file, line, *words, found.share)
