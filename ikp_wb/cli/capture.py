"""`ikp-wb capture`."""

from pathlib import Path

import click

from ikp_wb.cli import experiment_options
from ikp_wb.cli.output import say, warn


@click.command("capture", context_settings={"allow_interspersed_args": False})
@click.argument("program", metavar="-- COMMAND...", nargs=-1, required=True)
@click.option("-k", "--kernel", metavar="PATTERN", help="The kernel. Of several that match, the one with most time.")
@click.option(
    "--launch",
    type=click.IntRange(1, 2**63),
    metavar="N",
    help="Take the kernel's Nth launch. By default, one of the shape with most time, after warm-up.",
)
@click.option("--range", "nvtx_range", metavar="NAME", help="Consider only launches inside this NVTX range.")
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    default="launch.ikpc",
    show_default=True,
    help="The capture to write. %r stands for the rank under mpirun or srun.",
)
@click.option("-f", "--force", is_flag=True, help="Replace the capture if it exists.")
@experiment_options.max_size
def command(
    program: tuple[str, ...],
    kernel: str | None,
    launch: int | None,
    nvtx_range: str | None,
    output: Path,
    force: bool,
    max_size: int,
) -> int:
    """Run a CUDA program, and save one launch with its code and memory, for `replay` and `try`.

    \b
      ikp-wb capture -k attention -- python train.py

    The file holds the program's data. Exits with the command's status, or with 2 if nothing was captured.
    """
    from ikp_wb.workbench.experiments.capturing import CaptureRequest, capture_launch
    from ikp_wb.workbench.reports.text.experiments import capture_text

    captured = capture_launch(CaptureRequest(program, kernel, output, force, launch, max_size, nvtx_range), say)
    warn(captured.warnings)
    click.echo("\n".join(capture_text(captured)), err=True)
    return captured.exit_code
