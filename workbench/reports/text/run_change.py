"""What changed in time between two recordings: the opening of their diff."""

from collections.abc import Iterator

from ikp_wb.workbench.analysis.run.changes import KernelChange, RunChange, Spent
from ikp_wb.workbench.reports.table import Column, Kind, Table
from ikp_wb.workbench.support.figures import format_count, format_duration

_SAME = 0.02
COLUMNS = (
    *(Column(title) for title in ("change", "old", "new")),
    *(Column(title, Kind.TEXT) for title in ("launches", "a launch", "kernel")),
)


def headline(change: RunChange) -> str:
    old, new = change.old.time_ns, change.new.time_ns
    if not (old and new):
        how = "only one run launched these kernels"
    elif abs(new - old) < _SAME * old:
        how = "about the same"
    else:
        how = f"{old / new:.3g}x as fast" if new < old else f"{new / old:.3g}x as slow"
    notes = [
        *(["estimated"] if change.is_estimated else []),
        *([f"in {_launches(change.old, change.new)} launches"] if _differ_in_launches(change.old, change.new) else []),
        *([f"on {change.gpus[0]} and then {change.gpus[1]}"] if change.gpus else []),
    ]
    return f"GPU time {format_duration(old)} to {format_duration(new)}: {how}" + "".join(f"; {note}" for note in notes)


def change_table(change: RunChange) -> Table:
    return Table(COLUMNS, [list(_cells(kernel)) for kernel in change.kernels])


def _cells(kernel: KernelChange) -> Iterator[str | None]:
    yield ("+" if kernel.gained_ns > 0 else "-") + format_duration(abs(kernel.gained_ns))
    yield from (format_duration(side.time_ns) if side.launches else None for side in (kernel.old, kernel.new))
    yield _launches(kernel.old, kernel.new)
    yield " to ".join(format_duration(side.launch_ns) for side in (kernel.old, kernel.new) if side.launches)
    yield kernel.display_name


def _differ_in_launches(old: Spent, new: Spent) -> bool:
    return round(old.launches) != round(new.launches)


def _launches(old: Spent, new: Spent) -> str:
    sides = (old, new) if _differ_in_launches(old, new) else (new,)
    return " to ".join(format_count(side.launches) for side in sides)


def change_json(change: RunChange) -> dict[str, object]:
    def spent(side: Spent) -> dict[str, int]:
        return {"time_ns": round(side.time_ns), "launches": round(side.launches)}

    return {
        "old": spent(change.old),
        "new": spent(change.new),
        "estimated": change.is_estimated,
        "kernels": [
            {"name": k.name, "display_name": k.display_name, "old": spent(k.old), "new": spent(k.new)}
            for k in change.kernels
        ],
    }
