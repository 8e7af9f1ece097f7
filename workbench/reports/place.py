"""`show`'s answer, as the command, the Python API and the MCP server all give it."""

from collections.abc import Sequence
from functools import partial

from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.errors import UsageError
from ikp_wb.workbench.queries.place_view import DEFAULT_BYTES, fitted, view_of
from ikp_wb.workbench.queries.places import find_place
from ikp_wb.workbench.reports.json.place import PlaceJson
from ikp_wb.workbench.reports.text.place import place_text


def show(
    analysis: FunctionAnalysis,
    at: str,
    form: str = "text",
    *,
    ptx: bool = False,
    most_bytes: int | None = DEFAULT_BYTES,
    warnings: Sequence[str] = (),
) -> str:
    """Return one place of a function, cut to `most_bytes` unless that is None. Only JSON holds the `warnings`."""
    if form not in ("text", "json"):
        raise UsageError(f"a place is shown as text or json, not {form}")
    view = view_of(analysis, find_place(analysis, at), ptx=ptx)
    if form == "json":
        return fitted(view, PlaceJson(analysis, view.place, warnings, full=most_bytes is None), most_bytes)
    return fitted(view, partial(place_text, analysis), most_bytes)
