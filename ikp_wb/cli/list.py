"""`ikp-wb list`."""

import gc
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ikp_wb.cli import options
from ikp_wb.cli.output import refuse_to_overwrite, warn, write
from ikp_wb.cli.progress import show_progress
from ikp_wb.workbench.errors import UsageError

if TYPE_CHECKING:
    from ikp_wb.workbench.reports.text.function_list import Times
    from ikp_wb.workbench.targets.options import Options
    from ikp_wb.workbench.targets.target import Target


@click.command("list", cls=options.TargetCommand)
@click.argument("targets", metavar="TARGET...", nargs=-1, required=True, type=options.PATH)
@options.kernel
@options.arch
@click.option("--sort", "order", type=click.Choice(["spills", "registers", "size", "time"]), help="Put the most first.")
@click.option("--format", "form", type=click.Choice(["text", "json", "csv"]), default="text", show_default=True)
@options.output
@options.jobs
def command(
    targets: tuple[Path, ...],
    pattern: str | None,
    arch: str | None,
    order: str | None,
    form: str,
    output: Path | None,
    jobs: int | None,
) -> None:
    """List functions with their registers, stack, shared memory, spill sites and size.

    Nothing is disassembled, so a whole library takes seconds. Stack and shared memory are in bytes.
    A recording's kernels come with their GPU time, the most first.
    """
    from ikp_wb.workbench.model.warning import narrowed
    from ikp_wb.workbench.reports.text import function_list
    from ikp_wb.workbench.targets.entries import select
    from ikp_wb.workbench.targets.options import Options
    from ikp_wb.workbench.targets.target import read_target, read_targets

    gc.disable()  # A library's rows are a million objects with no cycles among them.
    refuse_to_overwrite(output, targets)
    chosen = Options(
        arch=arch, compiler_flags=options.compiler_flags(), jobs=jobs, progress=show_progress, only=pattern
    )
    target = read_target(targets[0], chosen) if len(targets) == 1 else None
    every, warnings = (target.entries, target.warnings) if target else read_targets(targets, chosen)
    entries = select(every, pattern)
    times = _times(target, chosen) if target and target.profile else {}
    if order == "time" and not times:
        raise UsageError("--sort time needs one recording or report that has times")
    if order and order != "time":
        entries = tuple(function_list.ranked(entries, order))
    elif times:
        entries = tuple(sorted(entries, key=lambda entry: -(times[entry].share or 0) if entry in times else 1))
    warnings = list(narrowed(warnings, {entry.name for entry in entries})) if pattern else warnings
    warn(warnings)
    if form == "json":
        lines = function_list.json_lines(entries, warnings, times)
    elif form == "csv":
        lines = function_list.csv_lines(entries, times)
    else:
        lines = function_list.text_lines(entries, times, with_origin=len(targets) > 1)
    write(["\n".join(lines), "\n"], output)


def _times(target: "Target", options: "Options") -> "Times":
    """The analyses are imported only for a target that holds measurements."""
    from ikp_wb.workbench.program import Program
    from ikp_wb.workbench.queries.overview import overview
    from ikp_wb.workbench.reports.text.function_list import Time

    run = overview(Program(target, options))
    source = str(run.times.source) if run else ""
    kernels = run.kernels if run else ()
    return {k.entry: Time(k.share, k.time_ns, k.launches, k.typical_ns, source, k.library) for k in kernels if k.entry}
