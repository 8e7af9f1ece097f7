"""What the rules share: how a cost is measured and worded, and how unrolled copies become one place."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable

from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.disasm.sass.opcodes import Trait, describe
from ikp_wb.workbench.analysis.analyses import Analyses
from ikp_wb.workbench.model.finding import Severity
from ikp_wb.workbench.model.metrics import EXECUTED
from ikp_wb.workbench.support.figures import format_share

HIGH_SHARE = 0.2
MEDIUM_SHARE = 0.05


def is_sampled(analysis: Analyses) -> bool:
    return analysis.blame is not None and analysis.blame.total > 0


def share_of(analysis: Analyses, offsets: Collection[Offset]) -> float | None:
    """Return the instructions' part of the blamed samples, or else of the counted issues; None without a profile."""
    if analysis.blame is not None and analysis.blame.total:
        return analysis.blame.share(offsets)
    issues = analysis.totals().get(EXECUTED)
    return (analysis.measured.total(EXECUTED, offsets) or 0) / issues if issues else None


def describe_share(analysis: Analyses, share: float) -> str:
    return f"{format_share(share)} of the function's {'samples' if is_sampled(analysis) else 'issues'}"


def severity_of(share: float) -> Severity:
    return Severity.HIGH if share >= HIGH_SHARE else Severity.MEDIUM if share >= MEDIUM_SHARE else Severity.NOTE


def is_move(instruction: Instruction) -> bool:
    """Whether it only copies a value, which is ptxas's own doing and no work of the user's."""
    return Trait.MOVE in describe(instruction.opcode).traits or "MOV" in instruction.modifiers


def by_place(analysis: Analyses, offsets: Iterable[Offset]) -> list[list[Offset]]:
    """Group instructions by the user's line. Without line info, like instructions of one loop stand for a line."""
    places: defaultdict[Hashable, list[Offset]] = defaultdict(list)
    for offset in sorted(offsets):
        line = analysis.user_line(offset)
        places[line[:2] if line else (analysis.code.loop_at(offset), analysis.code.at(offset).opcode)].append(offset)
    return list(places.values())
