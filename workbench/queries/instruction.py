"""What every view says of one instruction: what it does, what it cost, and its part in spills and branches."""

from collections.abc import Iterator

from ikp_wb.disasm.sass.instruction import Control, Offset
from ikp_wb.disasm.sass.opcodes import Trait, describe
from ikp_wb.disasm.sass.registers import names
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model import metrics
from ikp_wb.workbench.queries.fact import Fact, Tone
from ikp_wb.workbench.queries.group import sample_facts, stall_facts
from ikp_wb.workbench.queries.outline import wait_at
from ikp_wb.workbench.queries.spills import KIND_MEANINGS, slot_name
from ikp_wb.workbench.support.figures import format_share, plural

_WAITS_SHOWN = 2
_REGISTERS_SHOWN = 10
_RATIOS = (
    (metrics.GLOBAL_SECTORS, metrics.GLOBAL_SECTORS_IDEAL),
    (metrics.SHARED_WAVEFRONTS, metrics.SHARED_WAVEFRONTS_IDEAL),
)


def instruction_facts(analysis: FunctionAnalysis, offset: Offset, blamed: bool = False) -> Iterator[Fact]:
    """With `blamed`, samples count against what a warp waited for, not where it waited."""
    instruction = analysis.code.at(offset)
    guard = f", in the lanes where {str(instruction.guard)[1:]} holds" if instruction.guard else ""
    yield Fact("does", describe(instruction.opcode).meaning + guard)
    if Trait.MMA in describe(instruction.opcode).traits:
        yield from (Fact("shape", str(form)) for each in analysis.notable([offset]) for form in each.forms)
    if wait := wait_at(analysis, offset):
        yield Fact("spin", f"Part of a {wait.name}")
    yield from _spill(analysis, offset)
    yield from _convergence(analysis, offset)
    yield from _samples(analysis, offset, blamed)
    yield from _counts(analysis, offset)
    yield from _source(analysis, offset)


def operand_facts(analysis: FunctionAnalysis, offset: Offset) -> list[Fact]:
    """Return the registers and the scoreboards that an instruction uses."""
    control = _control(analysis.code.at(offset).control) if analysis.code.has_control_bits else "not in the listing"
    return [Fact("regs", _registers(analysis, offset)), Fact("control", control)]


def line_or_offset(analysis: FunctionAnalysis, offset: Offset) -> str:
    return str(analysis.user_line(offset) or f"{offset:#x}")


def _spill(analysis: FunctionAnalysis, offset: Offset) -> Iterator[Fact]:
    spills = analysis.spills
    site = spills.traffic_at(offset)
    if site and not spills.site_at(offset):
        yield Fact("local", f"No spill, but {KIND_MEANINGS[site.kind]}")
    if values := spills.values_at(offset):
        value = values[0]
        part = "Makes" if offset in value.origins else "Uses"
        if site and site in value.sites:
            part = "Stores" if site.op == "store" else "Reloads"
        made = f", made at {line_or_offset(analysis, value.origins[-1])}" if value.origins else ""
        others = f" and {len(values) - 1} more" if len(values) > 1 else ""
        step = f"step {value.steps.index(offset) + 1}/{len(value.steps)}"
        yield Fact("spill", f"{part} {slot_name(value)}{made}{others} ({step})", tone=Tone.WARN)


def _convergence(analysis: FunctionAnalysis, offset: Offset) -> Iterator[Fact]:
    reconvergence = analysis.reconvergence
    if branch := reconvergence.branch_at(offset):
        yield Fact("branch", " ".join(reconvergence.explain(branch)))
    elif region := reconvergence.region_at(offset):
        yield Fact("lanes", f"May be apart from the {region.kind} at {region.start:#x} to the join at {region.join:#x}")


def _samples(analysis: FunctionAnalysis, offset: Offset, blamed: bool) -> Iterator[Fact]:
    blame = analysis.blame
    if blame is None or not blame.total:
        return
    waited = (analysis.measured.at(metrics.SAMPLES, offset) or 0) / blame.total
    yield from sample_facts(waited, blame.share([offset]), blamed)
    yield from stall_facts((blame.stalls if blamed else analysis.measured.stalls).get(offset))
    for label, waits in (("awaits", blame.causes(offset)), ("holds up", blame.waiters(offset))):
        others = [wait for wait in waits if wait.cause != wait.waiter]
        for wait in others[:_WAITS_SHOWN]:
            other = wait.cause if wait.waiter == offset else wait.waiter
            named = f"{analysis.code.at(other).mnemonic} at {other:#x}, {line_or_offset(analysis, other)}"
            yield Fact(label, f"{format_share(wait.samples / blame.total)} {named}", offset=other)
        if len(others) > _WAITS_SHOWN:
            yield Fact(label, f"and {len(others) - _WAITS_SHOWN:,} more")


def _counts(analysis: FunctionAnalysis, offset: Offset) -> Iterator[Fact]:
    measured = analysis.measured
    issues = measured.at(metrics.EXECUTED, offset)
    if issues == 0:
        block = analysis.code.cfg.block_at(offset)
        yield Fact("ran", "Never" if analysis.never_ran(block.offsets) else "Not in a counted launch")
    if not issues:
        return
    lanes = analysis.totals([offset]).lanes
    yield Fact("ran", plural(issues, "time") + (f", with {lanes:.1f} of 32 lanes" if lanes is not None else ""))
    for actual, ideal in _RATIOS:
        taken, needed = measured.at(actual, offset), measured.at(ideal, offset)
        if taken and needed:
            text = f"{taken / issues:.3g} {actual.unit} an issue, where {needed / issues:.3g} would do"
            yield Fact("memory", text, tone=Tone.WARN if taken > needed else Tone.PLAIN)


def _source(analysis: FunctionAnalysis, offset: Offset) -> Iterator[Fact]:
    if chain := analysis.code.own_source(offset):
        yield Fact("source", " inlined at ".join(map(str, chain)))
    regions = ["/".join(analysis.regions.at(offset))]
    if possible := analysis.regions.possible_at(offset):
        regions.append(f"perhaps {' or '.join(possible)}")
    if any(regions):
        yield Fact("region", ", ".join(filter(None, regions)))


def _registers(analysis: FunctionAnalysis, offset: Offset) -> str:
    access, pressure = analysis.dataflow.access(offset), analysis.pressure
    phrases = []
    for verb, registers in (("reads", names(access.reads)), ("writes", names(access.writes))):
        if registers:
            few = len(registers) <= _REGISTERS_SHOWN
            phrases.append(f"{verb} {' '.join(registers) if few else plural(len(registers), 'register')}")
    return "; ".join([*phrases, f"{pressure.at(offset)} live under a cap of {pressure.cap_at(offset).registers}"])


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
