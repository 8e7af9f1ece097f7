"""Capturing many kernels in one run, and checking each one's replay."""

from ikp_wb.native.toolkit import find_cupti
from ikp_wb.workbench.experiments.capturing import CaptureRequest, run_capturing
from ikp_wb.workbench.experiments.replaying import Subject, examine_all
from ikp_wb.workbench.experiments.session import layout_of
from ikp_wb.workbench.experiments.snapshots import candidates, capture_of
from ikp_wb.workbench.experiments.worker.client import Worker
from tests.gpu.support import SECONDS
from tests.support import ikp_wb


def examine_every_kernel(command, folder, kernel=None, *, counters=False, nvtx_range=None):
    """Capture each kernel's first launch. Return (name, what its replay found, or why it was refused) for each."""
    request = CaptureRequest(tuple(map(str, command)), kernel, launch=1, range=nvtx_range)
    recording, status = run_capturing(request, folder, print)
    assert status == 0
    found = candidates(recording, folder)
    taken = {each.kernel: each for each in found if each.taken}
    refused = {each.kernel: each.why_not_taken for each in found if each.kernel not in taken}
    subjects = [Subject(capture_of(each, recording, folder)) for each in taken.values()]
    library = str(find_cupti().library) if counters else None
    examined = examine_all(Worker(), subjects, [layout_of(each.capture) for each in subjects], "cold", library)
    return [(each.subject.kernel, each) for each in examined] + [(name, why) for (name, _), why in refused.items()]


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
