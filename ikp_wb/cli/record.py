"""`ikp-wb record`."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from ikp_wb.cli.experiment_options import max_size
from ikp_wb.cli.timing_options import timing_options

if TYPE_CHECKING:
    from ikp_wb.workbench.record.timing import TimingOptions


@click.command("record", context_settings={"allow_interspersed_args": False})
@click.argument("program", metavar="-- COMMAND...", nargs=-1, required=True)
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    default="run.ikp",
    show_default=True,
    help="The recording to write. %r stands for the rank under mpirun or srun.",
)
@click.option("-f", "--force", is_flag=True, help="Replace the recording if it exists.")
@click.option("-k", "--kernel", metavar="PATTERN", help="Count only the kernels whose name matches. All are sampled.")
@click.option(
    "--counts",
    type=click.Choice(["cupti", "nvbit", "none"]),
    help="What takes the exact counts: by default cupti, and none with --deep, whose replays are counted. "
    "nvbit needs NVBIT_PATH and no counter permission, and takes no samples.",
)
@click.option(
    "--launches",
    type=click.IntRange(min=1),
    metavar="N",
    default=1,
    show_default=True,
    help="Count N launches of each kernel, and of each shape that holds its time; the rest are sampled.",
)
@click.option(
    "--period",
    type=click.IntRange(5, 31),
    metavar="N",
    help="Sample each SM every 2^N cycles. The default suits the length of the run.",
)
@click.option("--range", "nvtx_range", metavar="NAME", help="Record only inside the NVTX ranges of this name.")
@click.option("--whole-run", is_flag=True, help="Observe every launch of a long run, and ignore cudaProfilerStart.")
@click.option("--embed-source", is_flag=True, help="Put the kernels' source files in the recording.")
@click.option(
    "--deep",
    type=click.IntRange(1, 100),
    is_flag=False,
    flag_value=5,
    metavar="[N]",
    help="Then replay a launch of each of the N kernels with most time (5), for hardware counters and dense samples.",
)
@max_size
@timing_options
def command(
    program: tuple[str, ...],
    output: Path,
    force: bool,
    kernel: str | None,
    counts: Literal["cupti", "nvbit", "none"] | None,
    launches: int,
    period: int | None,
    nvtx_range: str | None,
    whole_run: bool,
    embed_source: bool,
    deep: int | None,
    max_size: int,
    timing: "TimingOptions",
) -> int:
    """Run a CUDA program, and record the times, exact counts and stall samples of its kernels.

    \b
      ikp-wb record -- ./app
      ikp-wb record -k attention -- python train.py
      mpirun ikp-wb record -o 'run-%r.ikp' -- ./app

    Exits with the command's status.
    """
    from ikp_wb.workbench.record.gpu import start_driver

    starting = start_driver()  # The imports below take about as long.
    from ikp_wb.workbench.record.request import Request
    from ikp_wb.workbench.record.run import record
    from ikp_wb.workbench.record.summary import summary
    from ikp_wb.workbench.support.text import printable

    starting.join()
    request = Request(
        program,
        output,
        force,
        kernel,
        counts or ("none" if deep else "cupti"),
        launches,
        period=period,
        embed_source=embed_source,
        range=nvtx_range,
        whole_run=whole_run,
        meanwhile=_summarizer,
    )
    if deep:
        from ikp_wb.workbench.experiments.deep import with_replays

        request = with_replays(request, deep, max_size, _say)
    outcome = record(timing.applied_to(request, _say), _say)
    lines = summary(outcome, _summarizer()(outcome.path) if outcome.path else ())
    # One write, so that the summaries of several ranks do not mix.
    click.echo("\n".join(map(printable, lines)), err=True)
    return outcome.exit_code


def _summarizer() -> Callable[[Path], Sequence[str]]:
    """It brings in every analysis, which is best done while the program runs."""
    from ikp_wb.workbench.reports.text.recorded import recorded_lines

    return recorded_lines


def _say(note: str) -> None:
    click.echo(f"ikp-wb: {note}", err=True)
