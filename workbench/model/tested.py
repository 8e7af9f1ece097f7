"""What `try` measured of a finding's remedy."""

from typing import Literal

from msgspec import Struct

from ikp_wb.workbench.model.finding import Saving
from ikp_wb.workbench.model.launches import LaunchShape


class TestedRemedy(Struct, frozen=True):
    finding: str  # Its id.
    variant: str  # As `try` named it: "max-registers 64", "edited.cu".
    saving: Saving
    gpu: str
    shape: LaunchShape  # Of the baseline's launch,
    time_ns: float  # and its time.
    cache: Literal["cold", "warm"]
