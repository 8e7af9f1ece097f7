"""A run's kernel time by who launched it: the line of the host program, or the NVTX range."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import PurePath

from msgspec import Struct

from ikp_wb.disasm.names.display import demangle, qualified_name
from ikp_wb.workbench.model.times import Site, SiteTime
from ikp_wb.workbench.queries.overview import Kernel, Overview


class Grouping(StrEnum):
    KERNEL = "kernel"
    SITE = "site"
    RANGE = "range"


TITLES = {Grouping.KERNEL: "kernel", Grouping.SITE: "launch site", Grouping.RANGE: "NVTX range"}
UNNAMED = {Grouping.SITE: "(not known)", Grouping.RANGE: "(outside every range)"}


@dataclass(frozen=True, slots=True)
class Part:
    kernel: Kernel
    time_ns: float
    launches: int


class Launcher(Struct, frozen=True):
    label: str | None  # None for the launches whose site is unknown, or that were in no range.
    time_ns: float
    share: float  # Of all kernels' time.
    launches: int
    parts: tuple[Part, ...]  # By time.


def site_label(time: SiteTime) -> str:
    """Return `train.py:41 in step`, and the line of the installed package that it went through, if any."""
    return _place(time.site) + (f" > {_place(time.via)}" if time.via else "")


def _place(site: Site) -> str:
    file = PurePath(site.file).name if site.file else None
    line = f"{file}:{site.line}" if file and site.line else file
    function = site.function and (site.function if site.language == "python" else _native_name(site.function))
    return " in ".join(filter(None, (line, function))) or "?"


def _native_name(symbol: str) -> str:
    return qualified_name(demangle(symbol))


def groupings(overview: Overview) -> list[Grouping]:
    """Return those that the run has the data for."""
    sites, ranges = any(k.sites for k in overview.kernels), any(k.ranges for k in overview.kernels)
    return [Grouping.KERNEL, *([Grouping.SITE] if sites else []), *([Grouping.RANGE] if ranges else [])]


def launchers(overview: Overview, by: Grouping) -> list[Launcher]:
    """Return the sites or the innermost ranges, the most time first. They add up to all kernels' time."""
    parts: defaultdict[str | None, list[Part]] = defaultdict(list)
    for kernel in overview.kernels:
        for label, part in _split(kernel, by):
            parts[label].append(part)
    found = []
    for label, own in parts.items():
        time_ns, by_time = sum(part.time_ns for part in own), sorted(own, key=lambda part: -part.time_ns)
        share = time_ns / (overview.times.kernel_ns or 1)
        found.append(Launcher(label, time_ns, share, sum(part.launches for part in own), tuple(by_time)))
    return sorted(found, key=lambda launcher: -launcher.time_ns)


def _split(kernel: Kernel, by: Grouping) -> Iterator[tuple[str | None, Part]]:
    """Sites and ranges cover the launches that were timed, so they are scaled up to all of the kernel's."""
    if not (kernel.time_ns and kernel.launches and kernel.durations.total_ns):
        return
    times: Counter[str | None] = Counter()
    launches: Counter[str | None] = Counter()
    if by is Grouping.SITE:
        named = [(site_label(each), each.total_ns, each.launches) for each in kernel.sites]
    else:
        named = [(" > ".join(each.path), each.total_ns, each.launches) for each in kernel.ranges]
    for label, total_ns, count in named:
        times[label] += total_ns
        launches[label] += count
    if (rest := kernel.durations.count - launches.total()) > 0:
        times[None], launches[None] = max(kernel.durations.total_ns - times.total(), 0), rest
    for key, count in launches.items():
        time_ns = kernel.time_ns * times[key] / (times.total() or 1)
        yield key, Part(kernel, time_ns, round(kernel.launches * count / launches.total()))
