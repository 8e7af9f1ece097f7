"""What a click shows: the figures of one instruction, or of a line, a block or a region."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.disasm.sass.opcodes import describe
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model import metrics
from ikp_wb.workbench.model.stalls import stall_meaning
from ikp_wb.workbench.queries.spills import KIND_MEANINGS, describe_sites, describe_value, history_lines
from ikp_wb.workbench.reports.html.links import Facts
from ikp_wb.workbench.support.figures import format_count, format_share, plural

_REASONS = 3
_CAUSES = 2
_Fact = tuple[str, str]


def group_facts(analysis: FunctionAnalysis, title: str, offsets: Collection[Offset]) -> Facts:
    figures = analysis.measure(offsets)
    facts = [("", title), ("code", plural(len(offsets), "instruction")), *_measured(analysis, offsets)]
    facts.append((f"mix, by {'issues' if figures.mix_is_counted else 'instructions'}", _shares(figures.mix)))
    moved = (figures.bytes or {}).items()
    facts.append(("bytes", ", ".join(f"{space} {format_count(amount)}" for space, amount in moved)))
    if figures.flops:
        each = "" if figures.flops_per_byte is None else f", {figures.flops_per_byte:,.1f} a global byte"
        facts.append(("FLOPs", format_count(figures.flops) + each))
    if sites := [site for offset in offsets if (site := analysis.spills.site_at(offset))]:
        facts.append(("spills", describe_sites(sites, "reload")))
    facts.append(("live registers", f"up to {max(map(analysis.pressure.at, offsets))}"))
    return [fact for fact in facts if fact[1]]


def instruction_facts(analysis: FunctionAnalysis, offset: Offset) -> Facts:
    """The script adds the title, which the listing already holds."""
    code = analysis.code
    facts = [("does", describe(code.at(offset).opcode).meaning), *_measured(analysis, [offset])]
    for wait in analysis.blame.causes(offset)[:_CAUSES] if analysis.blame else ():
        if wait.cause != offset:
            facts.append(("waits for", f"{wait.cause:#x} {code.at(wait.cause).text}: {plural(wait.samples, 'sample')}"))
    if site := analysis.spills.traffic_at(offset):
        facts.append(("local memory", f"{site.kind}: {KIND_MEANINGS[site.kind]}"))
    if branch := analysis.reconvergence.branch_at(offset):
        facts.append(("branch", " ".join(analysis.reconvergence.explain(branch))))
    facts.append(("source", ", inlined at ".join(map(str, code.own_source(offset)))))
    facts.append(("regions", " > ".join(analysis.regions.at(offset))))
    facts.append(("live registers", str(analysis.pressure.at(offset))))
    return [fact for fact in facts if fact[1]]


def spill_facts(analysis: FunctionAnalysis, rank: int) -> Facts:
    value = analysis.spills.values[rank]
    return [("", line) for line in (describe_value(analysis, value), *history_lines(analysis, value, 4))]


def _measured(analysis: FunctionAnalysis, offsets: Collection[Offset]) -> Iterator[_Fact]:
    if not analysis.measured.values:
        return
    totals, whole = analysis.totals(offsets), analysis.totals().get(metrics.SAMPLES)
    if whole:
        for label, samples in ("waited here", totals.get(metrics.SAMPLES)), ("waited for it", totals.blamed_samples):
            yield label, f"{format_share((samples or 0) / whole)} of the samples ({format_count(samples)})"
        stalls = totals.stalls or {}
        for reason, count in list(stalls.items())[:_REASONS]:
            yield reason, f"{format_share(count / sum(stalls.values()))}: {stall_meaning(reason)}"
    if (issues := totals.get(metrics.EXECUTED)) is not None:
        yield "issues", format_count(issues) + (f", with {totals.lanes:.1f} of 32 lanes" if totals.lanes else "")
    for label, actual, ideal in (
        ("global sectors", metrics.GLOBAL_SECTORS, metrics.GLOBAL_SECTORS_IDEAL),
        ("shared wavefronts", metrics.SHARED_WAVEFRONTS, metrics.SHARED_WAVEFRONTS_IDEAL),
    ):
        if ratio := totals.ratio(actual, ideal):
            yield label, f"{format_count(totals.get(actual))}, {ratio:.1f}x the ideal"


def _shares(parts: Mapping[str, int]) -> str:
    whole = sum(parts.values())
    return ", ".join(f"{name} {format_share(count / whole)}" for name, count in Counter(parts).most_common(4))
