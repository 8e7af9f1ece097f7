"""The figures that the script can paint beside the code."""

from collections.abc import Iterator

from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.queries.heat import Heat, Measure, heat_of, measures_of


def heats(analysis: FunctionAnalysis) -> Iterator[dict[str, object]]:
    """Yield each one as the script's `Heat`, the most telling first."""
    for measure in measures_of(analysis):
        if measure is Measure.SAMPLES:
            yield _heat(analysis, "blamed", "samples: what warps waited for", heat_of(analysis, measure, blamed=True))
            yield _heat(analysis, "samples", "samples: where warps waited", heat_of(analysis, measure))
        else:
            yield _heat(analysis, measure.replace(" ", "-"), measure, heat_of(analysis, measure))


def _heat(analysis: FunctionAnalysis, name: str, title: str, heat: Heat) -> dict[str, object]:
    callers, index_of = analysis.callers, analysis.code.index_of
    is_peak = heat.measure is Measure.REGISTERS
    called = {
        index_of[call]: round(sum(part * heat.of(callers.offsets_of(routine)) for routine, part in parts.items()))
        for call, parts in callers.parts.items()
    }
    return {
        "name": name,
        "title": title,
        "values": list(map(heat.at, index_of)),
        "called": {} if is_peak else called,
        "total": heat.total if heat.measure in (Measure.SAMPLES, Measure.ESTIMATED) else None,
        "isPeak": is_peak,
        "isEstimate": heat.measure is Measure.ESTIMATED,
    }
