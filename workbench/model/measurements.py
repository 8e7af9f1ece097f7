"""What was measured on one function, whichever tool measured it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.model.durations import Durations
from ikp_wb.workbench.model.gpu import Gpu
from ikp_wb.workbench.model.launches import LaunchGroup, LaunchShape
from ikp_wb.workbench.model.metrics import Kind, Metric
from ikp_wb.workbench.model.tested import TestedRemedy
from ikp_wb.workbench.model.timeline.model import Timeline

if TYPE_CHECKING:
    from ikp_wb.workbench.model.accesses import Trace
    from ikp_wb.workbench.model.counters import Counters
    from ikp_wb.workbench.model.locality import Locality

__all__ = ["NOT_MEASURED", "LaunchShape", "Measurements", "Provenance"]


@dataclass(frozen=True, slots=True)
class Provenance:
    """How one kind of figure (the counts, or the samples) is known."""

    tool: str  # "CUPTI", "NVBit", "Nsight Compute", "IKP NVBit", ...
    launches: int | None = None  # How many launches the figures cover.
    verified: bool = False  # The profile carried its code, and it is the target's.
    exact: bool = True  # False where counts were cut off or samples were lost; `caveat` says how.
    caveat: str | None = None
    period_cycles: float | None = None  # Of samples: an SM's cycles between two, where the tool says.
    shapes: tuple[LaunchShape, ...] = ()  # Of the launches that these figures cover.
    partial: bool = False  # Of samples: other launches were timed too, and may have been longer or shorter.


@dataclass(frozen=True, slots=True)
class Measurements:
    """A metric that is absent was not measured. Under one that is present, an absent offset is a measured 0."""

    values: Mapping[Metric, Mapping[Offset, int]] = field(default_factory=dict)
    # Reasons by their short CUPTI name ("long_scoreboard"), without `_not_issued` twins: they sum to SAMPLES.
    stalls: Mapping[Offset, Mapping[str, int]] = field(default_factory=dict)
    # Warp executions by the innermost IKP call-marker region at run time; region 0 is outside every marker.
    region_hits: Mapping[Offset, Mapping[int, int]] = field(default_factory=dict)
    counts: Provenance | None = None
    samples: Provenance | None = None
    shapes: tuple[LaunchShape, ...] = ()
    timelines: tuple[Timeline, ...] = ()
    durations_ns: tuple[int, ...] = ()  # Of launches that ran without instrumentation.
    groups: tuple[LaunchGroup, ...] = ()  # Where the profile times launches by shape. See `launch_groups`.
    gpu: Gpu | None = None
    counters: "Counters | None" = None  # The hardware's own, of one launch of the shape that the counts describe.
    # Where launches of several shapes were measured apart: each shape's own figures, by its `key`.
    by_shape: Mapping[LaunchShape, "Measurements"] = field(default_factory=dict)
    traced: "Locality | Trace | None" = None  # An address trace's figures, or another tool's trace itself.
    run_share: float | None = None  # The function's part of the whole run's GPU time, where that is known.
    tested: tuple[TestedRemedy, ...] = ()  # What `try` measured on this code, on whatever launch.

    @property
    def launch_groups(self) -> tuple[LaunchGroup, ...]:
        """A group for each shape, with whatever times are known to be that shape's."""
        if self.groups:
            return self.groups
        durations = Durations.of(self.durations_ns if len(self.shapes) == 1 else ())
        counted = {shape.key: shape.launches for shape in self.counts.shapes} if self.counts else {}
        return tuple(LaunchGroup(shape, durations, counted.get(shape.key, 0)) for shape in self.shapes)

    def without_counts(self) -> "Measurements":
        sampled = {metric: column for metric, column in self.values.items() if metric.kind is Kind.SAMPLED}
        return replace(self, values=sampled, region_hits={}, counts=None)

    def has(self, metric: Metric) -> bool:
        return metric in self.values

    def at(self, metric: Metric, offset: Offset) -> int | None:
        column = self.values.get(metric)
        return None if column is None else column.get(offset, 0)

    def total(self, metric: Metric, offsets: Iterable[Offset] | None = None) -> int | None:
        """Return the sum over `offsets`, or over the whole function, padding included."""
        column = self.values.get(metric)
        if column is None:
            return None
        return sum(column.values() if offsets is None else (column.get(offset, 0) for offset in offsets))


NOT_MEASURED = Measurements()
