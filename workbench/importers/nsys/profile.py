"""An export as a profile: the whole run's times, and no code."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, partial
from pathlib import Path

from ikp_wb.workbench.errors import ProfileError, UsageError
from ikp_wb.workbench.importers.nsys import activities
from ikp_wb.workbench.importers.nsys.activities import Launch, Transfer, WholeGraph, process_of
from ikp_wb.workbench.importers.nsys.database import Export, exported, open_export
from ikp_wb.workbench.importers.nsys.process import ProcessSums
from ikp_wb.workbench.importers.nsys.ranges import Ranges
from ikp_wb.workbench.model.profile import Profile, ProfiledFunction
from ikp_wb.workbench.model.run import Run
from ikp_wb.workbench.support.figures import format_duration, plural

TOOL = "Nsight Systems"
_BY_NODE = "nsys profile --cuda-graph-trace=node"


def read_nsys_report(path: Path, rank: int | None = None) -> Profile:
    with exported(path) as database, open_export(database, path) as export:
        return _read(export, path, rank)


def read_nsys_export(path: Path, rank: int | None = None) -> Profile:
    with open_export(path, path) as export:
        return _read(export, path, rank)


def _read(export: Export, path: Path, rank: int | None) -> Profile:
    """The processes that used a GPU are ranked in the order that they started to."""
    strings = dict(export.rows("StringIds", "id", "value"))
    ranges = Ranges(export, strings)
    processes: defaultdict[int, ProcessSums] = defaultdict(ProcessSums)
    for event in _in_order(export, strings):
        open_ranges = ranges.open_at(event.thread, event.called_at) if isinstance(event, Launch) else ()
        processes[event.work.process].add(event, open_ranges)
    if rank is not None and rank >= len(processes):
        raise UsageError(f"{path} has no rank {rank}", f"Its ranks: {', '.join(map(str, range(len(processes))))}")
    (epoch_ns,) = next(export.rows("TARGET_INFO_SESSION_START_TIME", "utcEpochNs"), (0,))
    runs, functions = [], []
    chosen = [(number, *pair) for number, pair in enumerate(processes.items()) if rank in (None, number)]
    for number, process, sums in chosen:
        kernels = list(sums.kernels(cache(partial(activities.gpu_of, export, process))))
        own_ranges = [each for each in ranges.events if process_of(each.thread) == process]
        own_rank = number if len(processes) > 1 else None
        runs.append(sums.run((kernel for kernel, _ in kernels), own_ranges, own_rank, epoch_ns or 0))
        functions += [
            ProfiledFunction(kernel.name, kernel.measured, registers=first.registers, shared_bytes=first.shared_bytes)
            for kernel, first in kernels
        ]
    warnings = tuple(_unseen_graphs(path, [sums for _, _, sums in chosen]))
    if not functions:
        hint = (
            f"Profile again with `{_BY_NODE}`." if warnings else "Profile a program that launches some, with -t cuda."
        )
        raise ProfileError(f"{path} holds no launch of a kernel" + (" outside CUDA graphs" if warnings else ""), hint)
    return Profile(str(path), tuple(functions), {}, warnings, run=Run(TOOL, tuple(run for run in runs if run.kernels)))


def _in_order(export: Export, strings: dict[int, str]) -> Iterable[Launch | Transfer | WholeGraph]:
    streams: list[Iterator[Launch | Transfer | WholeGraph]] = [
        activities.launches(export, strings),
        activities.copies(export),
        activities.memsets(export),
        activities.whole_graphs(export),
    ]
    return heapq.merge(*streams, key=lambda event: event.work.start)


def _unseen_graphs(path: Path, processes: Iterable[ProcessSums]) -> Iterator[str]:
    graphs = [sums.graphs.summed() for sums in processes]
    if count := sum(each.count for each in graphs):
        time = format_duration(sum(each.total_ns for each in graphs))
        yield (
            f"{path}: {plural(count, 'graph')} ran for {time}, and their kernels are in no figure but the GPU's busy "
            f"time; `{_BY_NODE}` times those too"
        )
