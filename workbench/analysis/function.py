"""Everything that is known about one function: its analyses, and the findings drawn from them."""

from collections.abc import Collection
from functools import cached_property

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.analyses import Analyses
from ikp_wb.workbench.analysis.code.attribution import MOST_TELLING
from ikp_wb.workbench.analysis.findings import collect_findings
from ikp_wb.workbench.analysis.findings.tested import stray_tests, with_tested_savings
from ikp_wb.workbench.analysis.measured.region_metrics import RegionMetrics
from ikp_wb.workbench.model.finding import Finding


class FunctionAnalysis(Analyses):
    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        """The most costly first, with the savings that `try` has measured."""
        if not self.measured.tested:
            return self.untested_findings
        return with_tested_savings(self, self.untested_findings, self._findings_by_default)

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        if not self.measured.tested:
            return super().warnings
        return *super().warnings, *stray_tests(self, self._findings_by_default)

    @cached_property
    def untested_findings(self) -> tuple[Finding, ...]:
        """They follow from the inputs alone, as a comparison or a gate needs."""
        return collect_findings(self._without_counts if self.unlike else self)

    def measure(self, offsets: Collection[Offset] | None = None) -> RegionMetrics:
        return self._without_counts.measure(offsets) if self.unlike else super().measure(offsets)

    @cached_property
    def _findings_by_default(self) -> tuple[Finding, ...]:
        """The untested findings under the default frame, which has the ids that `try` knows."""
        return (self if self.attribution.choice is MOST_TELLING else self.with_frames(MOST_TELLING)).untested_findings

    @cached_property
    def _without_counts(self) -> Analyses:
        """Where the counts are of unlike launches, not even their totals may reach a conclusion."""
        sampled = self._as_given.without_counts()
        return Analyses(self.entry, self.code, sampled, self.sources.finder, self.request)
