"""What comparing a launch's output with the captured one can find."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from ikp_wb.workbench.errors import UsageError

Cache = Literal["cold", "warm"]
ELEMENT_TYPES = ("float16", "bfloat16", "float32", "float64", "int8", "uint8", "int16", "int32", "int64")


@dataclass(frozen=True, slots=True)
class Tolerance:
    """An element may be off by `relative` times the sum of its own size and the mean size of those that differ."""

    relative: float
    # By the number of the parameter that points to the buffer, from 1. None stands for every other buffer.
    element_types: Mapping[int | None, str]

    def __post_init__(self) -> None:
        for element_type in self.element_types.values():
            if element_type not in ELEMENT_TYPES:
                raise UsageError(f"{element_type} is no element type", f"Use one of {', '.join(ELEMENT_TYPES)}")
        if not 0 <= self.relative < math.inf:
            raise UsageError(f"a tolerance of {self.relative} makes no sense", "Give one such as 1e-4")

    @classmethod
    def of(cls, relative: float | None, dtypes: str | Sequence[str] | None) -> "Tolerance | None":
        """Each of `dtypes` is `TYPE`, or `N=TYPE` for the buffer of parameter N."""
        if relative is None and not dtypes:
            return None
        if relative is None or not dtypes:
            raise UsageError("--tolerance and --dtype go together", "For example: --tolerance 1e-4 --dtype float32")
        element_types: dict[int | None, str] = {}
        for text in [dtypes] if isinstance(dtypes, str) else dtypes:
            numbered = re.fullmatch(r"([0-9]{1,4})=(.*)", text)
            parameter, element_type = (int(numbered[1]), numbered[2]) if numbered else (None, text)
            if element_types.setdefault(parameter, element_type) != element_type:
                raise UsageError("--dtype gives one buffer two types", "Name a parameter: --dtype 3=float32")
        return cls(relative, element_types)

    def element_type(self, parameter: int | None) -> str | None:
        return self.element_types.get(parameter, self.element_types.get(None))


class Fidelity(StrEnum):
    EXACT = "exact"  # Every byte, in every run.
    VARIES = "varies"  # Every byte but those that the kernel itself does not repeat.
    DIFFERS = "differs"


@dataclass(frozen=True, slots=True)
class Reproduction:
    """How the replay of the original code compares with the captured launch."""

    fidelity: Fidelity
    changed_bytes: int  # By the launch, in whole pages.
    unchecked_bytes: int = 0  # They vary from run to run in no way that can be judged.
    notes: tuple[str, ...] = ()  # Which buffers vary or differ, and how.


@dataclass(frozen=True, slots=True)
class Check:
    """How a variant's output compares with the baseline's."""

    correct: bool
    detail: str | None = None  # None where every byte is equal.
