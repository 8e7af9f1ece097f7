"""`ikp-wb try`: build variants of one kernel and, given a capture, run each in turns with the baseline."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median
from typing import Self

from ikp_wb.workbench.analysis.diff.data import fingerprint
from ikp_wb.workbench.analysis.diff.functions import Comparison, Status
from ikp_wb.workbench.analysis.findings.catalogue import SUMMARIES
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.captures.archive import read_capture
from ikp_wb.workbench.captures.files import is_capture
from ikp_wb.workbench.captures.tested import keep_tested
from ikp_wb.workbench.errors import USER_ERRORS, MissingExtraError, UsageError
from ikp_wb.workbench.experiments.builds import Build, Plan, Reshape, given_plan
from ikp_wb.workbench.experiments.checks import Cache, Fidelity, Reproduction, Tolerance
from ikp_wb.workbench.experiments.fixes import doubt_about
from ikp_wb.workbench.experiments.obstacles import likely_cause
from ikp_wb.workbench.experiments.rebuild import Rebuilder
from ikp_wb.workbench.experiments.remedies import UNCHANGED, Remedies, other_launches, reshaped
from ikp_wb.workbench.experiments.results import TestedFinding, Trial, Variant, Verdict
from ikp_wb.workbench.experiments.session import Session
from ikp_wb.workbench.experiments.statistics import speedup_interval, verdict_of
from ikp_wb.workbench.experiments.worker.protocol import Code, DriverError
from ikp_wb.workbench.model.entry import Entry
from ikp_wb.workbench.model.finding import Saving
from ikp_wb.workbench.model.launches import LaunchShape
from ikp_wb.workbench.model.measurements import Measurements
from ikp_wb.workbench.model.tested import TestedRemedy
from ikp_wb.workbench.program import Options, Program, open_program
from ikp_wb.workbench.record.gpu import NoGpuError
from ikp_wb.workbench.support.text import printable

_NAMES_SHOWN = 5


@dataclass(frozen=True, slots=True)
class TryRequest:
    """With no build, cap or other shape, the remedies that need no source are tried."""

    builds: Sequence[str | os.PathLike[str]] = ()
    max_registers: Sequence[int] = ()
    approximate_math: bool = False
    reshape: Reshape = field(default_factory=Reshape)  # For the builds; with none, for the baseline's own code.
    tolerance: Tolerance | None = None
    cache: Cache = "cold"
    compiler_flags: Sequence[str] = ()
    fixes: str | None = None  # The id of the finding that the named variants are meant to mend.

    def __post_init__(self) -> None:
        if self.fixes is None:
            return
        rule, _, place = self.fixes.partition("@")
        if rule not in SUMMARIES or not place:
            raise UsageError(
                f"{self.fixes!r} is no finding's id", "`analyze` prints each, as in bank-conflict@lu.cu:12"
            )
        if self.is_automatic and not self.approximate_math:
            raise UsageError(f"no variant is named as the fix of {self.fixes}", "Give one with --with")

    @property
    def is_automatic(self) -> bool:
        return not (self.builds or self.max_registers or self.reshape)


class Experiment:
    """One kernel of a capture, or of any other target. Use it in a `with` block; later trials are quicker."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        pattern: str | None = None,
        options: Options | None = None,
        *,
        seconds: float | None = None,
    ) -> None:
        """`seconds` is how long one launch may take."""
        self._pattern = pattern
        self._capture = read_capture(Path(path)) if is_capture(Path(path)) else None
        self._session: Session | None = None
        self._warnings: list[str] = []
        self._threads = ThreadPoolExecutor(len(os.sched_getaffinity(0)) + 1)
        self._ready: Future[Reproduction] | None = None
        try:
            if self._capture:
                self._start(seconds)
            program = open_program(path, replace(options or Options(), jobs=1, wanted=pattern))
            self._warnings += program.warnings
            self._baseline = program.analyze(self._only_kernel(program))
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    def close(self) -> None:
        if self._session:
            self._session.close()
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _start(self, seconds: float | None) -> None:
        """Have the GPU made ready while the code is read and the variants are compiled."""
        assert self._capture
        try:
            self._session = Session(self._capture, seconds=seconds)
        except MissingExtraError as error:
            self._warnings.append(f"nothing is run or checked: {error}. {error.hint}")
        else:
            self._ready = self._threads.submit(self._session.prepare)

    def _only_kernel(self, program: Program) -> Entry:
        if self._capture:
            return next(entry for entry in program.entries if entry.name == self._capture.manifest.kernel)
        kernels = [entry for entry in program.select(self._pattern) if entry.info.kind == "kernel"]
        if len(kernels) == 1:
            return kernels[0]
        names = ", ".join(f"{entry.display_name} ({entry.arch})" for entry in kernels[:_NAMES_SHOWN])
        names += ", ..." if len(kernels) > _NAMES_SHOWN else ""
        problem = f"`try` takes one kernel, and {program.path} gives {len(kernels):,}"
        raise UsageError(f"{problem}: {names}" if kernels else problem, "Choose one with -k and --arch")

    def run(self, request: TryRequest) -> Trial:
        warnings = list(self._warnings)
        if request.fixes and (doubt := doubt_about(request.fixes, self._baseline)):
            warnings.append(doubt)
        plans = list(self._plans(request, warnings))
        making = [(plan, self._threads.submit(plan.make)) for plan in plans]
        session, reproduction = self._on_gpu(request, warnings)
        if session and request.is_automatic:
            making += ((plan, self._threads.submit(plan.make)) for plan in other_launches(self._as_timed(session)))
        variants: list[Variant] = []
        baseline_ns: list[float] = []
        seen = {_identity(self._baseline)}
        for plan, future in making:
            try:
                builds = future.result()
            except USER_ERRORS as error:
                detail = f"{str(error).rstrip('.')}. {error.hint}" if error.hint else str(error)
                variants.append(Variant(plan.name, plan.given, verdict=Verdict.FAILED, detail=detail))
                continue
            for build in builds:
                as_original = plan.name == UNCHANGED and self._is_original(build)
                if plan.named or not (as_original or _identity(build.analysis) in seen):
                    variants.append(self._try(build, plan, request, session, baseline_ns))
                seen.add(_identity(build.analysis))
        if any(variant.name == UNCHANGED for variant in variants):
            warnings.append(
                "the unchanged rebuild is not the original's code, as when another ptxas built that; "
                f"what '{UNCHANGED}' gains or loses is in each rebuilt variant too"
            )
        if session and not baseline_ns:
            baseline_ns += session.time_original(request.cache)
        entry = self._baseline.entry
        baseline = replace(_described("baseline", self._baseline), time_ns=median(baseline_ns) if baseline_ns else None)
        if session and baseline.time_ns:
            self._keep(variants, session.gpu.name, baseline.time_ns, request.cache, warnings)
        gpu, cache = (session.gpu.name, request.cache) if session else (None, None)
        return Trial(
            entry.name, entry.display_name, baseline, tuple(variants), gpu, cache, reproduction, tuple(warnings)
        )

    def _keep(self, variants: Sequence[Variant], gpu: str, time_ns: float, cache: Cache, warnings: list[str]) -> None:
        """Leave the tested savings where later reports on this kernel find them."""
        shape = self._baseline.measured.shapes[0].key
        tests = [
            TestedRemedy(printable(finding.id), printable(variant.name), finding.saving, gpu, shape, time_ns, cache)
            for variant in variants
            for finding in variant.findings
        ]
        incorrect = {printable(variant.name) for variant in variants if variant.verdict is Verdict.INCORRECT}
        try:
            keep_tested(self._baseline.entry, tests, incorrect)
        except OSError as error:
            warnings.append(f"reports will not show these savings: the cache cannot be written ({error.strerror})")

    def _plans(self, request: TryRequest, warnings: list[str]) -> Iterator[Plan]:
        baseline, reshape = self._baseline, request.reshape
        if reshape and not self._capture:
            raise UsageError("another grid or block needs a capture to run on", "Make one with `ikp-wb capture`")
        # In a binary, -k has chosen the baseline. In a capture it is free to choose the build's kernel.
        pattern = self._pattern if self._capture else None
        for path in request.builds:
            yield given_plan(path, baseline.entry, reshape, request.compiler_flags, pattern)
        if reshape and not request.builds:
            yield reshaped(baseline, reshape, given=True)
        if not (request.is_automatic or request.max_registers or request.approximate_math):
            return
        remedies = Remedies(baseline, Rebuilder(baseline, self._capture.ptx if self._capture else None))
        yield remedies.unchanged()
        yield from map(remedies.cap, dict.fromkeys(request.max_registers))
        yield from remedies.automatic() if request.is_automatic else ()
        if request.approximate_math:
            if plan := remedies.approximate_math():
                yield plan
            else:
                warnings.append("it has no exact division, square root or reciprocal of floats to approximate")

    def _on_gpu(self, request: TryRequest, warnings: list[str]) -> tuple[Session | None, Reproduction | None]:
        if not (self._capture and self._session and self._ready):
            return None, None
        try:
            reproduction = self._ready.result()
        except NoGpuError as error:
            warnings.append(f"nothing is run or checked, since {error}")
            return None, None
        if reproduction.fidelity is Fidelity.DIFFERS:
            warnings.append(
                f"the replay does not give the captured output ({reproduction.notes[0]}), so variants are checked "
                f"against the replay's, and times may not be the program's: {likely_cause(self._capture)}"
            )
        if request.builds or request.reshape:
            self._session.expose_outputs()
            if not self._session.has_output:
                warnings.append("the launch writes no memory, so any variant that also writes none passes as correct")
        return self._session, reproduction

    def _try(
        self, build: Build, plan: Plan, request: TryRequest, session: Session | None, baseline_ns: list[float]
    ) -> Variant:
        """Return how a build does, and add the times of the baseline's turns to `baseline_ns`."""
        comparison = self._comparison(build)
        new = comparison.new
        variant = replace(_described(build.name, new), given=plan.given, keep=build.keep)
        is_same_code = _identity(new) == _identity(self._baseline)
        variant = replace(variant, changes=comparison.summary.changes, same_code=is_same_code)
        if not (session and self._capture):
            return variant
        code = Code(bytes(new.code.cubin.data), new.entry.name, build.reshape.applied_to(self._capture.manifest.launch))
        session.prepare()
        if plan.given or build.reshape:
            session.expose_outputs()
        try:
            measured = session.measure(code, request.tolerance or build.tolerance, request.cache)
        except DriverError as error:
            return replace(variant, verdict=Verdict.FAILED, detail=str(error))
        if not measured.check.correct:
            return replace(variant, verdict=Verdict.INCORRECT, detail=measured.check.detail)
        baseline_ns += measured.baseline_ns
        low, high = speedup = speedup_interval(measured.baseline_ns, measured.variant_ns)
        time_ns, old_ns = median(measured.variant_ns), median(measured.baseline_ns)
        saving = Saving(1 - 1 / min(max(old_ns / time_ns, low), high), 1 - 1 / low, 1 - 1 / high, "tested")
        is_users = plan.given or (plan.named and not build.reshape)
        mended = (request.fixes,) if request.fixes and is_users else ()
        return replace(
            variant,
            time_ns=time_ns,
            speedup=speedup,
            verdict=verdict_of(speedup, old_ns),
            detail=measured.check.detail,
            findings=tuple(TestedFinding(finding, saving) for finding in dict.fromkeys((*build.findings, *mended))),
        )

    def _as_timed(self, session: Session) -> FunctionAnalysis:
        """Return the baseline with its time and its GPU, which the findings about a launch's shape need."""
        baseline = self._baseline
        measured = replace(baseline.measured, gpu=session.gpu, durations_ns=(int(session.original_ns),))
        return FunctionAnalysis(baseline.entry, baseline.code, measured, baseline.sources.finder)

    def _is_original(self, build: Build) -> bool:
        """Its bytes may differ even so: assembled alone, a kernel finds its variables' addresses at other offsets."""
        old, new = ([each.control for each in side.code.instructions] for side in (self._baseline, build.analysis))
        return old == new and self._comparison(build).summary.status is Status.SAME

    def _comparison(self, build: Build) -> Comparison:
        return Comparison(
            self._as_launched(self._baseline, Reshape()), self._as_launched(build.analysis, build.reshape)
        )

    def _as_launched(self, analysis: FunctionAnalysis, reshape: Reshape) -> FunctionAnalysis:
        """Return the code with the baseline's launch shape and no other measurement, so that the two sides compare."""
        shapes = [
            LaunchShape(
                reshape.grid or shape.grid,
                reshape.block or shape.block,
                shape.dynamic_shared_bytes if reshape.shared_bytes is None else reshape.shared_bytes,
                shape.launches,
            )
            for shape in self._baseline.measured.shapes[:1]
        ]
        measured = Measurements(shapes=tuple(shapes))
        if measured == analysis.measured:
            return analysis
        return FunctionAnalysis(analysis.entry, analysis.code, measured, analysis.sources.finder)


def _identity(analysis: FunctionAnalysis) -> object:
    """Two caps can give the same code."""
    return fingerprint(analysis.code.cubin, analysis.entry.name), analysis.code.info.registers


def _described(name: str, analysis: FunctionAnalysis) -> Variant:
    spills = analysis.spills
    return Variant(
        name,
        registers=analysis.code.info.registers,
        spill_bytes=spills.store_bytes + spills.callee_saved_store_bytes,
        occupancy=analysis.occupancy.share if analysis.occupancy else None,
    )
