"""One thing worth a user's attention, as data: what was seen, what it costs, what to try and what that would save."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal, Protocol

from ikp_wb.disasm.elf.lines import Frame
from ikp_wb.disasm.sass.instruction import Offset


class Severity(StrEnum):
    HIGH = "high"
    MEDIUM = "medium"
    NOTE = "note"


class Evidence(Protocol):
    """What a rule saw. Each rule has a frozen dataclass of its own, which words its fields."""

    def headline(self) -> str: ...

    def describe(self) -> str: ...


@dataclass(frozen=True, slots=True)
class Cost:
    amount: float | None  # None where it has no size, as undefined behaviour has none.
    unit: str  # "samples", "excess sectors", ...
    basis: Literal["measured", "estimated", "proven"]
    of: str | None = None  # Where `amount` is a share, whose units it is a share of: "the function's".


class RemedyKind(StrEnum):
    # A build can try these two with no edit.
    MAX_REGISTERS = "max-registers"  # `value` is the cap.
    COMPILER_FLAG = "compiler-flag"  # `value` is the flag.
    # The launch.
    BLOCK_SIZE = "block-size"  # `value` is in threads.
    GRID_SIZE = "grid-size"  # `value` is in blocks.
    SPLIT_WORK = "split-work"
    # The call, where the kernel is a library's.
    CHANGE_CALL = "change-call"
    # The source.
    DROP_FLAG = "drop-flag"  # `value` is the flag.
    LAUNCH_BOUNDS = "launch-bounds"
    ROLE_REGISTERS = "role-registers"  # `value` is setmaxnreg's.
    FEWER_LIVE_VALUES = "fewer-live-values"
    CONSTANT_INDEXES = "constant-indexes"
    GRID_CONSTANT = "grid-constant"
    JOIN_SOONER = "join-sooner"
    REGROUP_LANES = "regroup-lanes"
    MOVE_BARRIER = "move-barrier"
    FEWER_BARRIERS = "fewer-barriers"
    COALESCE = "coalesce"
    PAD = "pad"
    SWIZZLE = "swizzle"  # `value` is the bytes of a column.
    STAGE_IN_SHARED = "stage-in-shared"  # `value` is the bytes that a block reads.
    VECTORIZE = "vectorize"  # `value` is the bytes of one access.
    REUSE_IN_REGISTERS = "reuse-in-registers"
    RESTRICT = "restrict"
    KEEP_ADDRESS_SPACE = "keep-address-space"
    LOAD_EARLIER = "load-earlier"
    AGGREGATE = "aggregate"
    INTRINSIC = "intrinsic"  # `value` names it.
    AVOID_DIVISION = "avoid-division"
    SINGLE_PRECISION = "single-precision"  # `value` is the literal to change, where the source shows one.
    PIPELINE_WGMMA = "pipeline-wgmma"
    WIDER_MMA = "wider-mma"
    HOIST_INDEXES = "hoist-indexes"
    UNROLL = "unroll"  # `value` is the factor.


@dataclass(frozen=True, slots=True)
class Remedy:
    kind: RemedyKind
    value: int | str | None = None
    source: Frame | None = None  # The line to change, where that is not the finding's own.
    text: str = field(default="", kw_only=True)  # The same as a sentence.


@dataclass(frozen=True, slots=True)
class Saving:
    """Shares of the kernel's time."""

    share: float
    low: float
    high: float
    basis: Literal["predicted", "tested"] = "predicted"


@dataclass(frozen=True, slots=True)
class Finding:
    rule: str  # "spill-in-loop"
    severity: Severity
    offset: Offset  # The best instruction to look at.
    source: Frame | None  # The user's line, not a header's.
    message: str  # What is wrong, in one short line. This and the next three are the data below, in words.
    evidence: str
    cost: str
    advice: str
    offsets: frozenset[Offset] = field(default=frozenset(), repr=False)  # Every instruction that it is about.
    share: float | None = None  # Of the function's samples, or else of its counted issues; None without a profile.
    id: str = ""  # "spill-in-loop@gemm.cu:41". One function's findings all differ in it.
    facts: Evidence | None = field(default=None, repr=False)
    costs: tuple[Cost, ...] = field(default=(), repr=False)
    remedies: tuple[Remedy, ...] = field(default=(), repr=False)  # The likeliest first.
    saving: Saving | None = None  # None without a profile that gives the kernel's time.
