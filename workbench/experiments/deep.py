"""`ikp-wb record --deep`: capture the kernels with most time during the run, and replay them after it."""

import signal
import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from ikp_wb.disasm.names.display import short_names
from ikp_wb.workbench.errors import USER_ERRORS, MissingExtraError, UsageError
from ikp_wb.workbench.experiments.grafting import callees, grafted, replayed_function
from ikp_wb.workbench.experiments.replaying import Subject, replay_all
from ikp_wb.workbench.experiments.snapshots import (
    Candidate,
    candidates,
    capture_of,
    capture_settings,
    without_snapshots,
)
from ikp_wb.workbench.record.child import signals_handled
from ikp_wb.workbench.record.gpu import find_driver
from ikp_wb.workbench.record.request import Request
from ikp_wb.workbench.recording.losses import losses
from ikp_wb.workbench.recording.model import Recording
from ikp_wb.workbench.support.figures import plural

# A framework starts with dozens of kernels that take no time, and each guess pauses the program.
_GUESSING_SECONDS = 0.5


def with_replays(request: Request, kernels: int, max_bytes: int, say: Callable[[str], None]) -> Request:
    """Return the request with captures switched on, and their replays as its last step."""
    if request.counts == "nvbit":
        raise UsageError("--deep needs CUPTI, which does not run beside NVBit", "Leave out --counts nvbit")
    if not (find_spec("cuda") and find_spec("cuda.bindings")):
        raise MissingExtraError("--deep", "gpu")
    settings = {**request.settings, **capture_settings(kernels, max_bytes, _GUESSING_SECONDS)}
    return replace(request, settings=settings, finish=partial(_finish, kernels, say))


def _finish(
    kernels: int, say: Callable[[str], None], recording: Recording, folder: Path
) -> tuple[Recording, list[str]]:
    """Whatever goes wrong here, the run's own recording is written, and no snapshot stays."""
    try:
        with signals_handled(signal.default_int_handler):
            recording, warnings = _deepened(recording, folder, kernels, say)
    except KeyboardInterrupt:
        warnings = ["the replays were interrupted, and are left out"]
    except (*USER_ERRORS, OSError) as error:
        warnings = [f"nothing was replayed: {error}"]
    finally:
        for snapshot in folder.glob("snapshot-*"):
            snapshot.unlink()
    return without_snapshots(recording), warnings


def leaders(found: Sequence[Candidate], kernels: int) -> list[Candidate]:
    """Return the best launch group of each of the kernels with most time: the captured one with most, if any is."""
    by_kernel: defaultdict[tuple[str, str | None], list[Candidate]] = defaultdict(list)
    for each in found:
        by_kernel[each.kernel].append(each)
    # A launch that holds a sliver of the kernel's time would explain the wrong thing.
    return [
        next((each for each in groups if each.taken and each.time_ns >= groups[0].time_ns / 4), groups[0])
        for groups in list(by_kernel.values())[:kernels]
    ]


def _deepened(
    recording: Recording, folder: Path, kernels: int, say: Callable[[str], None]
) -> tuple[Recording, list[str]]:
    chosen = leaders(candidates(recording, folder), kernels)
    names = short_names(each.function.name for each in chosen)
    warnings = [f"{names[c.function.name]} was not replayed: {c.why_not_taken}" for c in chosen if not c.taken]
    taken = [each for each in chosen if each.taken]
    if not taken:
        return recording, warnings
    say(f"replaying {plural(len(taken), 'kernel')}")
    subjects = [Subject(capture_of(each, recording, folder)) for each in taken]
    # Each rank of a job replays on its own GPU.
    device = next((each.record.device.index for each in taken if each.record and each.record.device), 0)
    with tempfile.TemporaryDirectory(dir=folder) as spools:
        replays = replay_all(subjects, find_driver(), Path(spools), "cold", say, device=device, only_faithful=True)
    processes = {id(process): process for process in recording.processes}
    for candidate, examined in zip(taken, replays.examined, strict=True):
        if function := replayed_function(examined, replays.recording, "cold"):
            process = processes[id(candidate.process)]
            called = callees(function, replays.recording)
            processes[id(candidate.process)] = grafted(process, candidate.group, function, called)
            warnings += [f"no hardware counters: {examined.no_counters}"] if examined.no_counters else []
        else:
            reason = examined.failure or next(examined.caveats, "the collector did not see it")
            warnings.append(f"{names[candidate.function.name]} was not replayed: {reason}")
    warnings += (f"in the replays, {loss}" for loss in losses(replays.recording, []))
    return replace(recording, processes=tuple(processes.values())), list(dict.fromkeys(warnings))
