"""`ikp-wb replay`: check a captured launch, measure it in depth, and write a recording."""

import os
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ikp_wb.disasm.names.display import short_names
from ikp_wb.workbench.captures.archive import read_capture
from ikp_wb.workbench.captures.files import is_capture
from ikp_wb.workbench.captures.model import Capture, CaptureError
from ikp_wb.workbench.errors import UsageError
from ikp_wb.workbench.experiments.builds import Reshape, given_plan
from ikp_wb.workbench.experiments.checks import Cache, Check, Fidelity, Reproduction, Tolerance
from ikp_wb.workbench.experiments.grafting import alone, replayed_function
from ikp_wb.workbench.experiments.replaying import Subject, replay_all
from ikp_wb.workbench.experiments.tracing import TraceRequest, with_trace
from ikp_wb.workbench.experiments.worker.protocol import Code
from ikp_wb.workbench.model.counters import Counters, counters_from
from ikp_wb.workbench.model.durations import Durations
from ikp_wb.workbench.program import open_program
from ikp_wb.workbench.record.gpu import driver_release, find_driver
from ikp_wb.workbench.record.ranks import output_for, written_meanwhile
from ikp_wb.workbench.record.tracing import tracer_variables
from ikp_wb.workbench.recording.archive import write_archive
from ikp_wb.workbench.recording.losses import losses
from ikp_wb.workbench.recording.model import Run
from ikp_wb.workbench.version import __version__


@dataclass(frozen=True, slots=True)
class ReplayRequest:
    capture: Path
    output: Path = Path("deep.ikp")
    force: bool = False
    cache: Cache = "cold"
    embed_source: bool = False
    # Another build to measure in place of the captured one. The rest are about it, as in a trial.
    build: str | os.PathLike[str] | None = None
    pattern: str | None = None
    reshape: Reshape = field(default_factory=Reshape)
    tolerance: Tolerance | None = None
    compiler_flags: Sequence[str] = ()
    trace: TraceRequest | None = None


@dataclass(frozen=True, slots=True)
class Replayed:
    path: Path
    display_name: str
    cache: Cache
    reproduction: Reproduction
    check: Check | None  # Of another build.
    durations: Durations
    samples: int | None
    counted: bool
    counters: Counters | None
    warnings: tuple[str, ...]

    @property
    def is_faithful(self) -> bool:
        return self.reproduction.fidelity is not Fidelity.DIFFERS and (self.check is None or self.check.correct)


def open_capture(path: Path) -> Capture:
    if not path.exists():
        raise UsageError(f"{path} does not exist")
    if not is_capture(path):
        raise UsageError(f"{path} is not a capture", "Make one with: ikp-wb capture -k KERNEL -- COMMAND")
    return read_capture(path)


def replay(request: ReplayRequest, say: Callable[[str], None]) -> Replayed:
    capture = open_capture(request.capture)
    if request.output.exists() and request.output.samefile(request.capture):
        raise UsageError(f"-o {request.output} would overwrite the capture")
    path = output_for(request.output, force=request.force).path
    subject = Subject(capture, _other_code(capture, request), request.tolerance)
    tracer = tracer_variables(say) if request.trace else {}  # A missing NVBit is better heard of before the work.
    driver = find_driver()
    with tempfile.TemporaryDirectory(prefix="ikp-wb-") as folder:
        replays = replay_all([subject], driver, Path(folder), request.cache, say)
        (examined,) = replays.examined
        if examined.failure:
            raise examined.failure
        function = replayed_function(examined, replays.recording, request.cache)
        if function is None:
            raise CaptureError("; ".join(["the collector saw no replay", *losses(replays.recording, [])]))
        command, counts = capture.manifest.origin.command, replays.request.counts
        run = Run(__version__, command, counts, 1, None, driver_release(), exit_status=0)
        recording = replace(alone(function, replays.recording), run=run)
        warnings = list(losses(recording, [function]))
        if request.trace:
            say("tracing its addresses")
            recording = with_trace(recording, subject, request.trace, tracer, Path(folder))
        if request.embed_source:
            from ikp_wb.workbench.record.embed import read_sources

            sources, unread = read_sources(recording)
            recording = replace(recording, sources=sources)
            warnings += unread
        try:
            write_archive(recording, path, overwrite=request.force)
        except FileExistsError as error:
            raise written_meanwhile(path) from error
    if examined.no_counters:
        warnings.append(f"no hardware counters: {examined.no_counters}")
    assert examined.reproduction
    return Replayed(
        path=path,
        display_name=short_names([function.name])[function.name],
        cache=request.cache,
        reproduction=examined.reproduction,
        check=examined.check,
        durations=function.groups[0].durations,
        samples=None if function.stalls is None else sum(sum(each.values()) for each in function.stalls.values()),
        counted=bool(function.counts),
        counters=counters_from(examined.counters, "CUPTI"),
        warnings=tuple(warnings),
    )


def _other_code(capture: Capture, request: ReplayRequest) -> Code | None:
    manifest = capture.manifest
    if request.build is None:
        reshaped = request.reshape.applied_to(manifest.launch)
        return Code(capture.cubin, manifest.kernel, reshaped) if request.reshape else None
    baseline = next(entry for entry in open_program(request.capture).entries if entry.name == manifest.kernel)
    first, *others = given_plan(
        request.build, baseline, request.reshape, request.compiler_flags, request.pattern
    ).make()
    if others:
        raise UsageError(f"{request.build} holds {len(others) + 1} builds of the kernel", "Name one's file or folder")
    entry = first.analysis.entry
    return Code(bytes(entry.cubin().data), entry.name, first.reshape.applied_to(manifest.launch))
