"""The whole run in the JSON report."""

from typing import Literal

from msgspec import Struct

from ikp_wb.workbench.analysis.measured.kernel_time import GroupTime, TimeSource
from ikp_wb.workbench.analysis.run.times import RankTime
from ikp_wb.workbench.model.durations import Durations
from ikp_wb.workbench.model.times import Site
from ikp_wb.workbench.queries import overview as query
from ikp_wb.workbench.queries.launchers import Grouping, launchers
from ikp_wb.workbench.queries.run_summary import activity


class Spread(Struct):
    """Of the launches that were timed. Counted launches, and those whose regions were timed, are not."""

    launches: int
    median_ns: int | None
    p10_ns: int | None
    p90_ns: int | None
    min_ns: int
    max_ns: int


class Group(Struct):
    group: int  # For --group.
    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    dynamic_shared_bytes: int
    mixed: bool
    launches: int
    counted_launches: int
    time_ns: int | None
    launch_ns: int | None
    timed: Spread | None
    waves: float | None
    grid_fill: float | None


class KernelSite(Struct):
    language: str
    file: str | None
    line: int | None
    function: str | None
    via: Site | None
    launches: int
    time_ns: int


class KernelRange(Struct):
    path: tuple[str, ...]
    launches: int
    time_ns: int


class Kernel(Struct):
    name: str
    display_name: str
    origin: str | None
    library: str | None
    share: float | None
    time_ns: int | None
    launches: int | None
    median_ns: int | None
    timed: Spread | None
    warps_per_sm: float | None
    warps_basis: Literal["counters", "samples", "grid"] | None
    top_finding: str | None
    groups: list[Group]
    sites: list[KernelSite]
    ranges: list[KernelRange]


class RunFinding(Struct):
    function: str
    id: str
    rule: str
    library: str | None
    run_saving: float | None


class Launcher(Struct):
    name: str | None
    share: float
    time_ns: int
    launches: int


class Transfer(Struct):
    operation: str
    device: int
    pageable: bool
    count: int
    bytes: int
    time_ns: int


class Run(Struct):
    gpu_time_ns: int | None
    time_source: TimeSource
    summary: list[str]
    busy_ns: int | None
    idle_ns: int | None
    observed_share: float | None
    rank: int | None
    ranks: list[RankTime]
    kernels: list[Kernel]
    findings: list[RunFinding]
    sites: list[Launcher]
    ranges: list[Launcher]
    transfers: list[Transfer]


def run_json(overview: query.Overview) -> Run:
    times, process = overview.times, overview.times.process
    active = activity(process)
    return Run(
        gpu_time_ns=_whole(times.kernel_ns),
        time_source=times.source,
        summary=list(map(str, overview.facts)),
        busy_ns=active.busy_ns if active else None,
        idle_ns=active.idle_ns if active else None,
        observed_share=process.observation.share if process.observation else None,
        rank=process.rank,
        ranks=list(times.ranks) if len(times.ranks) > 1 else [],
        kernels=list(map(_kernel, overview.kernels)),
        findings=[
            RunFinding(each.symbol, each.finding.id, each.finding.rule, each.library, each.run_saving)
            for each in sorted(overview.findings, key=lambda each: -(each.run_saving or 0))
            if not each.is_minor
        ],
        sites=_launchers(overview, Grouping.SITE),
        ranges=_launchers(overview, Grouping.RANGE),
        transfers=[
            Transfer(t.operation, t.device, t.pageable, t.durations.count, t.bytes, t.durations.total_ns)
            for t in process.transfers
        ],
    )


def groups_json(groups: tuple[GroupTime, ...]) -> list[Group]:
    return [
        Group(
            group=number,
            grid=group.shape.grid,
            block=group.shape.block,
            dynamic_shared_bytes=group.shape.dynamic_shared_bytes,
            mixed=group.mixed,
            launches=group.shape.launches,
            counted_launches=group.counted,
            time_ns=_whole(group.total_ns),
            launch_ns=_whole(group.launch_ns),
            timed=_spread(group.durations),
            waves=group.fill.waves if group.fill else None,
            grid_fill=group.fill.share if group.fill else None,
        )
        for number, group in enumerate(groups, start=1)
    ]


def _kernel(kernel: query.Kernel) -> Kernel:
    return Kernel(
        name=kernel.symbol,
        display_name=kernel.name,
        origin=kernel.entry.origin if kernel.entry else None,
        library=kernel.library,
        share=kernel.share,
        time_ns=_whole(kernel.time_ns),
        launches=kernel.launches,
        median_ns=kernel.durations.quantile_ns(0.5),
        timed=_spread(kernel.durations),
        warps_per_sm=kernel.warps.count if kernel.warps else None,
        warps_basis=kernel.warps.basis if kernel.warps else None,
        top_finding=kernel.findings[0].finding.id if kernel.findings else None,
        groups=groups_json(kernel.groups),
        sites=[
            KernelSite(s.site.language, s.site.file, s.site.line, s.site.function, s.via, s.launches, s.total_ns)
            for s in kernel.sites
        ],
        ranges=[KernelRange(each.path, each.launches, each.total_ns) for each in kernel.ranges],
    )


def _launchers(overview: query.Overview, by: Grouping) -> list[Launcher]:
    found = launchers(overview, by)
    named = any(each.label for each in found)
    return [Launcher(each.label, each.share, round(each.time_ns), each.launches) for each in found] if named else []


def _spread(times: Durations) -> Spread | None:
    median, low, high = (times.quantile_ns(part) for part in (0.5, 0.1, 0.9))
    return Spread(times.count, median, low, high, times.min_ns, times.max_ns) if times else None


def _whole(nanoseconds: float | None) -> int | None:
    return None if nanoseconds is None else round(nanoseconds)
