"""A recording as a Profile: its processes summed, or one rank's alone."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ikp_wb.workbench.errors import ProfileError, UsageError
from ikp_wb.workbench.model.profile import Profile, ProfiledFunction
from ikp_wb.workbench.recording.files import open_recording
from ikp_wb.workbench.recording.locality import localities_from
from ikp_wb.workbench.recording.losses import losses
from ikp_wb.workbench.recording.measured import MeasurementsOf
from ikp_wb.workbench.recording.model import Process
from ikp_wb.workbench.recording.run import numbered, run_of
from ikp_wb.workbench.recording.sums import add_functions
from ikp_wb.workbench.recording.timelines import timelines_from
from ikp_wb.workbench.support.parallel import map_in_threads

_FEW_CUBINS = 4
_PAYLOADS_READ = frozenset({"timing", "pm", "locality"})  # The bytes of any other kind of attachment stay in the file.


def read_recording(path: Path, rank: int | None = None) -> Profile:
    """Return what was measured, summed over all processes or over those of one rank."""
    recording = open_recording(path, _PAYLOADS_READ)
    if rank is not None:
        recording = replace(recording, processes=_of_rank(recording.processes, rank, path))
    functions = add_functions(function for process in recording.processes for function in process.functions)
    warnings = list(losses(recording, functions))
    known = [function for function in functions if function.cubin]
    if not known:
        raise ProfileError("; ".join([f"{path} holds no kernel that ran", *warnings]))
    if (count := sum(bool(process.functions) for process in recording.processes)) > 1:
        warnings.append(f"the figures are sums over {count} processes" + "; --rank shows one" * (rank is None))
    timelines = timelines_from([each for p in recording.processes for each in p.attachments], recording.cubins)
    traced = localities_from(each for process in recording.processes for each in process.attachments)
    measured = MeasurementsOf(recording)
    profiled = tuple(
        ProfiledFunction(
            f.name,
            replace(measured(f), timelines=timelines.get((f.cubin, f.name), ()), traced=traced.get((f.cubin, f.name))),
            f.cubin,
        )
        for f in known
    )
    used = {function.cubin for function in known}
    cubins = _unpacked(recording.cubins, [digest for digest in recording.cubins if digest in used])
    return Profile(str(path), profiled, cubins, tuple(warnings), recording.sources or None, run_of(recording))


def _unpacked(cubins: Mapping[str, bytes], digests: Sequence[str]) -> dict[str, bytes]:
    """A framework's run has dozens, which take half a second on one core."""
    if len(digests) <= _FEW_CUBINS:
        return {digest: cubins[digest] for digest in digests}
    return dict(zip(digests, map_in_threads(cubins.__getitem__, digests), strict=True))


def _of_rank(processes: Sequence[Process], rank: int, path: Path) -> tuple[Process, ...]:
    working = numbered([process for process in processes if process.functions])
    if chosen := tuple(process for process in working if process.rank == rank):
        # What was measured from outside the program belongs to every rank.
        return chosen + tuple(process for process in processes if process.pid is None)
    held = sorted({process.rank for process in working if process.rank is not None})
    raise UsageError(f"{path} has no rank {rank}", f"Its ranks: {', '.join(map(str, held)) or 'none'}")
