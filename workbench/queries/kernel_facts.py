"""What there is to say of one row of the overview, beyond its cells."""

from collections.abc import Iterator

from ikp_wb.workbench.analysis.code.libraries import why_chosen
from ikp_wb.workbench.queries.fact import Fact, Tone
from ikp_wb.workbench.queries.launchers import Launcher, site_label
from ikp_wb.workbench.queries.launches import group_facts
from ikp_wb.workbench.queries.overview import Kernel
from ikp_wb.workbench.support.figures import format_duration, format_share, plural

_MOST = 4  # Of each kind.


def kernel_facts(kernel: Kernel) -> Iterator[Fact]:
    for found in kernel.findings[:1]:
        place = f" at {found.finding.source}" if found.finding.source else ""
        yield Fact("finding", f"{found.finding.rule}{place}: {found.finding.message}", tone=Tone.WARN)
    timed = kernel.durations.total_ns or 1
    for site in kernel.sites[:_MOST]:
        yield Fact("from", f"{site_label(site)} ({format_share(min(site.total_ns / timed, 1))})")
    yield from group_facts(kernel.groups, _MOST)
    for time in kernel.ranges[:_MOST]:
        yield Fact("range", f"{' > '.join(time.path)} ({format_share(time.total_ns / timed)})")
    if kernel.library:
        yield Fact("library", f"{kernel.library}: you can change how it is called, but not its code")
        if advice := why_chosen(kernel.symbol):
            yield Fact("try", advice, tone=Tone.GOOD)


def launcher_facts(launcher: Launcher) -> Iterator[Fact]:
    launches, kernels = plural(launcher.launches, "launch", "launches"), plural(len(launcher.parts), "kernel")
    yield Fact("time", f"{format_duration(launcher.time_ns)} in {launches} of {kernels}")
