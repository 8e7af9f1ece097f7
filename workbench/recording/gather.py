"""From spools to a recording."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ikp_wb.workbench.recording.decode import decode
from ikp_wb.workbench.recording.model import Process, Recording, Run, StoredStretch
from ikp_wb.workbench.recording.periods import at_one_period
from ikp_wb.workbench.recording.sites import Locate
from ikp_wb.workbench.recording.spool import SUFFIX, read_records
from ikp_wb.workbench.recording.spooled import SpooledProcess

RUN_FILE = "ikp-wb-run.json"


def gather_folder(folder: Path, locate: Locate | None = None) -> Recording:
    """Return what the spools in a run's folder hold so far.

    `locate` finds the lines of native launch sites. Only `record` has one: later, the files may be other builds.
    """
    try:
        run = decode(Run, json.loads((folder / RUN_FILE).read_bytes()))
    except (OSError, ValueError):
        run = None
    return replace(gather_spools(sorted(folder.glob(f"*{SUFFIX}")), locate), run=run)


def gather_spools(paths: Sequence[Path], locate: Locate | None = None) -> Recording:
    """Return a process for each spool, in order of rank and then of starting."""
    processes: list[tuple[int, Process]] = []
    cubins: dict[str, bytes] = {}
    stretches: list[StoredStretch] = []
    for path in paths:
        with path.open("rb") as file:
            spool = SpooledProcess(path.name)
            spool.read(read_records(file))
            alone = spool.result(locate)
        processes.append((spool.header.started_ms, alone.processes[0]))
        cubins.update(alone.cubins)
        stretches += alone.stretches
    processes.sort(key=lambda pair: (pair[1].rank is None, pair[1].rank, pair[0]))
    in_order = at_one_period([process for _, process in processes])
    return Recording(None, tuple(in_order), cubins, stretches=tuple(stretches))
