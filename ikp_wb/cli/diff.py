"""`ikp-wb diff`: what changed between two builds."""

from dataclasses import replace
from pathlib import Path

import click

from ikp_wb.cli import options
from ikp_wb.cli.output import on_terminal, refuse_to_overwrite, warn, write
from ikp_wb.cli.progress import show_progress
from ikp_wb.workbench.errors import UsageError

FORMATS = ("tui", "text", "json", "markdown")
EXIT_DIFFERENT = 1


@click.command("diff", cls=options.TargetCommand)
@click.argument("old", type=options.PATH)
@click.argument("new", type=options.PATH, required=False)
@options.kernel
@options.arch
@click.option("--old-arch", metavar="sm_NN", help="OLD's architecture, to compare two. NEW may then be left out.")
@click.option("--new-arch", metavar="sm_NN", help="NEW's architecture.")
@click.option("--old-profile", "old_profiles", multiple=True, type=options.PATH, help="Measurements of OLD.")
@click.option("--new-profile", "new_profiles", multiple=True, type=options.PATH, help="Measurements of NEW.")
@options.regions
@options.labels
@options.source_map
@click.option("--format", "form", type=click.Choice(FORMATS), help="Default: tui on a terminal, else text.")
@click.option("--full", is_flag=True, help="Add every change, and every instruction that differs.")
@click.option("--exit-code", is_flag=True, help="Exit with 1 if the code differs.")
@options.output
@options.ascii_only
@options.jobs
@options.nvdisasm
def command(
    old: Path,
    new: Path | None,
    pattern: str | None,
    arch: str | None,
    old_arch: str | None,
    new_arch: str | None,
    old_profiles: tuple[Path, ...],
    new_profiles: tuple[Path, ...],
    regions: tuple[str, ...],
    labels: str | None,
    source_map: tuple[str, ...],
    form: str | None,
    full: bool,
    exit_code: bool,
    output: Path | None,
    ascii_only: bool,
    jobs: int | None,
    nvdisasm: str | None,
) -> int:
    """Say what changed between two builds, the most important first.

    OLD and NEW are any two targets or recordings. Register numbers, addresses and moved lines are no difference.
    """
    from ikp_wb.workbench.build_diff import diff_programs
    from ikp_wb.workbench.program import Options, open_program
    from ikp_wb.workbench.reports.json.report import encode
    from ikp_wb.workbench.reports.text import diff as report

    if new is None and not (old_arch and new_arch):
        raise UsageError("there is nothing to compare with", "Name NEW, or give --old-arch and --new-arch.")
    form = _choose_format(form, output, exit_code)
    refuse_to_overwrite(output, (old, new or old, *old_profiles, *new_profiles))
    opening = Options(
        regions=regions,
        labels=labels,
        source_map=source_map,
        nvdisasm=nvdisasm,
        compiler_flags=options.compiler_flags(),
        jobs=jobs,
        progress=show_progress,
        wanted=pattern,
    )
    before = open_program(old, replace(opening, arch=old_arch or arch, profiles=old_profiles))
    after = open_program(new or old, replace(opening, arch=new_arch or arch, profiles=new_profiles))
    diff = diff_programs(before, after, pattern)
    if exit_code and diff.unread and not (diff.differs or pattern):
        raise UsageError(f"cannot say that nothing changed: {diff.unread[0]}", "Mend it, or name the kernels with -k.")
    if form == "tui" and any(function.changes for function in diff.functions):
        from ikp_wb.tui.diff.app import DiffApp

        DiffApp(before, after, diff, ascii_only=ascii_only).run_or_raise()
    elif form == "json":
        write([encode(report.diff_json(diff, full=full)), "\n"], output)
    else:
        lines = (report.diff_markdown if form == "markdown" else report.diff_text)(diff, full=full)
        write((line + "\n" for line in lines), output)
    warn(diff.warnings)
    return EXIT_DIFFERENT if exit_code and diff.differs else 0


def _choose_format(form: str | None, output: Path | None, exit_code: bool) -> str:
    if form == "tui" and (output or not on_terminal()):
        raise UsageError("the TUI needs a terminal, and writes no file", "Use --format text; over SSH, ssh -t.")
    if output:
        return form or {".json": "json", ".md": "markdown"}.get(output.suffix.lower(), "text")
    return form or ("tui" if on_terminal() and not exit_code else "text")
