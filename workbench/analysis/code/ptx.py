"""A function's PTX, summarised: from the PTX that it was assembled from, lies beside, or carries as line info."""

from weakref import WeakKeyDictionary

from ikp_wb.disasm.elf.cubin import Cubin
from ikp_wb.disasm.function import Function
from ikp_wb.disasm.ptx.summary import PtxFunction, PtxSummary, summarize_ptx
from ikp_wb.workbench.model.entry import Entry

# Under -rdc a cubin carries one module for each translation unit; each is known by the identity of its lines.
_summaries: WeakKeyDictionary[Cubin, dict[int, PtxSummary | None]] = WeakKeyDictionary()


def ptx_module(code: Function, entry: Entry) -> PtxSummary | None:
    """Return the summary of the PTX module that holds the function, or None where there is no PTX."""
    known = _summaries.setdefault(code.cubin, {})
    key = id(code.ptx)
    if key not in known:
        known[key] = summarize_ptx(text) if (text := "\n".join(code.ptx) or entry.ptx_text()) else None
    return known[key]


def ptx_function(code: Function, entry: Entry) -> PtxFunction | None:
    """Return what the function's own PTX holds. Functions that it calls are summarised apart, in its module."""
    return module.functions.get(entry.name) if (module := ptx_module(code, entry)) else None
