"""`ikp-wb show`: one place of one function."""

from pathlib import Path

import click

from ikp_wb.cli import options
from ikp_wb.cli.output import refuse_to_overwrite, warn, write
from ikp_wb.cli.progress import show_progress


@click.command("show", cls=options.TargetCommand)
@click.argument("target", type=options.PATH)
@options.kernel
@click.option("--at", "place", default="function", metavar="PLACE", help="What to show. Default: the whole function.")
@click.option("--ptx", is_flag=True, help="Add the PTX, and Triton's TTGIR, that the code came from.")
@click.option("--format", "form", type=click.Choice(["text", "json"]), help="Default: text, or json for -o FILE.json.")
@click.option("--max-bytes", type=click.IntRange(min=4000), default=8000, show_default=True, help="Cut to this size.")
@click.option("--full", is_flag=True, help="Cut nothing.")
@options.arch
@click.option("--profile", "profiles", multiple=True, type=options.PATH, help="Measurements to lay over the code.")
@click.option("--rank", type=click.IntRange(min=0), metavar="N", help="Only this rank of a recording.")
@options.regions
@options.labels
@options.source_map
@options.output
@options.nvdisasm
def command(
    target: Path,
    pattern: str | None,
    place: str,
    ptx: bool,
    form: str | None,
    max_bytes: int,
    full: bool,
    arch: str | None,
    profiles: tuple[Path, ...],
    rank: int | None,
    regions: tuple[str, ...],
    labels: str | None,
    source_map: tuple[str, ...],
    output: Path | None,
    nvdisasm: str | None,
) -> None:
    """Print one loop, region, line or finding: its figures, source and SASS.

    PLACE is loop:0x540, region:NAME, FILE:LINE, 0x100-0x200, a finding's id, or any place as a report words it.
    """
    from ikp_wb.workbench.program import Options, open_program
    from ikp_wb.workbench.queries.analyses import AnalysisCache
    from ikp_wb.workbench.queries.choice import function_with
    from ikp_wb.workbench.reports.place import show

    refuse_to_overwrite(output, (target, *profiles))
    opening = Options(
        arch=arch,
        profiles=profiles,
        regions=regions,
        labels=labels,
        source_map=source_map,
        nvdisasm=nvdisasm,
        compiler_flags=options.compiler_flags(),
        rank=rank,
        progress=show_progress,
        only=pattern,
        wanted=pattern,
    )
    program = open_program(target, opening)
    analyses = AnalysisCache(program, most=4)
    analysis = analyses.ask(function_with(program, analyses, pattern, place), lambda analysis: analysis)
    form = form or ("json" if output and output.suffix.lower() == ".json" else "text")
    warnings = [*program.warnings, *analysis.warnings]
    write([show(analysis, place, form, ptx=ptx, most_bytes=None if full else max_bytes, warnings=warnings)], output)
    warn(warnings)
