"""`ikp-wb record`: run a command under a collector, and pack what its processes spooled."""

import json
import os
import shutil
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from ikp_wb.native.toolkit import find_nvbit
from ikp_wb.workbench.errors import UsageError, WorkbenchError
from ikp_wb.workbench.record.child import require_program, run_child, signals_handled
from ikp_wb.workbench.record.gpu import driver_release, find_driver
from ikp_wb.workbench.record.host_code import HostCode
from ikp_wb.workbench.record.injection import injection
from ikp_wb.workbench.record.ranks import Output, output_for
from ikp_wb.workbench.record.request import Request
from ikp_wb.workbench.recording.archive import write_archive
from ikp_wb.workbench.recording.files import RANK_MARK
from ikp_wb.workbench.recording.gather import RUN_FILE, gather_folder
from ikp_wb.workbench.recording.model import Recording, Run
from ikp_wb.workbench.recording.spool import SUFFIX
from ikp_wb.workbench.version import __version__

Inject = Callable[[Path], Mapping[str, str]]


@dataclass(frozen=True, slots=True)
class Outcome:
    recording: Recording
    path: Path | None  # None if no kernel ran, and so nothing was written.
    exit_code: int  # The command's, as a shell reports it.
    warnings: tuple[str, ...] = ()


def record(request: Request, say: Callable[[str], None]) -> Outcome:
    """Record the command. Whatever can be known to fail is found before it starts."""
    if request.counts == "nvbit":
        find_nvbit()
    driver = find_driver()
    return record_with(request, lambda folder: injection(request, driver, folder, say))


def record_with(request: Request, inject: Inject) -> Outcome:
    """Record the command under the variables that `inject` gives for the spool folder."""
    output = output_for(request.output, force=request.force)
    path = output.path
    require_program(request.command[0])
    # Beside the recording, where every node that shares the folder can write, and where the user will find it.
    folder = Path(tempfile.mkdtemp(prefix=f"{path.name[:200]}.", suffix=SUFFIX, dir=path.parent)).absolute()
    try:
        run = _run(request, folder, inject)
    except BaseException:
        if not any(folder.glob(f"*{SUFFIX}")):
            shutil.rmtree(folder, ignore_errors=True)
        raise
    # A second Ctrl-C, meant for the program, must not cost the recording.
    with signals_handled(lambda _number, _frame: None):
        outcome = pack(request, gathered(folder, run), folder, output)
        shutil.rmtree(folder, ignore_errors=True)
    return outcome


def run_of(request: Request) -> Run:
    asked = request.command, request.counts, request.launches, request.kernel
    return Run(__version__, *asked, driver_release(), range=request.range)


def _run(request: Request, folder: Path, inject: Inject) -> Run:
    run = run_of(request)
    (folder / RUN_FILE).write_text(json.dumps(asdict(run)))
    environment = {**os.environ, **inject(folder), "IKP_WB_SPOOL": str(folder)}
    with request.companion(folder) as variables:
        ended = run_child(request.command, {**environment, **variables}, request.meanwhile)
    ended_run = replace(run, exit_status=ended.status, signal=ended.signal, interrupted=ended.interrupted)
    # For the case that the folder has to stay.
    with suppress(OSError):
        (folder / RUN_FILE).write_text(json.dumps(asdict(ended_run)))
    return ended_run


def gathered(folder: Path, run: Run) -> Recording:
    return replace(gather_folder(folder, HostCode()), run=run)


def pack(request: Request, recording: Recording, folder: Path, output: Output) -> Outcome:
    """Write the recording, unless no kernel ran."""
    path, exit_code = output.path, (recording.run and recording.run.exit_status) or 0
    if not recording.ran_kernels:
        return Outcome(recording, None, exit_code)
    recording, warnings = request.finish(recording, folder)
    if request.embed_source:
        from ikp_wb.workbench.record.embed import read_sources

        sources, unread = read_sources(recording)
        warnings += unread
        recording = replace(recording, sources=sources)
    kept = f"; this run's data is in {folder}, which `ikp-wb analyze` opens"
    try:
        with output.turn() as may_replace:
            write_archive(recording, path, overwrite=may_replace)
    except FileExistsError as error:
        hint = f"Another run has written it. Give each a name of its own; {RANK_MARK} in -o stands for the rank"
        raise UsageError(f"{path} exists now{kept}", hint) from error
    except OSError as error:
        raise WorkbenchError(f"cannot write {path}: {error.strerror}{kept}") from error
    return Outcome(recording, path, exit_code, tuple(warnings))
