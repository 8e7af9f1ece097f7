"""Findings from a kernel's totals alone. The totals are summed from what Nsight Compute counted by instruction."""

from dataclasses import replace

import pytest

from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model import metrics
from ikp_wb.workbench.model.counters import Counters
from ikp_wb.workbench.model.measurements import Measurements
from ikp_wb.workbench.model.totals import GlobalTotals, KernelTotals, SharedTotals
from tests.profiled import ZOO, ZOO_CUBIN, analyses

RULES = ("bank-conflict", "uncoalesced-access")


def summed(analysis):
    def total(metric, opcode):
        return analysis.measured.total(metric, [i.offset for i in analysis.code.instructions if i.opcode == opcode])

    def shared(opcode):
        passes = total(metrics.SHARED_WAVEFRONTS, opcode)
        return SharedTotals(passes, passes - total(metrics.SHARED_WAVEFRONTS_IDEAL, opcode))

    def global_(opcode):
        sectors, ideal = total(metrics.GLOBAL_SECTORS, opcode), total(metrics.GLOBAL_SECTORS_IDEAL, opcode)
        return GlobalTotals(total(metrics.EXECUTED, opcode), sectors, ideal / sectors if sectors else None)

    executed = analysis.measured.total(metrics.EXECUTED)
    return KernelTotals(executed, None, SharedTotals(), shared("LDS"), shared("STS"), global_("LDG"), global_("STG"))


def findings_with(analysis, totals):
    measured = Measurements(counters=Counters("Nsight Compute", totals=totals))
    return [each for each in FunctionAnalysis(analysis.entry, analysis.code, measured).findings if each.rule in RULES]


@pytest.mark.parametrize(("name", "rules"), [("strided", set(RULES)), ("four_way", set()), ("ragged_loop", set())])
def test_totals_find_what_the_figures_by_instruction_find(name, rules):
    analysis = analyses(ZOO_CUBIN, ZOO / "zoo.ncu-rep")[name]
    found = findings_with(analysis, summed(analysis))
    assert {finding.rule for finding in found} == rules
    assert all("a kernel total" in finding.evidence for finding in found)


def test_a_broadcast_uses_few_bytes_and_is_no_fault():
    analysis = analyses(ZOO_CUBIN, ZOO / "zoo.ncu-rep")["four_way"]
    assert findings_with(analysis, replace(summed(analysis), global_loads=GlobalTotals(10**7, 10**7, 0.125))) == []
