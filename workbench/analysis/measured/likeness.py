"""Whether a function's counts can explain its samples. They come from different launches, which may be unlike."""

from collections.abc import Sequence
from dataclasses import replace

from msgspec import Struct

from ikp_wb.workbench.model.launches import LaunchShape
from ikp_wb.workbench.model.measurements import Measurements
from ikp_wb.workbench.model.metrics import EXECUTED

_LEAST_LIKE_SHARE = 0.25  # Of the sampled work, in launches that resemble a counted one.
# Even in like launches, up to a tenth of the issuing samples land just past an EXIT or a branch, where nothing ran.
_MOST_STRAY_SHARE = 0.3
_ENOUGH_STRAYS = 10


class UnlikeLaunches(Struct, frozen=True):
    counted: LaunchShape | None
    sampled: LaunchShape | None  # The shape with most of the sampled work.
    same_shape: bool  # Then their arguments or data differ: samples lie on code that the counted launch skipped.

    def __str__(self) -> str:
        if self.same_shape:
            how = "the counted launch skipped code that the sampled ones ran"
        else:
            how = f"the counts are of {self.counted}, and most samples of {self.sampled}"
        return f"counts and samples come from unlike launches: {how}. Blame and findings do not use the counts"


def unlike_launches(measured: Measurements) -> UnlikeLaunches | None:
    """Return how the counted launches differ from the sampled ones, or None if nothing shows that they do."""
    counts, samples = measured.counts, measured.samples
    if not (counts and samples and measured.stalls):
        return None
    counted, sampled = (max(each.shapes, key=_work, default=None) for each in (counts, samples))
    if counted and sampled and _like_share(counts.shapes, samples.shapes, measured) < _LEAST_LIKE_SHARE:
        return UnlikeLaunches(counted, sampled, same_shape=False)
    if counts.exact and measured.has(EXECUTED):
        issuing = {offset: reasons.get("selected", 0) for offset, reasons in measured.stalls.items()}
        strays = sum(seen for offset, seen in issuing.items() if not measured.at(EXECUTED, offset))
        if strays >= max(_ENOUGH_STRAYS, _MOST_STRAY_SHARE * sum(issuing.values())):
            return UnlikeLaunches(counted, sampled, same_shape=not (counted and sampled) or counted.key == sampled.key)
    return None


def with_note_on_counts(measured: Measurements, note: str) -> Measurements:
    """The counts stay exact, for the launches that they are of."""
    if measured.counts is None:
        return measured
    caveat = "; ".join(filter(None, (measured.counts.caveat, note)))
    return replace(measured, counts=replace(measured.counts, caveat=caveat))


def _like_share(counted: Sequence[LaunchShape], sampled: Sequence[LaunchShape], measured: Measurements) -> float:
    """Weigh the shapes by their time where all have one, and otherwise by their threads."""
    times = {group.shape.key: mean for group in measured.launch_groups if (mean := group.durations.mean_ns)}
    timed = all(shape.key in times for shape in sampled)
    weights = {shape: times[shape.key] * shape.launches if timed else _work(shape) for shape in sampled}
    like = sum(weight for shape, weight in weights.items() if any(map(shape.resembles, counted)))
    return like / (sum(weights.values()) or 1)


def _work(shape: LaunchShape) -> int:
    return shape.grid_threads * shape.launches
