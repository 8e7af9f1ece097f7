"""The instruction under the cursor: what it does, what it cost, and its part in spills and branches."""

from collections.abc import Iterator

from ikp_wb.disasm.sass.instruction import Control, Offset
from ikp_wb.disasm.sass.opcodes import describe
from ikp_wb.disasm.sass.registers import names
from ikp_wb.tui.explain import Entry, Explanation, entry, listed
from ikp_wb.tui.explain.cost import samples_entry, stall_entries
from ikp_wb.tui.explain.spill import value_name
from ikp_wb.tui.look.ink import Ink, Line
from ikp_wb.tui.look.marks import place
from ikp_wb.tui.look.syntax import sass_line
from ikp_wb.tui.state.session import Session
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.analysis.measured.blame import Wait
from ikp_wb.workbench.model import metrics
from ikp_wb.workbench.queries.spills import KIND_MEANINGS
from ikp_wb.workbench.reports.layout.flow import arc_of
from ikp_wb.workbench.support.figures import format_count, format_share, plural

_WAITS_SHOWN = 2
_REGISTERS_SHOWN = 10
_RATIOS = (
    (metrics.GLOBAL_SECTORS, metrics.GLOBAL_SECTORS_IDEAL),
    (metrics.SHARED_WAVEFRONTS, metrics.SHARED_WAVEFRONTS_IDEAL),
)


def explain_instruction(session: Session) -> Explanation:
    analysis, offset = session.analysis, session.offset
    instruction = analysis.code.at(offset)
    opcode = describe(instruction.opcode)
    guard = f", in the lanes where {str(instruction.guard)[1:]} holds" if instruction.guard else ""
    return [
        (None, [(f"{offset:04x} ", Ink.DIM), *sass_line(instruction)]),
        entry("does", opcode.meaning + guard),
        *_spill(analysis, offset),
        *_convergence(analysis, offset),
        *_samples(session, offset),
        *_counts(analysis, offset),
        *_source(session, offset),
        *_registers(analysis, offset),
        entry("control", _control(instruction.control)),
        *_edges(analysis, offset),
    ]


def _spill(analysis: FunctionAnalysis, offset: Offset) -> Iterator[Entry]:
    spills = analysis.spills
    site = spills.traffic_at(offset)
    if site and not spills.site_at(offset):
        yield entry("local", f"No spill, but {KIND_MEANINGS[site.kind]}")
    values = spills.values_at(offset)
    for value in values[:1]:
        part = "Makes" if offset in value.origins else "Uses"
        if site in value.sites and site:
            part = "Stores" if site.op == "store" else "Reloads"
        others = f" and {len(values) - 1} more" * (len(values) > 1)
        step = f"step {value.steps.index(offset) + 1}/{len(value.steps)}, v walks on"
        yield (
            "spill",
            [(part, Ink.BAD), (f" {value_name(analysis, value)}{others}", Ink.TEXT), (f" ({step})", Ink.DIM)],
        )


def _convergence(analysis: FunctionAnalysis, offset: Offset) -> Iterator[Entry]:
    reconvergence = analysis.reconvergence
    if branch := reconvergence.branch_at(offset):
        yield entry("branch", " ".join(reconvergence.explain(branch)))
    elif region := reconvergence.region_at(offset):
        yield entry(
            "lanes", f"May be apart from the {region.kind} at {region.start:04x} to the join at {region.join:04x}"
        )


def _samples(session: Session, offset: Offset) -> Iterator[Entry]:
    analysis, blame = session.analysis, session.analysis.blame
    if blame is None or not blame.total:
        return
    waited = (analysis.measured.at(metrics.SAMPLES, offset) or 0) / blame.total
    yield from samples_entry(session, waited, blame.share([offset]))
    yield from stall_entries(session.stalls.get(offset))

    def other_end(wait: Wait) -> Line:
        other = wait.cause if wait.waiter == offset else wait.waiter
        named = f" {analysis.code.at(other).mnemonic} at {other:04x}, {place(analysis, other)}"
        return [(format_share(wait.samples / blame.total), Ink.STRONG), (named, Ink.TEXT)]

    for label, waits in (("awaits", blame.causes(offset)), ("holds up", blame.waiters(offset))):
        yield from listed(label, [wait for wait in waits if wait.cause != wait.waiter], other_end, _WAITS_SHOWN)


def _counts(analysis: FunctionAnalysis, offset: Offset) -> Iterator[Entry]:
    measured = analysis.measured
    issues, lanes = measured.at(metrics.EXECUTED, offset), analysis.totals([offset]).lanes
    if issues is not None:
        active = f", with {lanes:.1f} of 32 lanes" if lanes is not None else ""
        never = "Never" if analysis.never_ran(analysis.code.cfg.block_at(offset).offsets) else "Not in a counted launch"
        yield entry("ran", plural(issues, "time") + active if issues else never)
    for actual, ideal in _RATIOS:
        taken, needed = measured.at(actual, offset), measured.at(ideal, offset)
        if issues and taken and needed:
            text = f"{taken / issues:.3g} {actual.unit} an issue, where {needed / issues:.3g} would do"
            yield entry("memory", text, Ink.WARN if taken > needed else Ink.TEXT)


def _source(session: Session, offset: Offset) -> Iterator[Entry]:
    analysis = session.analysis
    chain: Line = []
    for frame in analysis.code.own_source(offset):
        chain += [
            (" inlined at " * bool(chain), Ink.DIM),
            (str(frame), Ink.STRONG if frame == session.frame else Ink.TEXT),
        ]
    if chain:
        yield "source", chain
    regions = ["/".join(analysis.regions.at(offset))]
    if possible := analysis.regions.possible_at(offset):
        regions.append(f"perhaps {' or '.join(possible)}")
    if any(regions):
        yield entry("region", ", ".join(filter(None, regions)))


def _registers(analysis: FunctionAnalysis, offset: Offset) -> Iterator[Entry]:
    access, pressure = analysis.dataflow.access(offset), analysis.pressure
    phrases = []
    for verb, registers in (("reads", names(access.reads)), ("writes", names(access.writes))):
        if registers:
            few = len(registers) <= _REGISTERS_SHOWN
            phrases.append(f"{verb} {' '.join(registers) if few else plural(len(registers), 'register')}")
    phrases.append(f"{pressure.at(offset)} live under a cap of {pressure.cap_at(offset).registers}")
    yield entry("regs", "; ".join(phrases))


def _control(control: Control) -> str:
    phrases = []
    if control.waits_on:
        phrases.append(f"waits for scoreboard {' and '.join(map(str, control.waits_on))}")
    if control.write_scoreboard is not None:
        phrases.append(f"holds scoreboard {control.write_scoreboard} until its result is written")
    if control.read_scoreboard is not None:
        phrases.append(f"holds scoreboard {control.read_scoreboard} until its operands are read")
    if control.reuse:
        phrases.append("keeps an operand in the reuse cache")
    return "; ".join([*phrases, f"the next issue is {plural(max(control.stall, 1), 'cycle')} on"])


def _edges(analysis: FunctionAnalysis, offset: Offset) -> Iterator[Entry]:
    code = analysis.code
    block = code.cfg.block_at(offset)
    if offset == block.last.offset and block.successors:
        arcs = ((code.cfg.by_start[at].number, arc_of(code, analysis.measured, block, at)) for at in block.successors)
        counted = analysis.is_counted
        yield entry(
            "edges", ", ".join(f"{arc.way} B{to}" + f" {format_count(arc.count)}" * counted for to, arc in arcs)
        )
