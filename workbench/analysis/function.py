"""Everything that is known about one function: its analyses, and the findings drawn from them."""

from functools import cached_property

from ikp_wb.workbench.analysis.analyses import Analyses
from ikp_wb.workbench.analysis.findings import collect_findings
from ikp_wb.workbench.model.finding import Finding


class FunctionAnalysis(Analyses):
    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        """The most costly first."""
        if self.unlike:
            sampled = self._as_given.without_counts()
            return collect_findings(Analyses(self.entry, self.code, sampled, self.sources.finder, self.request))
        return collect_findings(self)
