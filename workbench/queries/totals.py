"""A launch's totals in words. They are all that a report has if it was taken without figures by instruction."""

from collections.abc import Iterator
from itertools import islice

from ikp_wb.workbench.model.totals import GlobalTotals, KernelTotals
from ikp_wb.workbench.queries.fact import Fact
from ikp_wb.workbench.support.figures import format_share, plural

_STALLS_SHOWN = 3


def total_facts(totals: KernelTotals) -> Iterator[Fact]:
    if totals.executed:
        lanes = f", {totals.lanes_per_issue:.1f} lanes each" if totals.lanes_per_issue else ""
        yield Fact("kernel total", f"{plural(totals.executed, 'issue')}{lanes}")
    for name, accesses in (("global loads", totals.global_loads), ("global stores", totals.global_stores)):
        if text := _global(accesses):
            yield Fact(name, text)
    if text := _shared(totals):
        yield Fact("shared memory", text)
    if cycles := sum(totals.stall_cycles.values()):
        most = islice(totals.stall_cycles.items(), _STALLS_SHOWN)
        shares = ", ".join(f"{reason} {format_share(part / cycles)}" for reason, part in most)
        yield Fact("warp time", f"{cycles:.1f} cycles an issue: {shares}")


def _global(accesses: GlobalTotals) -> str:
    phrases = []
    if accesses.requests and accesses.sectors:
        each = accesses.sectors / accesses.requests
        phrases.append(f"{plural(accesses.requests, 'request')} of {each:.1f} sectors")
    if accesses.used_share:
        phrases.append(f"{format_share(accesses.used_share)} of the bytes in a sector are used")
    return "; ".join(phrases)


def _shared(totals: KernelTotals) -> str:
    parts = {"loads": totals.shared_loads.bank_conflicts, "stores": totals.shared_stores.bank_conflicts}
    conflicts, wavefronts = totals.bank_conflicts, totals.shared.wavefronts
    if conflicts is None or not (conflicts or wavefronts):
        return ""
    text = plural(conflicts, "bank conflict") + (f" in {plural(wavefronts, 'wavefront')}" if wavefronts else "")
    split = ", ".join(f"{count:,} of {name}" for name, count in parts.items() if count)
    return f"{text} ({split})" if split else text
