"""How busy each unit of the GPU is, and the hardware counters with their roofline."""

from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.queries.limits import busy_units, counter_facts, roofs, unit_name
from ikp_wb.workbench.reports.roofline import roofline_chart
from ikp_wb.workbench.reports.table import Column, Kind, Table, row_of, table_of
from ikp_wb.workbench.reports.topics.topic import Detail, Topic
from ikp_wb.workbench.support.figures import format_share

_UNITS_SHOWN = 5
_LOAD_COLUMNS = (Column("unit", Kind.TEXT), Column("share_of_peak", Kind.SHARE))
_LIMIT_COLUMNS = (*_LOAD_COLUMNS, Column("basis", Kind.TEXT), Column("sentence", Kind.TEXT))
_COUNTER_COLUMNS = (
    Column("tool", Kind.TEXT),
    *(Column(key, Kind.NUMBER) for key in ("duration_ns", "sm_clock_hz")),
    *(Column(key, Kind.SHARE) for key in ("compute_share", "memory_share")),
    *(Column(key, Kind.NUMBER) for key in ("dram_read_bytes", "dram_written_bytes", "dram_peak_bytes_per_second")),
    *(Column(key, Kind.SHARE) for key in ("l1_hit_rate", "l2_hit_rate", "achieved_occupancy")),
)
_POINT_COLUMNS = (
    Column("arithmetic", Kind.TEXT),
    *(Column(key, Kind.NUMBER) for key in ("flops_per_second", "peak_flops_per_second", "intensity")),
)
_ROOF_COLUMNS = (Column("roof_flops_per_second", Kind.NUMBER), Column("share_of_roof", Kind.SHARE))


def _text(analysis: FunctionAnalysis, detail: Detail) -> list[str]:
    if detail is Detail.BRIEF:
        return []
    lines = []
    loads, basis = busy_units(analysis)
    if shown := loads if detail is Detail.FULL else loads[:_UNITS_SHOWN]:
        shares = ", ".join(f"{unit_name(load.unit)} {format_share(load.share_of_peak)}" for load in shown)
        lines.append(f"shares of peak ({basis}): {shares}")
    if counters := analysis.measured.counters:
        lines += [*map(str, counter_facts(counters)), *roofline_chart(counters)]
    return ["Limits", *(f"  {line}" for line in lines)] if lines else []


def _limiter(analysis: FunctionAnalysis) -> Table:
    return table_of(_LIMIT_COLUMNS, filter(None, [analysis.limiter]))


def _counters(analysis: FunctionAnalysis) -> Table:
    return table_of(_COUNTER_COLUMNS, filter(None, [analysis.measured.counters]))


def _roofline(analysis: FunctionAnalysis) -> Table:
    found = roofs(analysis.measured.counters) if analysis.measured.counters else []
    rows = [(*row_of(_POINT_COLUMNS, roof.point), roof.flops_per_second, roof.share) for roof in found]
    return Table((*_POINT_COLUMNS, *_ROOF_COLUMNS), rows)


TOPIC = Topic(
    _text,
    {
        "limiter": _limiter,
        "units": lambda analysis: table_of(_LOAD_COLUMNS, busy_units(analysis)[0]),
        "counters": _counters,
        "roofline": _roofline,
    },
)
