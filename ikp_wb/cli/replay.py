"""`ikp-wb replay`."""

from pathlib import Path
from typing import Literal

import click

from ikp_wb.cli import experiment_options, options
from ikp_wb.cli.output import say, warn

EXIT_WRONG_OUTPUT = 1


@click.command("replay", cls=options.TargetCommand)
@click.argument("capture", type=options.PATH)
@click.option(
    "-o", "--output", type=options.PATH, default="deep.ikp", show_default=True, help="The recording to write."
)
@click.option("-f", "--force", is_flag=True, help="Replace the recording if it exists.")
@experiment_options.cache
@click.option("--embed-source", is_flag=True, help="Put the kernel's source files in the recording.")
@click.option("--trace-memory", is_flag=True, help="Trace its addresses too, for patterns and reuse. Needs NVBit.")
@click.option("--trace-blocks", type=click.IntRange(min=1), metavar="N", help="Trace only the first N blocks.")
@click.option("--keep-trace", is_flag=True, help="Put the addresses in the recording, and not only their figures.")
@click.option("--with", "build", type=options.PATH, metavar="BUILD", help="Measure this source or binary instead.")
@click.option("-k", "--kernel", "pattern", metavar="PATTERN", help="The kernel in BUILD, if it has another name.")
@experiment_options.build_options
def command(
    capture: Path,
    output: Path,
    force: bool,
    cache: Literal["cold", "warm"],
    embed_source: bool,
    trace_memory: bool,
    trace_blocks: int | None,
    keep_trace: bool,
    build: Path | None,
    pattern: str | None,
    grid: tuple[int, int, int] | None,
    block: tuple[int, int, int] | None,
    shared_bytes: int | None,
    tolerance: float | None,
    dtype: tuple[str, ...],
) -> int:
    """Run a captured launch again, and record its time, exact counts, dense samples and hardware counters.

    Exits with 1 if the output is not the captured one. The recording is written all the same.
    """
    from ikp_wb.workbench.experiments.builds import Reshape
    from ikp_wb.workbench.experiments.checks import Tolerance
    from ikp_wb.workbench.experiments.replay import ReplayRequest, replay
    from ikp_wb.workbench.experiments.tracing import TraceRequest
    from ikp_wb.workbench.reports.text.experiments import replay_text

    request = ReplayRequest(
        capture,
        output,
        force,
        cache,
        embed_source,
        build,
        pattern,
        reshape=Reshape(grid, block, shared_bytes),
        tolerance=Tolerance.of(tolerance, dtype),
        compiler_flags=options.compiler_flags(),
        trace=TraceRequest(trace_blocks, keep_trace) if trace_memory or trace_blocks or keep_trace else None,
    )
    replayed = replay(request, say)
    warn(replayed.warnings)
    click.echo("\n".join(replay_text(replayed)), err=True)
    return 0 if replayed.is_faithful else EXIT_WRONG_OUTPUT
