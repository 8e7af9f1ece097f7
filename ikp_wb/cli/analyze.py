"""`ikp-wb analyze`: one target, in the TUI or as a report."""

from dataclasses import replace
from pathlib import Path

import click

from ikp_wb.cli import options
from ikp_wb.cli.output import on_terminal, refuse_to_overwrite, warn, write
from ikp_wb.cli.progress import show_progress
from ikp_wb.workbench.errors import UsageError

FORMATS = ("tui", "text", "json", "csv", "dot", "html", "perfetto")


@click.command("analyze", cls=options.TargetCommand)
@click.argument("target", type=options.PATH)
@options.kernel
@options.arch
@click.option("--profile", "profiles", multiple=True, type=options.PATH, help="Measurements to lay over the code.")
@click.option("--rank", type=click.IntRange(min=0), metavar="N", help="Only this rank of a recording.")
@click.option(
    "--group", type=click.IntRange(min=1), metavar="N", help="With -k: only the Nth launch shape, by GPU time."
)
@options.regions
@options.labels
@options.source_map
@click.option(
    "--frame", default="telling", metavar="WHICH", help="Of inlined code: innermost, outermost, N calls deep."
)
@click.option("--format", "form", type=click.Choice(FORMATS), help="Default: tui on a terminal, else text.")
@click.option("--table", metavar="NAME", help="What --format csv lists: instructions (default), regions, lines, ...")
@click.option("--keys", multiple=True, metavar="KEY,...", help="Only these keys in the JSON: findings.id,limiter")
@click.option("--full", is_flag=True, help="Add every finding, block and instruction.")
@options.output
@options.ascii_only
@options.jobs
@options.nvdisasm
def command(
    target: Path,
    pattern: str | None = None,
    arch: str | None = None,
    profiles: tuple[Path, ...] = (),
    rank: int | None = None,
    group: int | None = None,
    regions: tuple[str, ...] = (),
    labels: str | None = None,
    source_map: tuple[str, ...] = (),
    frame: str = "telling",
    form: str | None = None,
    table: str | None = None,
    keys: tuple[str, ...] = (),
    full: bool = False,
    output: Path | None = None,
    ascii_only: bool = False,
    jobs: int | None = None,
    nvdisasm: str | None = None,
) -> None:
    """Explain a binary or a recording.

    TARGET is a cubin, fatbin, executable, library, wheel, PTX or .cu file, a JIT cache, a recording or an .ncu-rep.
    """
    from ikp_wb.workbench.program import Options, open_program
    from ikp_wb.workbench.reports.render import render
    from ikp_wb.workbench.targets.target import ProfileOnlyError

    form = _choose_format(form, table, keys, output)
    if group and not pattern:
        raise UsageError("--group chooses among one kernel's launch shapes", "Name the kernel with -k.")
    refuse_to_overwrite(output, (target, *profiles))
    flags = options.compiler_flags()
    only = None if form == "tui" else pattern  # The TUI can go on to other functions.
    opening = Options(
        arch, profiles, regions, labels, source_map, nvdisasm, flags, jobs, rank, show_progress, only, wanted=pattern
    )
    try:
        program = open_program(target, replace(opening, group=group, frame=frame))
    except ProfileOnlyError as error:
        from ikp_wb.cli.trace import show_trace

        if not any(function.measurements.timelines for function in error.profile.functions):
            raise
        show_trace(error.profile, form, table, full, output, ascii_only)
        return
    entries = program.select(pattern)
    if form == "tui":
        from ikp_wb import tui

        tui.run(program, entries, ascii_only=ascii_only)
        warn(program.warnings)
    else:
        report = render(program, entries, form, full=full, table=table or "instructions", keys=keys or None)
        write(report.pieces, output)
        warn(report.warnings())


def _choose_format(form: str | None, table: str | None, keys: tuple[str, ...], output: Path | None) -> str:
    if form is None:
        by_name = output.suffix.lower()[1:] if output else None
        default = "csv" if table else "json" if keys else "tui" if on_terminal() and output is None else "text"
        form = by_name if by_name in ("json", "csv", "dot", "html") else default
    if table and form != "csv":
        raise UsageError(f"--table goes with --format csv, not {form}")
    if keys and form != "json":
        raise UsageError(f"--keys goes with --format json, not {form}")
    if form == "tui" and (output or not on_terminal()):
        raise UsageError("the TUI needs a terminal, and writes no file", "Use --format text; over SSH, ssh -t.")
    return form
