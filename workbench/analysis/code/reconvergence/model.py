"""Branches, where their lanes join again, and what that costs."""

from dataclasses import dataclass, field
from enum import StrEnum

from msgspec import Struct

from ikp_wb.disasm.elf.cubin import Routine
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.disasm.sass.opcodes import Space, Trait, describe
from ikp_wb.workbench.analysis.code.reconvergence.runs import Runs
from ikp_wb.workbench.analysis.code.uniformity import Level
from ikp_wb.workbench.analysis.code.warp.regions import ConvergenceRegion

_MOVES_DATA = Trait.LOAD | Trait.STORE


def is_library_routine(routine: Routine) -> bool:
    """Whether it comes from ptxas, or from CUDA's math library."""
    return routine.is_builtin or "$__internal_" in routine.name


class Verdict(StrEnum):
    """A branch gets the first that fits."""

    UNIFORM = "uniform"  # Proven never to split a warp.
    EXITS = "exits"  # One side only exits or traps.
    EARLY = "early"  # Some lanes skip the join.
    AT_POST_DOMINATOR = "at-post-dominator"  # Only BMOV or NOP lie between the two.
    LATE = "late"
    NEVER = "never"


class Splitting(StrEnum):
    """Whether a branch splits warps, and how that is known; from the most sure that it does."""

    DID = "did"  # Counted.
    CAN = "can"  # Its condition differs by lane by nature, as one on the thread's index does.
    UNPROVEN = "unproven"  # Nothing says that it does, but the code does not prove that it cannot.
    DID_NOT = "did-not"  # It ran in the counted launches, and split no warp.
    NOT_RUN = "not-run"
    CANNOT = "cannot"  # Proven.


class Gap(Struct, frozen=True):
    """The code from a branch's post-dominator to its join: every lane passes through, but fragment by fragment."""

    runs: Runs
    # The jump that gets to the join without passing the post-dominator, or the return to the caller that holds it.
    forced_by: tuple[Offset, Offset] | None

    @property
    def offsets(self) -> tuple[Offset, ...]:
        return self.runs.offsets

    @property
    def count(self) -> int:
        return len(self.runs)

    @property
    def memory_accesses(self) -> list[Offset]:
        """Those of its instructions that go to memory, which each fragment then waits for on its own."""
        described = ((instruction.offset, describe(instruction.opcode)) for instruction in self.runs)
        return [at for at, each in described if each.traits & _MOVES_DATA and each.space is not Space.CONSTANT]


@dataclass(frozen=True, slots=True)
class Branch:
    offset: Offset
    verdict: Verdict
    level: Level
    post_dominator: Offset | None
    joins_at: Offset | None
    region: ConvergenceRegion | None = field(repr=False)  # The one whose join it is; None for a sync.
    gap: Gap | None = field(default=None, repr=False)  # Only where it is late.
    splitting: Splitting = Splitting.UNPROVEN

    @property
    def splits(self) -> bool:
        """Whether it did split a warp, or evidently can. The verdict of any other branch is only a supposition."""
        return self.splitting in (Splitting.DID, Splitting.CAN)


class Lanes(Struct, frozen=True):
    """Counted figures. One is None where its code did not run, or its metric was not collected."""

    before: float | None  # Active lanes in the average issue.
    inside: float | None
    after: float | None
    ways: float | None  # The fragments that a warp, on average, falls into before the join.
    splits: int | None
    lost_issues: int | None  # Those beyond what the same work would take with no lane idle.
    late_issues: int | None = None  # Those in a late branch's gap that a join at its post-dominator would save.
