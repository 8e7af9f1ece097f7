"""`ikp-wb capture`: run a command, and save one launch of a kernel."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ikp_wb.disasm.names.display import short_names
from ikp_wb.disasm.names.spelling import symbols_named
from ikp_wb.disasm.textfile import decode_text
from ikp_wb.workbench.captures.archive import write_capture
from ikp_wb.workbench.captures.model import Capture, CaptureError, Manifest
from ikp_wb.workbench.errors import USER_ERRORS
from ikp_wb.workbench.experiments.obstacles import TEXTURES, uses_textures
from ikp_wb.workbench.experiments.snapshots import (
    DEFAULT_MAX_BYTES,
    Candidate,
    candidates,
    capture_of,
    capture_settings,
)
from ikp_wb.workbench.record.child import require_program, run_child
from ikp_wb.workbench.record.gpu import find_driver
from ikp_wb.workbench.record.injection import injection
from ikp_wb.workbench.record.ranks import output_for, written_meanwhile
from ikp_wb.workbench.record.request import Request
from ikp_wb.workbench.recording.gather import gather_folder
from ikp_wb.workbench.recording.model import Recording
from ikp_wb.workbench.support.figures import format_share, plural
from ikp_wb.workbench.targets.options import Options
from ikp_wb.workbench.targets.target import read_target

_GUESSING_SECONDS = 4
_NAMES_SHOWN = 5


@dataclass(frozen=True, slots=True)
class CaptureRequest:
    command: tuple[str, ...]
    kernel: str | None = None  # The kernel with the most time, if None.
    output: Path = Path("launch.ikpc")
    force: bool = False
    launch: int | None = None  # Among the kernel's launches, from 1.
    max_bytes: int = DEFAULT_MAX_BYTES
    range: str | None = None  # Only launches inside the NVTX ranges of this name count.


@dataclass(frozen=True, slots=True)
class Captured:
    path: Path
    manifest: Manifest
    display_name: str
    exit_code: int  # The command's, as a shell reports it.
    warnings: tuple[str, ...]


def capture_launch(request: CaptureRequest, say: Callable[[str], None]) -> Captured:
    """Whatever can be known to fail is found before the command starts. A refusal is raised after it has ended."""
    path = output_for(request.output, force=request.force).path
    # Beside the capture, since the system's temporary folder is often small.
    with tempfile.TemporaryDirectory(prefix=f".{path.name[:200]}.", dir=path.parent.absolute()) as name:
        folder = Path(name)
        recording, status = run_capturing(request, folder, say)
        try:
            captured = save_best(recording, folder, replace(request, output=path))
        except CaptureError as error:
            ending = f"; the command exited with {status}" if status else ""
            raise CaptureError(f"{error}{ending}", error.hint) from error
    return replace(captured, exit_code=status)


def run_capturing(request: CaptureRequest, folder: Path, say: Callable[[str], None]) -> tuple[Recording, int]:
    """Run the command, leaving its snapshots in the folder. Return what was seen, and the command's status."""
    require_program(request.command[0])
    # A long run is otherwise observed only in windows, between which launches would be missed.
    settings = {**capture_settings(1, request.max_bytes, _GUESSING_SECONDS, request.launch), "WINDOWS": "0"}
    collecting = Request(
        request.command, kernel=request.kernel, counts="none", samples=False, range=request.range, settings=settings
    )
    environment = {**os.environ, **injection(collecting, find_driver(), folder, say), "IKP_WB_SPOOL": str(folder)}
    status = run_child(request.command, environment).status
    return gather_folder(folder), status


def save_best(recording: Recording, folder: Path, request: CaptureRequest) -> Captured:
    """Write the capture of the launch group that holds the most time."""
    found = candidates(recording, folder)
    chosen = _choose(found, recording, request)
    name = _name(chosen)
    capture = capture_of(chosen, recording, folder)
    if uses_textures(capture):
        raise CaptureError(f"{name} cannot be captured: {TEXTURES}")
    origin = replace(capture.manifest.origin, command=request.command)
    capture = replace(capture, manifest=replace(capture.manifest, origin=origin), ptx=_ptx_beside(capture, request))
    try:
        write_capture(capture, request.output, overwrite=request.force)
    except FileExistsError as error:
        raise written_meanwhile(request.output) from error
    except OSError as error:
        raise CaptureError(f"cannot write {request.output}: {error.strerror}") from error
    return Captured(request.output, capture.manifest, name, 0, tuple(_warnings(chosen, found, capture, request)))


def _choose(found: Sequence[Candidate], recording: Recording, request: CaptureRequest) -> Candidate:
    if not found:
        ran = short_names(f.name for process in recording.processes for f in process.functions if f.launches)
        if not ran:
            where = f" in a range named {request.range}" if request.range else ""
            problems = [problem.detail for process in recording.processes for problem in process.problems]
            raise CaptureError("; ".join([f"the command ran no kernel{where}", *problems[:1]]))
        shown = ", ".join(list(ran.values())[:_NAMES_SHOWN]) + (", ..." if len(ran) > _NAMES_SHOWN else "")
        problem = f"-k {request.kernel} selects none of the {plural(len(ran), 'kernel')} that ran: {shown}"
        raise CaptureError(problem, _by_symbol(request.kernel or "", ran))
    # A refusal is not papered over with a lesser launch.
    chosen = next((each for each in found if each.record), None)
    if chosen and chosen.taken:
        return chosen
    if not chosen and request.launch and not found[0].function.collective:
        launches = plural(found[0].function.launch_count(), "launch", "launches")
        raise CaptureError(f"launch {request.launch} of {_name(found[0])} was not captured: it had {launches}")
    refused = chosen or found[0]
    raise CaptureError(f"{_name(refused)} cannot be captured: {refused.why_not_taken}")


def _by_symbol(name: str, short: Mapping[str, str]) -> str | None:
    """The collector cannot tell a short name, or Nsight's spelling, from the kernel's symbol alone."""
    symbols = [symbol for symbol, text in short.items() if text == name] or symbols_named(name, short)
    return f"Name it by its symbol: -k {symbols[0]}" if symbols else None


def _warnings(
    chosen: Candidate, found: Sequence[Candidate], capture: Capture, request: CaptureRequest
) -> Iterator[str]:
    total = sum(each.time_ns for each in found)
    if chosen is not found[0] and not request.launch and total:
        top, share = found[0], format_share(found[0].time_ns / total)
        grid = "x".join(map(str, top.group.grid))
        yield f"{_name(top)} on a grid of {grid} holds more time ({share}), but {top.why_not_taken}; --launch names one"
    if request.kernel and (others := {each.function.name for each in found} - {chosen.function.name}):
        yield f"-k {request.kernel} also selects {plural(len(others), 'other kernel')}"
    yield from (f"left out: {note}" for note in capture.manifest.left_out)


def _name(candidate: Candidate) -> str:
    return short_names([candidate.function.name])[candidate.function.name]


def _ptx_beside(capture: Capture, request: CaptureRequest) -> str | None:
    """Return the PTX that the executable carries beside the kernel's cubin, unless line info has put it inside."""
    if b".nv_debug_ptx_txt" in capture.cubin or not (program := shutil.which(request.command[0])):
        return None
    with suppress(*USER_ERRORS):
        for entry in read_target(program, Options(only=capture.manifest.kernel, jobs=1)).entries:
            if entry.name == capture.manifest.kernel and entry.ptx and entry.cubin().data == capture.cubin:
                return decode_text(entry.ptx.read())
    return None
