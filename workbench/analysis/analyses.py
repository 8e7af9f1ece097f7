"""The analyses of one function. Each runs when first asked for, and is kept."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from ikp_wb.disasm.elf.cubin import Routine
from ikp_wb.disasm.elf.debug_info import debug_info
from ikp_wb.disasm.elf.lines import Chain, Frame
from ikp_wb.disasm.flow.loops import Loop
from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.disasm.sass.opcodes import UNLISTED, describe
from ikp_wb.workbench.analysis.code.regions import RegionRequest, Regions, find_regions
from ikp_wb.workbench.analysis.code.timing_markers import marker_code
from ikp_wb.workbench.analysis.measured.totals import Totals, sum_up
from ikp_wb.workbench.model.entry import Entry
from ikp_wb.workbench.model.measurements import NOT_MEASURED, Measurements
from ikp_wb.workbench.model.metrics import EXECUTED, SAMPLES
from ikp_wb.workbench.targets.sources import Owner, SourceFinder, Sources, is_library, owner_of

if TYPE_CHECKING:
    from ikp_wb.workbench.analysis.code.dataflow import Dataflow
    from ikp_wb.workbench.analysis.code.occupancy import Occupancy
    from ikp_wb.workbench.analysis.code.pressure import Pressure
    from ikp_wb.workbench.analysis.code.reconvergence import Reconvergence
    from ikp_wb.workbench.analysis.code.roles import Role
    from ikp_wb.workbench.analysis.code.spills import Spills
    from ikp_wb.workbench.analysis.code.uniformity import Uniformity
    from ikp_wb.workbench.analysis.measured.blame import Blame
    from ikp_wb.workbench.analysis.measured.timing import Timing

ASSUMED_TRIPS = 32  # Of each loop, where nothing was counted.
NO_LINE_INFO = (
    "no line info, so no source, PTX or marker regions. Build with nvcc -lineinfo (the code stays the same); "
    "in Triton, unset TRITON_DISABLE_LINE_INFO"
)


class Analyses:
    def __init__(
        self,
        entry: Entry,
        code: Function,
        measured: Measurements = NOT_MEASURED,
        finder: SourceFinder | None = None,
        request: RegionRequest | None = None,
    ) -> None:
        self.entry = entry
        self.code = code
        self.measured = measured
        self.sources = Sources(finder or SourceFinder(), debug_info(code.cubin).files)
        self.request = request or RegionRequest()

    def totals(self, offsets: Collection[Offset] | None = None) -> Totals:
        """Return the measurements over `offsets`, or over the whole function."""
        return self._whole if offsets is None or not self.measured.values else sum_up(self, offsets)

    @property
    def is_counted(self) -> bool:
        """Whether `weight` is measured, rather than estimated."""
        return self.measured.has(EXECUTED)

    def weight(self, offset: Offset) -> int:
        """Return how often an instruction runs: its counted issues, or else an estimate from the loops around it."""
        counted = self.measured.at(EXECUTED, offset)
        return ASSUMED_TRIPS ** min(self.nesting(offset), 8) if counted is None else counted

    def never_ran(self, offsets: Collection[Offset]) -> bool:
        """Whether the profile proves it. Counts may be cut off, and samples come from other launches than they do.

        A sample on a block's first instruction says nothing: warps that take the branch before it land there too.
        """
        measured, starts = self.measured, self.code.cfg.by_start
        if not (measured.counts and measured.counts.exact and measured.total(EXECUTED, offsets) == 0):
            return False
        return not measured.total(SAMPLES, (offset for offset in offsets if offset not in starts))

    def nesting(self, offset: Offset) -> int:
        """Return the number of loops around an instruction, counting those around the deepest call to its routine."""
        return self.code.loop_depth(offset) + self._call_depths.get(self.code.routine_of(offset), 0)

    def user_line(self, offset: Offset) -> Frame | None:
        """Return the innermost line that is the user's; failing that a library's, and last the toolkit's.

        A subroutine with no line of the user's, as ptxas's own are, has the line that calls it, where only one does.
        """
        frame = _user_frame(self.code.own_source(offset))
        if frame and not is_library(frame.file):
            return frame
        calling = self._calling_lines.get(self.code.routine_of(offset))
        return calling if calling and not (frame and is_library(calling.file)) else frame

    def loop_line(self, loop: Loop) -> Frame | None:
        """Return the line of the loop statement, which is where its last backward branch comes from."""
        latches = [self.code.cfg.by_start[latch].last for latch in loop.latches]
        conditional = [latch for latch in latches if latch.guard or len(latch.operands) > 1]
        return self.user_line((conditional or latches)[-1].offset) or self.user_line(loop.header)

    @cached_property
    def by_line(self) -> Mapping[tuple[str, int], list[Offset]]:
        """The instructions of each (file, line), in source order. Each counts once, at its `user_line`."""
        lines: dict[tuple[str, int], list[Offset]] = {}
        for offset in self.code.index_of:
            if frame := self.user_line(offset):
                lines.setdefault((frame.file, frame.line), []).append(offset)
        return dict(sorted(lines.items()))

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        files = dict.fromkeys(file for file, _ in self.by_line)
        found = [*self.sources.warnings(files), *self.regions.warnings]
        found += [
            f"{self.entry.origin} holds different functions named {name}, and only the first can be shown; "
            "open the objects that it was linked from"
            for name in self.code.cubin.hidden_namesakes
        ]
        found += self._opcode_warnings()
        if problem := debug_info(self.code.cubin).problem:
            found.append(f"line info is left out: {problem}")
        elif not self.sources.files or (not files and self.code.info.kind == "kernel"):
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
        """What the markers of a timing build put into the function."""
        return marker_code(self.code)

    @cached_property
    def regions(self) -> Regions:
        return find_regions(self)

    @cached_property
    def dataflow(self) -> "Dataflow":
        from ikp_wb.workbench.analysis.code.dataflow import analyze_dataflow

        return analyze_dataflow(self)

    @cached_property
    def spills(self) -> "Spills":
        from ikp_wb.workbench.analysis.code.spills import analyze_spills

        return analyze_spills(self)

    @cached_property
    def pressure(self) -> "Pressure":
        from ikp_wb.workbench.analysis.code.pressure import analyze_pressure

        return analyze_pressure(self)

    @cached_property
    def occupancy(self) -> "Occupancy | None":
        from ikp_wb.workbench.analysis.code.occupancy import analyze_occupancy

        return analyze_occupancy(self)

    @cached_property
    def uniformity(self) -> "Uniformity":
        from ikp_wb.workbench.analysis.code.uniformity import analyze_uniformity

        return analyze_uniformity(self)

    @cached_property
    def reconvergence(self) -> "Reconvergence":
        from ikp_wb.workbench.analysis.code.reconvergence import analyze_reconvergence

        return analyze_reconvergence(self)

    @cached_property
    def blame(self) -> "Blame | None":
        from ikp_wb.workbench.analysis.measured.blame import analyze_blame

        return analyze_blame(self)

    @cached_property
    def roles(self) -> "tuple[Role, ...]":
        from ikp_wb.workbench.analysis.code.roles import find_roles

        return find_roles(self)

    @cached_property
    def timing(self) -> "Timing | None":
        from ikp_wb.workbench.analysis.measured.timing import analyze_timing

        return analyze_timing(self)

    @cached_property
    def _whole(self) -> Totals:
        return sum_up(self, None)

    @cached_property
    def _calling_lines(self) -> dict[Routine, Frame | None]:
        lines = {
            routine: {_user_frame(self.code.own_source(call.offset)) for call in calls}
            for routine, calls in self.code.calls_to.items()
        }
        return {routine: frames.pop() for routine, frames in lines.items() if len(frames) == 1}

    @cached_property
    def _call_depths(self) -> dict[Routine, int]:
        callees: defaultdict[Routine, list[tuple[Routine, int]]] = defaultdict(list)
        for call in self.code.calls:
            # Pointers that may lead back to their caller would stack every routine's loops on every other's.
            if call.caller not in (entered := self.code.may_enter(call)):
                callees[call.caller] += [(routine, self.code.loop_depth(call.offset)) for routine in entered]
        depths: dict[Routine, int] = {}
        pending = [(routine, 0, frozenset[Routine]()) for routine in self.code.routines]
        while pending:
            routine, depth, callers = pending.pop()
            # Recursion adds no depth.
            if routine not in callers and depth > depths.get(routine, -1):
                depths[routine] = depth
                pending += [(callee, depth + more, callers | {routine}) for callee, more in callees[routine]]
        return depths


@lru_cache(maxsize=4096)
def _user_frame(chain: Chain) -> Frame | None:
    frames = [frame for frame in chain if frame.line]
    nearest = min(frames, key=lambda frame: owner_of(frame.file), default=None)
    return frames[-1] if nearest and owner_of(nearest.file) is Owner.TOOLKIT else nearest
