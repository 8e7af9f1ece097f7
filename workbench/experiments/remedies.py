"""What can be tried with no source: register caps, spilling to shared memory, approximate math, and other launches."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import ceil

from ikp_wb.workbench.analysis.code.occupancy import MAX_REGISTERS, REGISTER_STEP
from ikp_wb.workbench.analysis.code.register_cap import role_caps
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.errors import UsageError
from ikp_wb.workbench.experiments.builds import Build, Plan, Reshape, analysis_of
from ikp_wb.workbench.experiments.checks import Tolerance
from ikp_wb.workbench.experiments.rebuild import Ptx, Rebuilder
from ikp_wb.workbench.model.finding import RemedyKind

UNCHANGED = "rebuilt unchanged"
FEWEST_REGISTERS = 24  # ptxas raises a lower cap to this.
_STEPS_DOWN, _STEPS_UP = 2, 3
_APPROXIMATE_TOLERANCE = Tolerance(1e-4, {None: "float32"})


class Remedies:
    def __init__(self, baseline: FunctionAnalysis, rebuilder: Rebuilder) -> None:
        self._baseline, self._rebuilder = baseline, rebuilder
        self._asked_by: defaultdict[int, list[str]] = defaultdict(list)  # The findings that suggest each cap.
        for finding in baseline.findings:
            for remedy in finding.remedies:
                if remedy.kind is RemedyKind.MAX_REGISTERS and isinstance(remedy.value, int):
                    self._asked_by[remedy.value].append(finding.id)

    def unchanged(self) -> Plan:
        keep = "Build with this machine's ptxas: the same PTX makes other code here"
        return self._plan(UNCHANGED, self._rebuilder.ptx, keep, named=False)

    def cap(self, registers: int, *, named: bool = True) -> Plan:
        if not FEWEST_REGISTERS <= registers <= MAX_REGISTERS:
            raise UsageError(f"a cap of {registers} registers is not from {FEWEST_REGISTERS} to {MAX_REGISTERS}")
        ptx = self._rebuilder.ptx.with_max_registers(registers)
        findings = tuple(self._asked_by.get(registers, ()))
        return self._plan(f"max-registers {registers}", ptx, self._keep_cap(registers), named=named, findings=findings)

    def automatic(self) -> Iterator[Plan]:
        yield from (self.cap(registers, named=False) for registers in self._caps())
        occupancy = self._baseline.occupancy
        if self._baseline.spills.store_bytes and not (occupancy and occupancy.dynamic_shared_bytes):
            threads = occupancy.threads if occupancy else None
            if ptx := self._rebuilder.ptx.with_shared_spills(threads):
                keep = 'Begin the kernel with asm volatile(".pragma \\"enable_smem_spilling\\";");'
                if threads and not self._has_bounds:
                    keep += f" and give it __launch_bounds__({threads})"
                yield self._plan("spills in shared memory", ptx, keep, named=False)

    def approximate_math(self) -> Plan | None:
        ptx = self._rebuilder.ptx.with_approximate_math()
        keep = "Compile with -prec-div=false -prec-sqrt=false, or call __fdividef and rsqrtf"
        return self._plan("approximate math", ptx, keep, tolerance=_APPROXIMATE_TOLERANCE) if ptx else None

    def _caps(self) -> Sequence[int]:
        """Only the highest cap at each occupancy is worth a try, and a higher one only where the present one binds."""
        baseline = self._baseline
        # Warps that hand registers to one another hang unless the kernel starts with the count that they expect.
        if baseline.occupancy is None or role_caps(baseline.code):
            return []
        used = -(-baseline.occupancy.registers // REGISTER_STEP) * REGISTER_STEP
        steps = [step.registers for step in baseline.occupancy.steps if step.registers >= FEWEST_REGISTERS]
        lower = [registers for registers in steps if registers < min(used, MAX_REGISTERS)][-_STEPS_DOWN:]
        higher = [registers for registers in steps if registers > baseline.occupancy.registers]
        higher = [*higher[:_STEPS_UP], *higher[-1:]] if baseline.spills.sites else higher[-1:]
        asked = (registers for registers in self._asked_by if FEWEST_REGISTERS <= registers <= MAX_REGISTERS)
        # Of caps that give the same code only the first is run, and a finding's should be that one.
        return list(dict.fromkeys([*asked, *lower, *higher]))

    @property
    def _has_bounds(self) -> bool:
        return bool(self._baseline.code.info.max_threads)

    def _keep_cap(self, registers: int) -> str:
        name = self._baseline.entry.display_name
        if self._rebuilder.is_triton:
            return f"Pass maxnreg={registers} where {name} is launched, or in its triton.Config"
        if self._has_bounds:
            return f"Replace the __launch_bounds__ of {name} with __maxnreg__({registers}): a kernel cannot have both"
        if ".maxnreg" in self._rebuilder.ptx.directives:
            return f"Change the __maxnreg__ of {name} to __maxnreg__({registers})"
        return f"Put __maxnreg__({registers}) before the name of {name}"

    def _plan(
        self,
        name: str,
        ptx: Ptx,
        keep: str,
        *,
        named: bool = True,
        findings: tuple[str, ...] = (),
        tolerance: Tolerance | None = None,
    ) -> Plan:
        def make() -> list[Build]:
            analysis = analysis_of(self._rebuilder.build(ptx), self._baseline.entry.name)
            return [Build(name, analysis, keep=keep, findings=findings, tolerance=tolerance)]

        return Plan(name, make, named=named)


def reshaped(baseline: FunctionAnalysis, reshape: Reshape, *, given: bool, findings: tuple[str, ...] = ()) -> Plan:
    build = Build(str(reshape), baseline, reshape, f"Launch it with {reshape}", findings)
    return Plan(build.name, lambda: [build], given=given)


def other_launches(timed: FunctionAnalysis) -> Iterator[Plan]:
    """Yield the grids and blocks that the findings suggest. Only a run tells whether the kernel allows them."""
    (shape,) = timed.measured.shapes
    if shape.grid[0] != shape.blocks or shape.block[0] != shape.threads:
        return
    for finding in timed.findings:
        for remedy in finding.remedies:
            if not isinstance(size := remedy.value, int):
                continue
            if remedy.kind is RemedyKind.GRID_SIZE and timed.addresses.strides_by_grid:
                yield reshaped(timed, Reshape(grid=(size, 1, 1)), given=False, findings=(finding.id,))
            elif remedy.kind is RemedyKind.BLOCK_SIZE and not timed.code.info.required_threads:
                reshape = Reshape((ceil(shape.grid_threads / size), 1, 1), (size, 1, 1))
                yield reshaped(timed, reshape, given=False, findings=(finding.id,))
