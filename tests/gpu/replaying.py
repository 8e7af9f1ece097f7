"""Capturing many kernels in one run, and checking each one's replay."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

from ikp_wb.native.toolkit import find_cupti
from ikp_wb.workbench.experiments.capturing import CaptureRequest, run_capturing
from ikp_wb.workbench.experiments.replaying import Subject, examine_all
from ikp_wb.workbench.experiments.session import layout_of
from ikp_wb.workbench.experiments.snapshots import candidates, capture_of
from ikp_wb.workbench.experiments.worker.client import Worker
from tests.gpu.support import SECONDS
from tests.support import ikp_wb, nvcc


def processes(count):
    return ProcessPoolExecutor(count, multiprocessing.get_context("spawn"))


def built(source, folder, *flags):
    nvcc("-O3", "-arch=native", "-lineinfo", *flags, source, "-o", folder / source.stem)
    return folder / source.stem


def capture_every_kernel(command, folder, kernel=None, nvtx_range=None):
    """Return a subject for each kernel's first launch, and (name, why) for each kernel that was refused."""
    request = CaptureRequest(tuple(map(str, command)), kernel, launch=1, range=nvtx_range)
    recording, status = run_capturing(request, folder, print)
    assert status == 0
    found = candidates(recording, folder)
    taken = {each.kernel: each for each in found if each.taken}
    refused = {each.kernel: each.why_not_taken for each in found if each.kernel not in taken}
    subjects = [Subject(capture_of(each, recording, folder)) for each in taken.values()]
    return subjects, [(name, why) for (name, _), why in refused.items()]


def examine_every_kernel(command, folder, kernel=None, *, counters=False, nvtx_range=None):
    """Return (name, what its replay found, or why it was refused) for each kernel's first launch."""
    with Worker() as worker:
        subjects, refused = capture_every_kernel(command, folder, kernel, nvtx_range)
        library = str(find_cupti().library) if counters else None
        examined = examine_all(worker, subjects, [layout_of(each.capture) for each in subjects], "cold", library)
    return [(each.subject.kernel, each) for each in examined] + refused


def outcome(examined):
    """Return a fidelity, "failed" or "refused", and then the cause."""
    if isinstance(examined, str):
        return "refused", examined
    if examined.failure:
        return "failed", str(examined.failure)
    return str(examined.reproduction.fidelity), "; ".join([*examined.caveats, *examined.reproduction.notes])


def command(*arguments, status=0, **options):
    done = ikp_wb(*arguments, timeout=SECONDS, **options)
    print(done.stdout, done.stderr)
    assert done.returncode == status
    return done
