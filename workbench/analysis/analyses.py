"""The analyses of one function. This only hands each its inputs, when it is first asked for, and keeps the result."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Self

from ikp_wb.disasm.elf.debug_info import debug_info
from ikp_wb.disasm.flow.loops import Loop
from ikp_wb.disasm.function import Function
from ikp_wb.disasm.ptx.summary import PtxFunction, PtxSummary
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.disasm.sass.opcodes import UNLISTED, describe
from ikp_wb.workbench.analysis.code.addresses import Addresses
from ikp_wb.workbench.analysis.code.attribution import MOST_TELLING, Attribution, FrameChoice
from ikp_wb.workbench.analysis.code.dataflow import Dataflow
from ikp_wb.workbench.analysis.code.dataflow.constants import Constants
from ikp_wb.workbench.analysis.code.libraries import library_of
from ikp_wb.workbench.analysis.code.mainloop import find_mainloop
from ikp_wb.workbench.analysis.code.notable import Notable, find_notable
from ikp_wb.workbench.analysis.code.occupancy import Occupancy, analyze_occupancy
from ikp_wb.workbench.analysis.code.pressure import Pressure
from ikp_wb.workbench.analysis.code.ptx import ptx_function, ptx_module
from ikp_wb.workbench.analysis.code.reconvergence import Reconvergence
from ikp_wb.workbench.analysis.code.regions import RegionRequest, Regions, find_regions
from ikp_wb.workbench.analysis.code.register_cap import register_cap
from ikp_wb.workbench.analysis.code.roles import Role, find_roles, may_have_roles
from ikp_wb.workbench.analysis.code.spills import Cost, Site, Spills, analyze_spills
from ikp_wb.workbench.analysis.code.tensor_cores import TensorMemory, find_tensor_memory
from ikp_wb.workbench.analysis.code.timing_markers import marker_code
from ikp_wb.workbench.analysis.code.uniformity import Uniformity
from ikp_wb.workbench.analysis.code.weights import Weights
from ikp_wb.workbench.analysis.limits import Limits, find_limits
from ikp_wb.workbench.analysis.measured.blame import Blame, analyze_blame
from ikp_wb.workbench.analysis.measured.callers import Callers
from ikp_wb.workbench.analysis.measured.exits import with_samples_on_exits
from ikp_wb.workbench.analysis.measured.kernel_time import KernelTime, kernel_time
from ikp_wb.workbench.analysis.measured.likeness import unlike_launches, with_note_on_counts
from ikp_wb.workbench.analysis.measured.region_metrics import RegionMetrics, measure
from ikp_wb.workbench.analysis.measured.spill_cost import cost_of
from ikp_wb.workbench.analysis.measured.timing import Timing, analyze_timing
from ikp_wb.workbench.analysis.measured.totals import Totals, sum_up
from ikp_wb.workbench.model.entry import Entry
from ikp_wb.workbench.model.limiter import Limiter
from ikp_wb.workbench.model.measurements import NOT_MEASURED, Measurements
from ikp_wb.workbench.model.metrics import EXECUTED
from ikp_wb.workbench.targets.sources import SourceFinder, Sources

if TYPE_CHECKING:
    from ikp_wb.workbench.analysis.measured.memory import TracedMemory

NO_LINE_INFO = (
    "no line info, so no source, PTX or marker regions. Build with nvcc -lineinfo (the code stays the same); "
    "in Triton, unset TRITON_DISABLE_LINE_INFO"
)
_NAME_NO_LINE = ("dataflow", "spills", "uniformity", "blame", "roles", "mainloop")


class Analyses:
    def __init__(
        self,
        entry: Entry,
        code: Function,
        measured: Measurements = NOT_MEASURED,
        finder: SourceFinder | None = None,
        request: RegionRequest | None = None,
        frames: FrameChoice = MOST_TELLING,
    ) -> None:
        self.entry = entry
        self.code = code
        self._as_given = measured
        measured = with_samples_on_exits(code, measured)
        self.unlike = unlike_launches(measured)
        self.measured = with_note_on_counts(measured, str(self.unlike)) if self.unlike else measured
        # What conclusions are drawn from. Counts of unlike launches are still shown, but they explain nothing.
        self.evidence = measured = measured.without_counts() if self.unlike else measured
        self.sources = Sources.of(code.cubin, finder or SourceFinder())
        self.request = request or RegionRequest()
        self.is_counted = measured.has(EXECUTED)  # Whether `weight` is measured, rather than estimated.
        self.attribution = lines = Attribution(code, frames)
        self.weights = weights = Weights(code, measured)
        # What nearly every reader asks.
        self.user_line, self.loop_line = lines.user_line, lines.loop_line
        self.weight, self.nesting, self.never_ran = weights.weight, weights.nesting, weights.never_ran

    def with_frames(self, choice: FrameChoice) -> Self:
        """Return the same function with its lines chosen another way, one of `attribution.choices`."""
        other = type(self)(self.entry, self.code, self._as_given, self.sources.finder, self.request, choice)
        vars(other).update({name: vars(self)[name] for name in _NAME_NO_LINE if name in vars(self)})
        return other

    def totals(self, offsets: Collection[Offset] | None = None) -> Totals:
        """Return the measurements over `offsets`, or over the whole function."""
        if offsets is None or not self.measured.values:
            return self._whole
        return sum_up(self.measured, self.blame, offsets)

    def measure(self, offsets: Collection[Offset] | None = None) -> RegionMetrics:
        return measure(self.code, self.evidence, self.totals, offsets)

    def cost_of(self, sites: Sequence[Site]) -> Cost:
        return cost_of(self.code, self.evidence, self.weights, self.totals, sites)

    def notable(self, offsets: Collection[Offset] | None = None) -> tuple[Notable, ...]:
        return find_notable(self.code, self.evidence, self._constants, offsets)

    @property
    def by_line(self) -> Mapping[tuple[str, int], list[Offset]]:
        return self.attribution.by_line

    @property
    def ptx_module(self) -> PtxSummary | None:
        return ptx_module(self.code, self.entry)

    @property
    def ptx_function(self) -> PtxFunction | None:
        return ptx_function(self.code, self.entry)

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        files = dict.fromkeys(file for file, _ in self.by_line)
        found = [*self.sources.warnings(files), *self.regions.warnings]
        found += [
            f"{self.entry.origin} holds different functions named {name}. The later is shown as {renamed}, "
            "and a profile cannot tell them apart"
            for renamed, name in self.code.cubin.renamed.items()
            if self.entry.name in (name, renamed)
        ]
        found += self._opcode_warnings()
        if self.unlike:
            found.append(f"in {self.entry.display_name}, {self.unlike}")
        if problem := debug_info(self.code.cubin).problem:
            found.append(f"line info is left out: {problem}")
        elif not self.sources.files or (not files and self.code.info.kind == "kernel"):
            # Whoever recorded a library's kernel cannot rebuild it.
            is_theirs = self.measured.launch_groups and library_of(self.entry.name, None)
            if not is_theirs:
                found.append(NO_LINE_INFO)
        return tuple(found)

    def _opcode_warnings(self) -> Iterator[str]:
        opcodes = {instruction.opcode for instruction in self.code.instructions}
        if UNLISTED in opcodes:
            yield (
                f"nvdisasm leaves out some instructions of {self.entry.display_name}. They are shown as {UNLISTED}, "
                "and register pressure and histories do not account for them"
            )
        for opcode in sorted(opcode for opcode in opcodes - {UNLISTED} if not describe(opcode).known):
            yield f"ikp-wb does not know {opcode}: its results are not proven uniform, and it adds no bytes or FLOPs"

    @cached_property
    def marker_code(self) -> frozenset[Offset]:
        return marker_code(self.code)

    @cached_property
    def regions(self) -> Regions:
        return find_regions(
            self.code,
            self.entry.display_name,
            self.sources,
            self.request,
            self.measured.region_hits,
            self.attribution,
            lambda: self.roles,
        )

    @cached_property
    def dataflow(self) -> Dataflow:
        return Dataflow(self.code)

    @cached_property
    def spills(self) -> Spills:
        return analyze_spills(self.code, self.dataflow, self.cost_of)

    @cached_property
    def pressure(self) -> Pressure:
        cap = register_cap(self.code, self.entry, self.spills)
        return Pressure(self.code, self.dataflow, self.spills, cap, self.attribution)

    @cached_property
    def occupancy(self) -> Occupancy | None:
        shapes = [self.time.groups[0].shape] if self.time else []
        return analyze_occupancy(self.code, self.entry.metadata, shapes)

    @cached_property
    def time(self) -> KernelTime | None:
        return kernel_time(self.code.info, self.measured)

    @cached_property
    def uniformity(self) -> Uniformity:
        return Uniformity(self.code, self.dataflow, self.spills, self.measured.shapes)

    @cached_property
    def reconvergence(self) -> Reconvergence:
        return Reconvergence(self.uniformity, self.dataflow, self.evidence, self.marker_code, self.attribution)

    @cached_property
    def blame(self) -> Blame | None:
        return analyze_blame(self.code, self.evidence, self.weights)

    @cached_property
    def callers(self) -> Callers:
        return Callers(self.code, self.attribution, self.weights)

    @cached_property
    def roles(self) -> tuple[Role, ...]:
        if not may_have_roles(self.code):
            return ()
        return find_roles(self.code, self.pressure, self.spills, {region.name for region in self.regions.user})

    @cached_property
    def mainloop(self) -> Loop | None:
        return find_mainloop(self.code, self.evidence, self.weights)

    @cached_property
    def tensor_memory(self) -> TensorMemory | None:
        return find_tensor_memory(self.code, self._constants) if self.code.cubin.sm >= 100 else None

    @cached_property
    def _constants(self) -> Constants:
        return Constants(self.code, self.dataflow)

    @cached_property
    def timing(self) -> Timing | None:
        return analyze_timing(self.code, self.measured, self.regions.user, self.marker_code, self.measure)

    @cached_property
    def addresses(self) -> Addresses:
        return Addresses(self.code, self.dataflow)

    @cached_property
    def _limits(self) -> Limits | None:
        return find_limits(self.code, self.evidence, self.blame, self.addresses) if self.measured.gpu else None

    @property
    def limits(self) -> Limits | None:
        """What savings are predicted from. Hardware counters alone name the limiter, but tie it to no instruction."""
        return self._limits if self.is_counted and self.evidence.counts and self.evidence.counts.exact else None

    @property
    def limiter(self) -> Limiter | None:
        return self._limits.limiter if self._limits else None

    @cached_property
    def memory(self) -> "TracedMemory | None":
        """None without an address trace."""
        if self.measured.traced is None:
            return None
        from ikp_wb.workbench.analysis.measured.memory import traced_memory

        return traced_memory(self.code, self.measured.traced, self.named_groups)

    @property
    def named_groups(self) -> list[Collection[Offset]]:
        """The instructions of each source line, loop and region."""
        return [*self.by_line.values(), *(region.offsets for region in self.regions)]

    @cached_property
    def _whole(self) -> Totals:
        return sum_up(self.measured, self.blame, None)
