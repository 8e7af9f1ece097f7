"""What changed in time between two runs."""

from collections.abc import Mapping

from msgspec import Struct

from ikp_wb.disasm.names.display import short_names
from ikp_wb.workbench.analysis.diff.names import stable_name
from ikp_wb.workbench.analysis.measured.kernel_time import TimeSource
from ikp_wb.workbench.analysis.run.times import RunTimes
from ikp_wb.workbench.model.entry import Entry

_LEAST_OF_THE_RUN = 0.005
_LEAST_OF_ITSELF = 0.03  # Two runs of one kernel differ by about this much.


class Spent(Struct, frozen=True):
    time_ns: float = 0
    launches: float = 0

    def __add__(self, other: "Spent") -> "Spent":
        return Spent(self.time_ns + other.time_ns, self.launches + other.launches)

    @property
    def launch_ns(self) -> float | None:
        return self.time_ns / self.launches if self.launches else None


class KernelChange(Struct, frozen=True):
    name: str
    display_name: str
    old: Spent  # With no launches if it ran only in the other run.
    new: Spent

    @property
    def gained_ns(self) -> float:
        return self.new.time_ns - self.old.time_ns


class RunChange(Struct, frozen=True):
    old: Spent
    new: Spent
    is_estimated: bool  # One side's times are from samples, or are scaled up from the windows that were observed.
    kernels: tuple[KernelChange, ...]  # Those that moved beyond noise, the furthest first.
    gpus: tuple[str, str] | None  # Where the two ran on different kinds of device.


def run_change(
    old: RunTimes | None, new: RunTimes | None, paired: Mapping[Entry, Entry], *, whole: bool
) -> RunChange | None:
    """Return None unless both are whole runs with times. `paired` gives an old function's new one.

    Unless `whole`, only the kernels in `paired` are compared.
    """
    if not (old and new and old.kernel_ns and new.kernel_ns and old.run.is_whole and new.run.is_whole):
        return None
    sides: dict[object, KernelChange] = {}
    chosen = {*paired, *paired.values()}
    for run, is_old in ((old, True), (new, False)):
        observed = run.process.observation.share if run.process.observation else 1
        names = short_names(each.kernel.name for each in run.kernels if each.entry is None)
        for each in run.kernels:
            if each.time is None or each.time_ns is None or not (whole or each.entry in chosen):
                continue
            entry = paired.get(each.entry, each.entry) if each.entry else None
            name = entry.display_name if entry else names[each.kernel.name]
            key = entry if entry in chosen else stable_name(each.kernel.name)
            so_far = sides.get(key, KernelChange(entry.name if entry else each.kernel.name, name, Spent(), Spent()))
            spent = Spent(each.time_ns / (observed or 1), each.time.launches / (observed or 1))
            before, after = (spent, Spent()) if is_old else (Spent(), spent)
            sides[key] = KernelChange(so_far.name, so_far.display_name, so_far.old + before, so_far.new + after)
    totals = sum((k.old for k in sides.values()), Spent()), sum((k.new for k in sides.values()), Spent())
    least = _LEAST_OF_THE_RUN * max(total.time_ns for total in totals)
    moved = [k for k in sides.values() if abs(k.gained_ns) >= max(least, _LEAST_OF_ITSELF * k.old.time_ns)]
    gpus = _gpu_name(old), _gpu_name(new)
    return RunChange(
        *totals,
        any(map(_is_estimated, (old, new))),
        tuple(sorted(moved, key=lambda kernel: -abs(kernel.gained_ns))),
        gpus if all(gpus) and gpus[0] != gpus[1] else None,
    )


def _is_estimated(run: RunTimes) -> bool:
    seen = run.process.observation
    return run.source is TimeSource.SAMPLES or bool(seen and seen.is_in_windows)


def _gpu_name(run: RunTimes) -> str:
    return next((each.kernel.measured.gpu.name for each in run.kernels if each.kernel.measured.gpu), "")
