"""Checks the id that `try --fixes` is given, as far as that can be done without the profile that made the finding."""

import re

from ikp_wb.workbench.analysis.function import FunctionAnalysis

_IDS_SHOWN = 3


def doubt_about(finding_id: str, baseline: FunctionAnalysis) -> str | None:
    """Return a warning if no finding can have this id, or if the code gives that rule's findings other ids."""
    rule, _, numbered = finding_id.partition("@")
    alike = [finding.id for finding in baseline.untested_findings if finding.rule == rule]
    if finding_id in alike:
        return None
    place = re.sub(r"\.\d+$", "", numbered)
    suggestion = f"did you mean {' or '.join(alike[:_IDS_SHOWN])}?" if alike else "`analyze` prints each finding's id"
    if place not in _places_in(baseline):
        return f"no report will show a saving on {finding_id}: the kernel has no code at {place}; {suggestion}"
    return f"without a profile, the kernel has no finding {finding_id}; {suggestion}" if alike else None


def _places_in(baseline: FunctionAnalysis) -> set[str]:
    code = baseline.code
    chains = set(map(code.source, code.index_of))
    return {*map(hex, code.index_of), *(str(frame) for chain in chains for frame in chain)}
