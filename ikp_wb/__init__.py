"""An offline SASS and PTX workbench.

>>> import ikp_wb
>>> run = ikp_wb.open("app.cubin", profiles=["app.ncu-rep"])
>>> run["gemm"].lines.nlargest(5, "samples")
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ikp_wb.workbench.errors import USER_ERRORS as ERRORS
from ikp_wb.workbench.errors import BuildMismatchError
from ikp_wb.workbench.version import __version__

if TYPE_CHECKING:
    from ikp_wb.experiments import Experiment, Trial, capture, replay
    from ikp_wb.function import Function
    from ikp_wb.stretch import Run, arm, record
    from ikp_wb.target import Target, open

__all__ = [
    "ERRORS",
    "BuildMismatchError",
    "Experiment",
    "Function",
    "Run",
    "Target",
    "Trial",
    "__version__",
    "arm",
    "capture",
    "open",
    "record",
    "replay",
]

# The command starts through this package too, and `--help` should not pay for the analyses.
_LAZY = {"Function": "function", "Target": "target", "open": "target"}
_LAZY |= dict.fromkeys(["Experiment", "Trial", "capture", "replay"], "experiments")
_LAZY |= dict.fromkeys(["Run", "arm", "record"], "stretch")


def __getattr__(name: str) -> object:
    if name not in _LAZY:
        raise AttributeError(f"module 'ikp_wb' has no attribute {name!r}")
    return getattr(import_module(f"ikp_wb.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return __all__
