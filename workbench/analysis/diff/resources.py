"""What a function takes of a multiprocessor. The cubin says it with no disassembly."""

from collections.abc import Iterator
from math import prod

from ikp_wb.workbench.analysis.diff.change import Aspect, Basis, Change, Trend, from_to, relative
from ikp_wb.workbench.analysis.diff.data import cluster_shape
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model.entry import Entry

CHOSEN_SETTINGS = ("num_warps", "num_stages", "num_ctas", "maxnreg")  # Of a Triton kernel.
SPECIALISED = ("tile", "types")  # Read from its IR, which a cache may lack.


def resource_changes(old: Entry, new: Entry) -> Iterator[Change]:
    before, after = _amounts(old), _amounts(new)
    for (what, importance), was in before.items():
        now = after[what, importance]
        if was != now and was is not None and now is not None:
            text, weight = what.format(from_to(was, now)), importance + 8 * relative(was, now)
            yield Change(
                Aspect.RESOURCES, text, weight, Trend.of_cost(was, now), basis=Basis.COMPILER, old=was, new=now
            )
    for (what, was_set), now_set in zip(_settings(old).items(), _settings(new).values(), strict=True):
        if was_set != now_set:
            yield Change(
                Aspect.RESOURCES, f"{what} {was_set or 'none'} to {now_set or 'none'}", 34, basis=Basis.COMPILER
            )


def triton_changes(old: Entry, new: Entry) -> Iterator[Change]:
    """Yield the settings that a Triton kernel was compiled with. As a rule they are the cause of all else."""
    if old.metadata and new.metadata:
        # Only the variant that Inductor's autotuner chose has its block sizes.
        blocks = [key for key in new.metadata if (key.isupper() or key in SPECIALISED) and key in old.metadata]
        settings = ((key, old.metadata.get(key), new.metadata.get(key)) for key in (*blocks, *CHOSEN_SETTINGS))
        if parts := [f"{key} {was or 'none'} to {now or 'none'}" for key, was, now in settings if was != now]:
            yield Change(Aspect.LAUNCH, f"compiled differently: {', '.join(parts)}", 95, basis=Basis.COMPILER)


def occupancy_changes(old: FunctionAnalysis, new: FunctionAnalysis) -> Iterator[Change]:
    before, after = old.occupancy, new.occupancy
    # Without a block size the figure is only a ceiling, and cannot be set against one that has it.
    if not before or not after or (before.threads is None) != (after.threads is None):
        return
    if before.warps == after.warps or before.share == after.share:  # Another architecture's SM may be smaller.
        return
    text = f"occupancy: {'room for' if after.threads else 'registers allow'} {from_to(before.warps, after.warps)}"
    text += " warps an SM"
    if before.max_warps != after.max_warps:
        text += f", which holds {from_to(before.max_warps, after.max_warps)}"
    if after.threads and after.share < 1:
        text += f"; now limited by {' and '.join(after.limited_by)}"
    importance, trend = 50 + 8 * relative(before.share, after.share), Trend.of_cost(after.share, before.share)
    yield Change(Aspect.RESOURCES, text, importance, trend, basis=Basis.ESTIMATED, old=before.warps, new=after.warps)


def _amounts(entry: Entry) -> dict[tuple[str, int], int | None]:
    """Each figure, under its wording and its importance."""
    dynamic = entry.metadata.get("shared")
    return {
        ("registers {}", 55): entry.info.registers,
        ("stack {} B", 36): entry.info.stack_bytes,
        ("shared memory {} B", 40): entry.info.known_shared_bytes,
        ("dynamic shared memory {} B", 40): dynamic if isinstance(dynamic, int) else None,
    }


def _settings(entry: Entry) -> dict[str, str | int | None]:
    info = entry.info
    return {
        "launch bound": prod(info.max_threads or (0,)),
        "required block": "x".join(map(str, info.required_threads or ())),
        "cluster": "x".join(map(str, cluster_shape(entry.cubin(), entry.name) or ())),
        "parameter bytes": len(info.parameters),
        "kind": info.kind,
    }
