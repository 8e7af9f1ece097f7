"""Measuring captured launches in depth: their counters in one process, then their counts and samples in another.

Two are needed because CUPTI's range profiler does not start once a context has been sampled.
"""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from ikp_wb.native.toolkit import find_cupti
from ikp_wb.workbench.captures.model import Capture, CaptureError
from ikp_wb.workbench.experiments.checks import Cache, Check, Fidelity, Reproduction, Tolerance
from ikp_wb.workbench.experiments.layout import Layout
from ikp_wb.workbench.experiments.obstacles import likely_cause
from ikp_wb.workbench.experiments.session import layout_of, load_and_run, reproduction_of
from ikp_wb.workbench.experiments.worker.client import Worker
from ikp_wb.workbench.experiments.worker.protocol import Code, CountersError, DriverError
from ikp_wb.workbench.record.gpu import Driver
from ikp_wb.workbench.record.injection import injection
from ikp_wb.workbench.record.request import Request
from ikp_wb.workbench.recording.gather import gather_folder
from ikp_wb.workbench.recording.model import Recording

_SAMPLED_NS = 40e6  # Of kernel time.
_FEWEST_LAUNCHES, _MOST_LAUNCHES = 4, 1000
_DENIED = "this user may not read them, nor counts and samples; `ikp-wb doctor` says how to allow it"


@dataclass(frozen=True, slots=True)
class Subject:
    capture: Capture
    code: Code | None = None  # Another build, to measure in place of the captured one.
    tolerance: Tolerance | None = None

    @property
    def number(self) -> int:
        """Of its build on the bench."""
        return 1 if self.code else 0

    @property
    def kernel(self) -> str:
        return self.code.kernel if self.code else self.capture.manifest.kernel

    @property
    def cubin(self) -> bytes:
        return self.code.cubin if self.code else self.capture.cubin


@dataclass(frozen=True, slots=True)
class Examined:
    """What the first process found. With a `failure`, there is nothing else."""

    subject: Subject
    failure: CaptureError | None = None
    reproduction: Reproduction | None = None
    check: Check | None = None  # Of another build.
    time_ns: float = 0
    counters: Mapping[str, float] = field(default_factory=dict)
    no_counters: str | None = None  # Why.

    @property
    def caveats(self) -> Iterator[str]:
        if self.reproduction and self.reproduction.fidelity is Fidelity.DIFFERS:
            difference, cause = self.reproduction.notes[0], likely_cause(self.subject.capture)
            yield f"the replay does not give the captured output ({difference}), so it may do other work: {cause}"
        if self.check and not self.check.correct:
            yield f"this build's output is incorrect: {self.check.detail}"


@dataclass(frozen=True, slots=True)
class Replays:
    examined: Sequence[Examined]  # One for each subject.
    recording: Recording  # Of the second process. Its kernels are those of the subjects that were sampled.
    request: Request  # What that process was to measure.


def replay_all(
    subjects: Sequence[Subject],
    driver: Driver,
    folder: Path,
    cache: Cache,
    say: Callable[[str], None],
    *,
    device: int = 0,
    only_faithful: bool = False,
) -> Replays:
    """Measure each subject. `folder` is an empty one for the collector."""
    kernels = "|".join(f"^{re.escape(subject.kernel)}$" for subject in subjects)
    request = Request((), kernel=kernels, whole_run=True)
    library = str(find_cupti(driver.cuda // 1000).library)

    def under_collector(request: Request) -> Worker:
        return Worker({**injection(request, driver, folder, say), "IKP_WB_SPOOL": os.fspath(folder), **_only(device)})

    with ExitStack() as workers:
        # The second starts now too, and does its imports while the first works.
        first, second = workers.enter_context(Worker(_only(device))), workers.enter_context(under_collector(request))
        layouts = [layout_of(subject.capture) for subject in subjects]
        examined = examine_all(first, subjects, layouts, cache, library)
        if any(each.no_counters == _DENIED for each in examined):  # Then so are counts and samples, but not times.
            request = replace(request, counts="none", samples=False)
            second = workers.enter_context(under_collector(request))
        wanted = [not each.failure and not (only_faithful and any(each.caveats)) for each in examined]
        spans = [span for layout in layouts for span in layout.spans]
        if any(wanted):
            second.call("start", spans)
        for index, each in enumerate(examined):
            if wanted[index]:
                try:
                    if not second.is_alive:
                        second = workers.enter_context(under_collector(request))
                        second.call("start", spans)
                    _sample(second, each, layouts[index], cache)
                except DriverError as error:
                    examined[index] = Examined(each.subject, DriverError(f"under the collector, {error}"))
        second.finish()
    return Replays(examined, gather_folder(folder), request)


def _only(device: int) -> dict[str, str]:
    """Return the environment in which that visible GPU is the first."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    return {"CUDA_VISIBLE_DEVICES": "".join(visible[device : device + 1]) or str(device)} if device else {}


def examine_all(
    worker: Worker, subjects: Sequence[Subject], layouts: Sequence[Layout], cache: Cache, library: str | None
) -> list[Examined]:
    """Check each subject and, given CUPTI's library, read its counters. The worker is ended."""
    spans = [span for layout in layouts for span in layout.spans]
    worker.call("start", spans)
    examined: list[Examined] = []
    try:
        for subject, layout in zip(subjects, layouts, strict=True):
            found = _examined(worker, subject, layout, cache, library) if worker.is_alive else None
            # A process that crashes may have been left so by an earlier subject, so this one gets a new process.
            if found is None or (examined and worker.has_crashed):
                worker = worker.successor()
                worker.call("start", spans)
                found = _examined(worker, subject, layout, cache, library)
            examined.append(found)
    finally:
        worker.kill()
    return examined


def _examined(worker: Worker, subject: Subject, layout: Layout, cache: Cache, library: str | None) -> Examined:
    try:
        checked = _checked(worker, subject, layout)
        return _with_counters(worker, checked, cache, library) if library else checked
    except CaptureError as error:
        return Examined(subject, error)


def _checked(worker: Worker, subject: Subject, layout: Layout) -> Examined:
    time_ns = load_and_run(worker, subject.capture, layout)
    examined = Examined(subject, reproduction=reproduction_of(worker, subject.capture), time_ns=time_ns)
    if subject.code is None:
        return examined
    try:
        worker.call("add", subject.number, subject.code)
        time_ns = min(worker.call("run", subject.number, seconds=10 + 100 * time_ns / 1e9) for _ in range(2))
    except DriverError as error:
        raise DriverError(f"the build that --with names failed: {error}") from error
    return replace(examined, time_ns=time_ns, check=worker.call("check", subject.tolerance))


def _with_counters(worker: Worker, examined: Examined, cache: Cache, library: str) -> Examined:
    try:
        return replace(examined, counters=worker.call("counters", examined.subject.number, cache, library))
    except (CountersError, DriverError) as error:
        return replace(examined, no_counters=_DENIED if "INSUFFICIENT_PRIVILEGES" in str(error) else str(error))


def _sample(worker: Worker, examined: Examined, layout: Layout, cache: Cache) -> None:
    subject = examined.subject
    worker.call("load", subject.capture, layout)
    if subject.code:
        worker.call("add", subject.number, subject.code)
    launches = int(min(max(_SAMPLED_NS / max(examined.time_ns, 1), _FEWEST_LAUNCHES), _MOST_LAUNCHES))
    worker.call("repeat", subject.number, launches, cache)
