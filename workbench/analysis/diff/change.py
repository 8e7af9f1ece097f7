"""One thing that differs between two builds of a function, in the user's terms."""

from dataclasses import dataclass
from enum import StrEnum

from ikp_wb.disasm.elf.lines import Frame
from ikp_wb.disasm.sass.instruction import Offset


class Aspect(StrEnum):
    FUNCTION = "function"  # Added, removed or renamed.
    TIME = "time"
    COST = "cost"  # Samples and counts.
    LAUNCH = "launch"
    SPILLS = "spills"
    FINDING = "finding"
    RESOURCES = "resources"
    LOOP = "loop"
    REGION = "region"
    RECONVERGENCE = "reconvergence"
    MIX = "mix"
    DATA = "data"
    CODE = "code"
    SCHEDULING = "scheduling"
    PTX = "ptx"


class Trend(StrEnum):
    WORSE = "worse"
    BETTER = "better"
    NEUTRAL = "neutral"

    @classmethod
    def of_cost(cls, old: float, new: float) -> "Trend":
        """Return the trend of a figure of which less is better."""
        return cls.WORSE if new > old else cls.BETTER if new < old else cls.NEUTRAL


class Basis(StrEnum):
    MEASURED = "measured"
    COMPILER = "compiler"  # ptxas wrote it into the cubin.
    CODE = "code"  # Read from the instructions.
    ESTIMATED = "estimated"


@dataclass(frozen=True, slots=True)
class Place:
    """Where a change is, on each side."""

    name: str  # "loop at gemm.cu:41"; empty for the whole function.
    old_offset: Offset | None = None
    new_offset: Offset | None = None
    source: Frame | None = None  # In the new build, unless only the old has the place.


WHOLE = Place("")


@dataclass(frozen=True, slots=True)
class Change:
    aspect: Aspect
    what: str  # "0 to 24 reloads a trip"
    importance: float  # From 0 to 100; it only orders changes.
    trend: Trend = Trend.NEUTRAL
    place: Place = WHOLE
    basis: Basis = Basis.CODE
    old: float | None = None  # The first figure that `what` gives.
    new: float | None = None

    def __str__(self) -> str:
        return f"{self.place.name}: {self.what}" if self.place.name else self.what


def from_to(old: float, new: float) -> str:
    return f"{old:,.0f} to {new:,.0f}"


def growth(old: float, new: float) -> str:
    """Return `+25%`, `-8%` or `3.2x`; nothing, from zero."""
    if not old:
        return ""
    return f"{new / old:,.1f}x" if new >= 2 * old else f"{new / old - 1:+.0%}"


def relative(old: float, new: float) -> float:
    """Return the size of a change from 0 to 1, the same in both directions."""
    return abs(new - old) / max(old, new) if old or new else 0.0


def called_in_a_loop(subroutine: str) -> str:
    return f"subroutine {subroutine}, which a loop calls"


def spill_growth(reloads: tuple[int, int], stores: tuple[int, int]) -> str:
    """Return `0 to 24 reloads and 2 to 8 spill stores`, without a figure that stays as it was."""
    figures = (*reloads, "reloads"), (*stores, "spill stores")
    return " and ".join(f"{from_to(was, now)} {noun}" for was, now, noun in figures if was != now)
