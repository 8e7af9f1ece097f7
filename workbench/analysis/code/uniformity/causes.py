"""Why a value can differ between the lanes of a warp."""

from dataclasses import dataclass
from enum import Enum, StrEnum, auto

from ikp_wb.disasm.sass.instruction import Offset


class Level(StrEnum):
    UNIFORM = "uniform"  # Proven.
    LIKELY = "likely"  # Where blockDim.x is a multiple of 32.
    VARYING = "varying"


class Source(StrEnum):
    THREAD_X = "threadIdx.x"
    THREAD_Y = "threadIdx.y"
    THREAD_Z = "threadIdx.z"
    LANE = "the lane's number"
    ELECT = "the election of one lane"
    ATOMIC = "an atomic's result"
    MATRIX = "a matrix fragment"
    # These may well be the same in every lane, but the code does not show it.
    SHUFFLE = "a value from another lane"
    LOCAL = "a load from local memory"
    GENERIC = "a load through a pointer that may be to local memory"
    VOLATILE = "a volatile load"
    SPECIAL = "a special register"
    PER_LANE = "a result that each lane gets for itself"
    LEFT_OVER = "an old value that a guarded write may leave in place"
    DIFFERENCE = "a difference of two values that may share a thread index"
    ARGUMENT = "what the caller passed"
    CALL = "a call to code elsewhere"
    UNKNOWN = "an opcode that ikp-wb does not know"
    UNSEEN_PATH = "a jump whose targets are not listed"


THREAD_INDEXES = (Source.THREAD_X, Source.THREAD_Y, Source.THREAD_Z)
_BY_NATURE = (*THREAD_INDEXES, Source.LANE, Source.ELECT, Source.ATOMIC, Source.MATRIX)


class Link(Enum):
    LOAD = auto()
    MERGE = auto()  # Lanes took different paths, or different numbers of trips, and set it differently.
    DRIFT = auto()  # Nothing holds the lanes together, so some may be ahead of others when they meet.


@dataclass(frozen=True, slots=True)
class Cause:
    source: Source
    offset: Offset  # Of the source.
    link: Link | None = None  # The last step on the way that is more than arithmetic.
    link_offset: Offset | None = None
    doubtful: bool = False  # Some step is only a possibility: two paths may set the same value, a stale one go unread.

    @property
    def is_evident(self) -> bool:
        """Whether lanes are meant to differ here, rather than just not proven to agree."""
        return self.source in _BY_NATURE and not self.doubtful

    def __str__(self) -> str:
        source = str(self.source) if self.source in THREAD_INDEXES else f"{self.source} ({self.offset:#x})"
        if self.link is None or self.link_offset is None:
            return source
        at = f"{self.link_offset:#x}"
        if self.link is Link.LOAD:
            return f"data loaded at {at}, whose address comes from {source}"
        if self.link is Link.MERGE:
            return f"a value set while lanes were split at {at}, by {source}"
        return f"a value set while lanes may have been apart since {at}, because of {source}"
