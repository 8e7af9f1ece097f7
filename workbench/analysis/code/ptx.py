"""A function's PTX, summarised: from the PTX that it was assembled from, lies beside, or carries as line info."""

from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from ikp_wb.disasm.elf.cubin import Cubin
from ikp_wb.disasm.errors import BadInputError
from ikp_wb.disasm.ptx.summary import PtxFunction, PtxSummary, summarize_ptx
from ikp_wb.disasm.textfile import decode_text

if TYPE_CHECKING:
    from ikp_wb.workbench.analysis.analyses import Analyses

# Under -rdc a cubin carries one module for each translation unit; each is known by the identity of its lines.
_summaries: WeakKeyDictionary[Cubin, dict[int, PtxSummary | None]] = WeakKeyDictionary()


def ptx_module(analysis: "Analyses") -> PtxSummary | None:
    """Return the summary of the PTX module that holds the function, or None where there is no PTX."""
    known = _summaries.setdefault(analysis.code.cubin, {})
    key = id(analysis.code.ptx)
    if key not in known:
        known[key] = summarize_ptx(text) if (text := _text(analysis)) else None
    return known[key]


def ptx_function(analysis: "Analyses") -> PtxFunction | None:
    """Return what the function's own PTX holds. Functions that it calls are summarised apart, in its module."""
    return module.functions.get(analysis.entry.name) if (module := ptx_module(analysis)) else None


def _text(analysis: "Analyses") -> str:
    if analysis.code.ptx or analysis.entry.ptx is None:
        return "\n".join(analysis.code.ptx)
    try:
        return decode_text(analysis.entry.ptx.read())
    except BadInputError:
        return ""  # The cubin is whole, and is worth analysing without it.
