"""`replay --trace-memory` on kernels with known patterns. It reads counters, so nothing else may use the GPU."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import ikp_wb
from ikp_wb.workbench.analysis.measured.memory_wording import describe_pattern
from ikp_wb.workbench.captures.archive import write_capture
from ikp_wb.workbench.experiments.grafting import alone, replayed_function
from ikp_wb.workbench.experiments.replaying import replay_all
from ikp_wb.workbench.experiments.tracing import TraceRequest, with_trace
from ikp_wb.workbench.record.gpu import find_driver
from ikp_wb.workbench.record.tracing import tracer_variables
from ikp_wb.workbench.recording.archive import write_archive
from tests import traced_patterns
from tests.gpu.replaying import built, capture_every_kernel, command, processes
from tests.gpu.support import PROGRAMS
from tests.support import ROOT

PATTERNS = ROOT / "samples/memory/patterns.cu"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """It holds NAME.ikp and NAME.ikpc for each kernel. They are measured in turn, and then traced side by side."""
    folder = tmp_path_factory.mktemp("traces")
    sources = (PATTERNS,), (PROGRAMS / "access_kinds.cu",), (PROGRAMS / "callee.cu", "-rdc=true")
    with processes(len(traced_patterns.IMPLIED) + 2) as pool, ThreadPoolExecutor() as threads:
        tracer = threads.submit(tracer_variables, print)
        captured = [pool.submit(_subjects, tmp_path_factory.mktemp("run"), *each) for each in sources]
        subjects = [subject for each in captured for subject in each.result()]
        replays = replay_all(subjects, find_driver(), tmp_path_factory.mktemp("spools"), "cold", print)
        tracing = []
        for each in replays.examined:
            assert (each.failure, each.no_counters) == (None, None)
            recording = alone(replayed_function(each, replays.recording, "cold"), replays.recording)
            scratch = tmp_path_factory.mktemp("trace")
            tracing.append(pool.submit(_trace, recording, each.subject, tracer.result(), scratch, folder))
        for each in tracing:
            each.result()
    return folder


def _subjects(folder, source, *flags):
    subjects, refused = capture_every_kernel([built(source, folder, *flags)], folder)
    assert not refused
    return subjects


def _trace(recording, subject, tracer, scratch, folder):
    traced = with_trace(recording, subject, TraceRequest(), tracer, scratch)
    write_archive(traced, folder / f"{subject.kernel}.ikp", overwrite=False)
    write_capture(subject.capture, folder / f"{subject.kernel}.ikpc", overwrite=False)


def _analysis(folder, kernel):
    return ikp_wb.open(folder / f"{kernel}.ikp")[kernel].analysis


@pytest.mark.parametrize("kernel", traced_patterns.IMPLIED)
def test_a_trace_agrees_with_the_source_and_with_the_hardware(folder, kernel):
    analysis = _analysis(folder, kernel)
    print(kernel, analysis.memory.locality.caches, analysis.measured.counters.l2_hit_rate)
    traced_patterns.check_against_source(analysis)
    traced_patterns.check_against_counts(analysis.memory, analysis.measured)
    traced_patterns.check_l2_hit_rate(analysis)


def test_the_rarer_kinds_of_access_agree_with_the_counts(folder):
    analysis = _analysis(folder, "kinds")
    traced_patterns.check_against_counts(analysis.memory, analysis.measured)


def test_a_separately_compiled_callee_is_traced(folder):
    streams = _analysis(folder, "caller").memory.locality.streams
    (load,) = (each for each in streams if each.offset is None and each.memory == "global")
    assert (describe_pattern(load), load.lanes, load.transfers) == ("lanes are 128 B apart", 4096, 4096)


def test_the_first_blocks_of_an_edited_kernel_are_traced(folder, tmp_path):
    options = "--trace-blocks", "10", "-o", tmp_path / "transpose.ikp", "--with", PATTERNS, "--", "-DPAD=1"
    command("replay", folder / "transpose.ikpc", *options)
    before, after = (_analysis(each, "transpose").memory.locality for each in (folder, tmp_path))
    assert (after.blocks, after.caveat) == (10, "only the first 10 of 4,096 blocks were traced")
    assert sum(each.lanes for each in after.streams) == 10 * 4 * 32 * 32
    worst = [max(each.transfers / each.ideal_transfers for each in side.streams) for side in (before, after)]
    assert worst == [32, 1]
