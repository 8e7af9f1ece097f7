"""What a replay and a trial find. Views render these, and derive nothing."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from ikp_wb.workbench.analysis.diff.change import Change
from ikp_wb.workbench.experiments.checks import Reproduction
from ikp_wb.workbench.model.finding import Saving


class Verdict(StrEnum):
    FASTER = "faster"
    SLOWER = "slower"
    SAME = "same"
    INCORRECT = "incorrect"
    FAILED = "failed"


@dataclass(frozen=True, slots=True)
class TestedFinding:
    id: str
    saving: Saving


@dataclass(frozen=True, slots=True)
class Variant:
    """One build of the kernel, and how it did. What was not found out is None."""

    name: str
    given: bool = False  # The user supplied it.
    registers: int | None = None
    spill_bytes: int | None = None  # Of spill stores in the code, as `ptxas -v` counts them.
    occupancy: float | None = None  # Theoretical.
    time_ns: float | None = None  # The median.
    speedup: tuple[float, float] | None = None  # The interval of the baseline's time over this one's.
    verdict: Verdict | None = None
    detail: str | None = None  # Why it failed or is incorrect, or how near its output is.
    changes: tuple[Change, ...] = ()  # From the baseline's code to this, the most important first.
    same_code: bool = False  # Its machine code is the baseline's.
    keep: str | None = None  # What to change in the source to get this build.
    findings: tuple[TestedFinding, ...] = ()  # Those whose remedy it is.


@dataclass(frozen=True, slots=True)
class Trial:
    kernel: str  # Mangled.
    display_name: str
    baseline: Variant
    variants: tuple[Variant, ...]  # In the order tried.
    gpu: str | None = None  # None if nothing ran, as are the next two.
    cache: Literal["cold", "warm"] | None = None
    reproduction: Reproduction | None = None
    warnings: tuple[str, ...] = ()

    @property
    def winner(self) -> Variant | None:
        """The first variant that is faster than the baseline, and that no other is surely faster than."""
        faster = [(each.speedup, each) for each in self.variants if each.speedup and each.verdict is Verdict.FASTER]
        best = max((low for (low, _), _ in faster), default=0)
        return next((each for (_, high), each in faster if high >= best), None)

    @property
    def rejected(self) -> bool:
        """Whether a variant that the user gave is incorrect, or failed."""
        return any(each.given and each.verdict in (Verdict.INCORRECT, Verdict.FAILED) for each in self.variants)
