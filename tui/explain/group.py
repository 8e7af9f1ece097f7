"""The metrics of a set of instructions: a region, a loop, a source line or a line of PTX."""

from collections.abc import Iterator, Mapping, Sequence

from ikp_wb.disasm.elf.lines import Frame
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.tui.explain import Entry, Explanation, entry
from ikp_wb.tui.explain.cost import samples_entry, stall_entries
from ikp_wb.tui.look.ink import Ink
from ikp_wb.tui.state.session import Session
from ikp_wb.workbench.analysis.code.notable import Notable
from ikp_wb.workbench.analysis.measured.region_metrics import RegionMetrics
from ikp_wb.workbench.queries.headline import caveats, provenance
from ikp_wb.workbench.support.figures import format_count, format_share, plural
from ikp_wb.workbench.targets.sources import is_library

_PIPES_SHOWN = 4


def explain_function(session: Session) -> Explanation:
    analysis = session.analysis
    known = [*provenance(analysis.measured), *caveats(analysis.measured)] or [
        "nothing is measured: see `ikp-wb record`"
    ]
    return [
        *explain_group(session, session.index.everything),
        *_padding(session.index.metrics_of(session.index.everything).sample_share),
        *(entry("" if index else "known", phrase) for index, phrase in enumerate(known)),
        entry("symbol", analysis.entry.name, Ink.DIM),
    ]


def _padding(share_in_code: float | None) -> Iterator[Entry]:
    if share_in_code is not None and share_in_code < 1:
        yield entry("padding", f"{format_share(1 - share_in_code)} of the samples lie past the last instruction")


def explain_line(session: Session, frame: Frame) -> Explanation:
    offsets = session.index.by_frame.get(frame[:2], frozenset())
    own = session.analysis.by_line.get(frame[:2], ())
    entries = [entry(None, str(frame), Ink.STRONG), *explain_group(session, offsets)]
    if len(own) < len(offsets) and not is_library(frame.file):
        heat = session.heat
        text = f"{plural(len(own), 'instruction')}, {heat.show(heat.of(own))} {heat.measure}; the rest is inlined here"
        entries.append(entry("its own", text))
    return entries


def explain_group(session: Session, offsets: frozenset[Offset]) -> Explanation:
    if not offsets:
        return [entry(None, "No instruction is attributed to this line", Ink.DIM)]
    figures = session.index.metrics_of(offsets)
    return [
        entry("code", plural(len(offsets), "instruction") + _spill_phrase(session, offsets)),
        *samples_entry(session, figures.sample_share, figures.blamed_share),
        *stall_entries(figures.blamed_stalls if session.blamed else figures.stalls),
        *_issues(figures),
        *_memory(figures),
        *_arithmetic(figures),
        *_notable(session.index.notable_in(offsets)),
    ]


def _spill_phrase(session: Session, offsets: frozenset[Offset]) -> str:
    stores, reloads = session.index.spills_in(offsets)
    return f", {plural(stores, 'spill store')}, {plural(reloads, 'reload')}" if stores or reloads else ""


def _issues(figures: RegionMetrics) -> Iterator[Entry]:
    if figures.issue_share is not None:
        lanes = f", with {figures.lanes:.1f} of 32 lanes" if figures.lanes is not None else ""
        yield entry("issues", f"{format_share(figures.issue_share)} of the function's{lanes}")
    if whole := sum(figures.mix.values()):
        pipes = [f"{pipe} {format_share(count / whole)}" for pipe, count in figures.mix.items()][:_PIPES_SHOWN]
        yield entry("mix", ", ".join(pipes) + ("" if figures.mix_is_counted else " (of the code, not counted)"))


def _memory(figures: RegionMetrics) -> Iterator[Entry]:
    if figures.bytes:
        yield entry("bytes", _amounts(figures.bytes))
    for label, ratio, meaning in (
        ("global", figures.coalescing, "the sectors of a coalesced access"),
        ("shared", figures.bank_conflicts, "the wavefronts of an access with no bank conflict"),
    ):
        if ratio is not None:
            yield entry(label, f"{ratio:.1f}× {meaning}", Ink.WARN if ratio >= 1.5 else Ink.TEXT)


def _arithmetic(figures: RegionMetrics) -> Iterator[Entry]:
    if figures.flops:
        tensor = f", {format_count(figures.tensor_flops)} on tensor cores" if figures.tensor_flops else ""
        intensity = f"; {figures.flops_per_byte:,.2f} a global byte" if figures.flops_per_byte is not None else ""
        yield entry("FLOPs", format_count(figures.flops) + tensor + intensity)


def _notable(found: Sequence[Notable]) -> Iterator[Entry]:
    ran = {True: ", ran", False: ", never ran", None: ""}
    if found:
        yield entry(
            "uses", ", ".join(f"{each.feature} ({len(each.offsets):,} {each.opcode}{ran[each.ran]})" for each in found)
        )


def _amounts(amounts: Mapping[str, int | None]) -> str:
    return ", ".join(f"{key} {format_count(amount)}" for key, amount in amounts.items())
