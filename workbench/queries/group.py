"""What every view says of a set of instructions: a region, a loop, a block, a source line or a whole function."""

from collections.abc import Collection, Iterator, Mapping
from itertools import islice

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.code.notable import Notable
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.analysis.measured.region_metrics import RegionMetrics
from ikp_wb.workbench.model.stalls import stall_meaning
from ikp_wb.workbench.queries.fact import Fact, Tone
from ikp_wb.workbench.queries.hot import called_shares
from ikp_wb.workbench.support.figures import format_count, format_share, plural

_PIPES_SHOWN = 4
_FORMS_SHOWN = 3
_REASONS_SHOWN = 3
_LEAST_REASON = 0.05
_WASTEFUL = 1.5  # Times the ideal number of sectors or wavefronts.


def group_facts(analysis: FunctionAnalysis, offsets: Collection[Offset], blamed: bool = False) -> list[Fact]:
    """With `blamed`, samples count against what a warp waited for, not where it waited."""
    figures, is_whole = analysis.measure(offsets), len(offsets) == len(analysis.code.instructions)
    facts = [
        Fact("code", plural(len(offsets), "instruction") + _spill_phrase(analysis, offsets)),
        *(() if is_whole else sample_facts(figures.sample_share, figures.blamed_share, blamed)),
        *stall_facts(figures.blamed_stalls if blamed else figures.stalls),
        *_calls(analysis, offsets),
        *_issues(figures),
        *_memory(figures),
        *_arithmetic(figures),
    ]
    if notable := analysis.notable(offsets):
        facts.append(Fact("uses", ", ".join(map(describe_notable, notable))))
    return facts


def sample_facts(waited: float | None, awaited: float | None, blamed: bool) -> Iterator[Fact]:
    """Yield both shares of the function's samples, the one on show first."""
    if waited is not None and awaited is not None:
        shares = [f"{format_share(waited)} waited here", f"{format_share(awaited)} waited for this"]
        yield Fact("samples", ", ".join(reversed(shares) if blamed else shares))


def stall_facts(stalls: Mapping[str, int] | None) -> Iterator[Fact]:
    whole = sum((stalls or {}).values())
    for reason, samples in sorted((stalls or {}).items(), key=lambda item: -item[1])[:_REASONS_SHOWN]:
        if samples and samples >= whole * _LEAST_REASON:
            yield Fact("stalls", f"{format_share(samples / whole)} {reason}: {stall_meaning(reason)}")


def describe_mix(mix: Mapping[str, int], pipes: int) -> str:
    whole = sum(mix.values())
    return ", ".join(f"{pipe} {format_share(count / whole)}" for pipe, count in islice(mix.items(), pipes))


def describe_notable(notable: Notable) -> str:
    ran = {True: ", ran", False: ", never ran", None: ""}[notable.ran]
    times = f" {format_count(notable.executed)} times" if notable.ran and notable.executed else ""
    forms = " and ".join(map(str, notable.forms[:_FORMS_SHOWN])) + (" and more" if notable.forms[_FORMS_SHOWN:] else "")
    return f"{notable.feature} ({len(notable.offsets):,} {notable.opcode}{forms and f' of {forms}'}{ran}{times})"


def describe_features(analysis: FunctionAnalysis) -> list[str]:
    """Return the whole function's notable instructions, and its use of tensor memory."""
    memory = [f"tensor memory ({analysis.tensor_memory})"] if analysis.tensor_memory else []
    return [*map(describe_notable, analysis.notable()), *memory]


def _spill_phrase(analysis: FunctionAnalysis, offsets: Collection[Offset]) -> str:
    ops = [site.op for site in map(analysis.spills.site_at, offsets) if site]
    return f", {plural(ops.count('store'), 'spill store')}, {plural(ops.count('load'), 'reload')}" if ops else ""


def _calls(analysis: FunctionAnalysis, offsets: Collection[Offset]) -> Iterator[Fact]:
    for routine, share in called_shares(analysis, offsets).items():
        whole = "samples" if analysis.blame else "issues"
        text = f"{format_share(share)} of the {whole}, in {routine.symbol}"
        yield Fact("calls", text, "shared out among its callers", offset=routine.start)


def _issues(figures: RegionMetrics) -> Iterator[Fact]:
    if figures.issue_share is not None:
        lanes = f", with {figures.lanes:.1f} of 32 lanes" if figures.lanes is not None else ""
        yield Fact("issues", f"{format_share(figures.issue_share)} of the function's{lanes}")
    if figures.mix:
        basis = None if figures.mix_is_counted else "of the code, not counted"
        yield Fact("mix", describe_mix(figures.mix, _PIPES_SHOWN), basis)


def _memory(figures: RegionMetrics) -> Iterator[Fact]:
    if figures.bytes:
        yield Fact("bytes", ", ".join(f"{space} {format_count(amount)}" for space, amount in figures.bytes.items()))
    for label, ratio, meaning in (
        ("global", figures.coalescing, "the sectors of a coalesced access"),
        ("shared", figures.bank_conflicts, "the wavefronts of an access with no bank conflict"),
    ):
        if ratio is not None:
            yield Fact(label, f"{ratio:.1f}× {meaning}", tone=Tone.WARN if ratio >= _WASTEFUL else Tone.PLAIN)


def _arithmetic(figures: RegionMetrics) -> Iterator[Fact]:
    if figures.flops:
        tensor = f", {format_count(figures.tensor_flops)} on tensor cores" if figures.tensor_flops else ""
        intensity = f"; {figures.flops_per_byte:,.2f} a global byte" if figures.flops_per_byte is not None else ""
        yield Fact("FLOPs", format_count(figures.flops) + tensor + intensity)
