"""`ikp-wb try`."""

from pathlib import Path
from typing import Literal

import click

from ikp_wb.cli import experiment_options, options
from ikp_wb.cli.output import refuse_to_overwrite, warn, write
from ikp_wb.workbench.errors import UsageError

EXIT_REJECTED = 1


@click.command("try", cls=options.TargetCommand)
@click.argument("target", metavar="CAPTURE|TARGET", type=options.PATH)
@options.kernel
@options.arch
@click.option(
    "--with",
    "builds",
    multiple=True,
    type=options.PATH,
    metavar="BUILD",
    help="An edited .cu or PTX, or a binary or JIT cache that holds the kernel. Repeat it for more.",
)
@click.option(
    "--max-registers", multiple=True, type=click.IntRange(24, 255), metavar="N", help="Rebuild under this cap."
)
@click.option("--approximate-math", is_flag=True, help="Rebuild with approximate division and square roots.")
@click.option(
    "--fixes", metavar="FINDING_ID", help="The finding that your variants mend. Reports then show what they saved."
)
@experiment_options.build_options
@experiment_options.cache
@click.option(
    "--timeout",
    type=click.FloatRange(0, 1e6, min_open=True),
    metavar="SECONDS",
    help="End a launch after this long. By default, 3 s more than 100 times the baseline's time.",
)
@click.option("--format", "form", type=click.Choice(["text", "json"]), help="Default: text.")
@click.option("--full", is_flag=True, help="Explain every variant, with every change.")
@options.output
@options.nvdisasm
def command(
    target: Path,
    pattern: str | None,
    arch: str | None,
    builds: tuple[Path, ...],
    max_registers: tuple[int, ...],
    approximate_math: bool,
    fixes: str | None,
    grid: tuple[int, int, int] | None,
    block: tuple[int, int, int] | None,
    shared_bytes: int | None,
    tolerance: float | None,
    dtype: tuple[str, ...],
    cache: Literal["cold", "warm"],
    timeout: float | None,
    form: str | None,
    full: bool,
    output: Path | None,
    nvdisasm: str | None,
) -> int:
    """Run other builds of a kernel on a captured launch: is each correct, and is it faster?

    \b
      ikp-wb try launch.ikpc                     what needs no source, such as register caps
      ikp-wb try launch.ikpc --with edited.cu
      ikp-wb try ./app -k gemm                   no GPU: only registers, spills and occupancy

    Exits with 1 if a build given by --with is incorrect or fails.
    """
    from ikp_wb.workbench.experiments.builds import Reshape
    from ikp_wb.workbench.experiments.checks import Tolerance
    from ikp_wb.workbench.experiments.trial import Experiment, TryRequest
    from ikp_wb.workbench.program import Options

    refuse_to_overwrite(output, (target, *builds))
    flags = options.compiler_flags()
    request = TryRequest(
        builds,
        max_registers,
        approximate_math,
        Reshape(grid, block, shared_bytes),
        Tolerance.of(tolerance, dtype),
        cache,
        flags,
        fixes,
    )
    opening = Options(arch=arch, nvdisasm=nvdisasm, compiler_flags=flags if target.suffix in (".cu", ".cuh") else ())
    with Experiment(target, pattern, opening, seconds=timeout) as experiment:
        trial = experiment.run(request)
    if len(trial.variants) == 1 and (only := trial.variants[0]).registers is None:
        raise UsageError(only.detail or f"{only.name} could not be built")
    if form == "json" or (form is None and output and output.suffix.lower() == ".json"):
        from ikp_wb.workbench.reports.json.report import encode
        from ikp_wb.workbench.reports.trial_json import trial_json

        write([encode(trial_json(trial)), "\n"], output)
    else:
        from ikp_wb.workbench.reports.text.experiments import trial_text

        write((line + "\n" for line in trial_text(trial, full=full)), output)
    warn(trial.warnings)
    return EXIT_REJECTED if trial.rejected else 0
