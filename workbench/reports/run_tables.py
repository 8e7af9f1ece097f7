"""The whole run as tables, for CSV and pandas. Unlike a function's tables, most need no disassembly."""

from collections.abc import Callable, Iterator, Sequence

from ikp_wb.workbench.model.entry import Entry
from ikp_wb.workbench.program import Program
from ikp_wb.workbench.queries.launchers import site_label
from ikp_wb.workbench.queries.overview import Kernel, Overview, analysed_overview, overview
from ikp_wb.workbench.reports.table import Cell, Column, Kind, Table

_Rows = Iterator[Sequence[Cell]]


def _kernels(run: Overview) -> _Rows:
    for k in run.kernels:
        low, high = k.spread_ns or (None, None)
        times = _whole(k.time_ns), str(run.times.source), k.launches, k.durations.quantile_ns(0.5), low, high
        shape = (k.groups[0].shape.blocks, k.groups[0].shape.threads, len(k.groups)) if k.groups else (None,) * 3
        warps = (k.warps.count, k.warps.basis) if k.warps else (None, None)
        top = (k.findings[0].finding.id, k.findings[0].run_saving) if k.findings else (None, None)
        yield *_names(k), k.library, k.share, *times, *shape, *warps, *top


def _groups(run: Overview) -> _Rows:
    for kernel in run.kernels:
        for number, g in enumerate(kernel.groups, start=1):
            shape = _dims(g.shape.grid), _dims(g.shape.block), g.shape.dynamic_shared_bytes
            times = _whole(g.total_ns), _whole(g.launch_ns), *map(g.durations.quantile_ns, (0.5, 0.1, 0.9))
            fill = (g.fill.waves, g.fill.share) if g.fill else (None, None)
            yield *_names(kernel), number, *shape, g.shape.launches, g.counted, *times, *fill


def _sites(run: Overview) -> _Rows:
    for kernel in run.kernels:
        for each in kernel.sites:
            yield *_names(kernel), site_label(each), each.site.file, each.site.line, each.launches, each.total_ns


def _ranges(run: Overview) -> _Rows:
    for kernel in run.kernels:
        yield from ((*_names(kernel), " > ".join(each.path), each.launches, each.total_ns) for each in kernel.ranges)


def _launches(run: Overview) -> _Rows:
    """Of the stretch of single launches that the profile keeps."""
    names = {kernel.symbol: kernel.name for kernel in run.kernels}
    read = run.times.process.read_stretch
    launches = [launch for launch in read().launches if launch.function in names] if read else []
    first = min((launch.start_ns for launch in launches), default=0)
    for each in launches:
        place = each.start_ns - first, each.end_ns - each.start_ns, each.device, each.stream
        how = _dims(each.grid), _dims(each.block), each.route, " > ".join(each.range)
        yield each.function, names[each.function], *place, *how


def _columns(spec: str) -> tuple[Column, ...]:
    """A name alone is a count; `name:text` gives another kind."""
    parts = (word.partition(":") for word in f"function:text display_name:text {spec}".split())
    return tuple(Column(key, Kind[kind.upper() or "COUNT"]) for key, _, kind in parts)


_TABLES: dict[str, tuple[Callable[[Overview], _Rows], tuple[Column, ...]]] = {
    "kernels": (
        _kernels,
        _columns(
            "library:text share:share time_ns time_source:text launches median_ns p10_ns p90_ns blocks threads groups "
            "warps_per_sm:number warps_basis:text top_finding:text run_saving:share"
        ),
    ),
    "groups": (
        _groups,
        _columns(
            "group grid:text block:text dynamic_shared_bytes launches counted_launches time_ns launch_ns median_ns "
            "p10_ns p90_ns waves:number grid_fill:share"
        ),
    ),
    "sites": (_sites, _columns("site:text file:text line launches time_ns")),
    "ranges": (_ranges, _columns("range:text launches time_ns")),
    "launches": (_launches, _columns("start_ns duration_ns device stream grid:text block:text route:text range:text")),
}
RUN_TABLES = tuple(_TABLES)


def run_table(program: Program, name: str, only: Sequence[Entry] | None = None) -> Table:
    """Return the rows of the kernels in `only`, or of all. Without a profile there are none."""
    rows, columns = _TABLES[name]
    run = analysed_overview(program, only) if name == "kernels" else overview(program, only=only)
    return Table(columns, list(rows(run)) if run else [])


def _names(kernel: Kernel) -> tuple[str, str]:
    return kernel.symbol, kernel.name


def _dims(size: Sequence[int]) -> str:
    return "x".join(map(str, size))


def _whole(nanoseconds: float | None) -> int | None:
    return None if nanoseconds is None else round(nanoseconds)
