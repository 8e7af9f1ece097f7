"""A recording as a Run: each process's own kernels and times."""

from dataclasses import replace

from ikp_wb.workbench.model.run import ProcessRun, Run, RunKernel
from ikp_wb.workbench.recording.measured import MeasurementsOf
from ikp_wb.workbench.recording.model import Process, Recording
from ikp_wb.workbench.recording.sums import add_functions, add_ranges, add_sites


def run_of(recording: Recording) -> Run:
    working = [process for process in recording.processes if process.functions]
    ranks = numbered(working) if len(working) > 1 else working
    return Run("ikp-wb", tuple(_process_run(process, recording) for process in ranks))


def numbered(working: list[Process]) -> list[Process]:
    """Where no launcher told them apart, the processes that ran kernels are numbered in the order that they started."""
    # Under sbatch, the workers that a script starts by itself all inherit its rank of 0.
    if {process.rank for process in working} in ({None}, {0}):
        return [replace(process, rank=number) for number, process in enumerate(working)]
    return working


def _process_run(process: Process, recording: Recording) -> ProcessRun:
    measured = MeasurementsOf(replace(recording, processes=(process,)))
    kernels = tuple(
        RunKernel(
            function.name,
            measured(function),
            function.cubin,
            add_sites(site for group in function.groups for site in group.sites),
            add_ranges(time for group in function.groups for time in group.ranges),
            function.collective,
        )
        for function in add_functions(process.functions)
        if function.launches
    )
    # Processes on two machines can have one pid, but then they have different ranks.
    stretches = [stretch for stretch in recording.stretches if stretch.pid == process.pid]
    own = next((each for each in stretches if each.rank == process.rank), stretches[0] if stretches else None)
    return ProcessRun(
        kernels,
        process.rank,
        process.observation,
        process.device_times,
        process.transfers,
        process.ranges,
        own.read if own else None,
    )
