"""What `check` can fail for, by the names that waivers and SARIF use."""

from ikp_wb.workbench.analysis.findings.catalogue import SUMMARIES

MORE_REGISTERS = "more-registers"
OVER_BUDGET = "over-budget"

RULES = {
    MORE_REGISTERS: "A function uses more registers than its baseline.",
    OVER_BUDGET: "A function exceeds one of its budgets.",
    **SUMMARIES,
}
