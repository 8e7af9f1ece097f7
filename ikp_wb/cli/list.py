"""`ikp-wb list`."""

import gc
from pathlib import Path

import click

from ikp_wb.cli import options
from ikp_wb.cli.output import refuse_to_overwrite, warn, write
from ikp_wb.cli.progress import show_progress


@click.command("list", cls=options.TargetCommand)
@click.argument("targets", metavar="TARGET...", nargs=-1, required=True, type=options.PATH)
@options.kernel
@options.arch
@click.option("--sort", "order", type=click.Choice(["spills", "registers", "size"]), help="Put the most first.")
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
    """
    from ikp_wb.workbench.reports.text import function_list
    from ikp_wb.workbench.targets.entries import select
    from ikp_wb.workbench.targets.options import Options
    from ikp_wb.workbench.targets.target import read_targets

    gc.disable()  # A library's rows are a million objects with no cycles among them.
    refuse_to_overwrite(output, targets)
    chosen = Options(
        arch=arch, compiler_flags=options.compiler_flags(), jobs=jobs, progress=show_progress, only=pattern
    )
    every, warnings = read_targets(targets, chosen)
    entries = select(every, pattern)
    listed = function_list.ranked(entries, order) if order else entries
    warn(warnings)
    if form == "json":
        lines = function_list.json_lines(listed, warnings)
    elif form == "csv":
        lines = function_list.csv_lines(listed)
    else:
        lines = function_list.text_lines(listed, with_origin=len(targets) > 1)
    write(["\n".join(lines), "\n"], output)
