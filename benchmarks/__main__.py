"""Runs each benchmark's `run(bench)`, and prints its rows as a Markdown table."""

import compileall
import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import click

from benchmarks.harness import HEADING, ROOT, Bench

# The others with rows need a GPU, and `make test-gpu` runs each by itself.
_NAMES = ("locality", "speed", "scaling", "tui", "diff", "agents", "timing")


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(_NAMES))
@click.option("--repeats", default=5, show_default=True, type=click.IntRange(min=1), help="Runs behind each median.")
def main(names: tuple[str, ...], repeats: int) -> None:
    """Exits with 1 if a figure misses its target."""
    # pip does this for an installed package.
    for package in ("ikp_wb", "ikp_wb/tui", "ikp_wb/workbench", "ikp_wb/disasm", "ikp_wb/native"):
        compileall.compile_dir(ROOT / package, quiet=1)
    cores = len(os.sched_getaffinity(0))
    click.echo(f"{cores} cores, load {os.getloadavg()[0]:.1f}, Python {sys.version.split()[0]}, {repeats} runs each\n")
    click.echo(HEADING)
    missed = 0
    for name in names or _NAMES:
        with tempfile.TemporaryDirectory(prefix="ikp-wb-bench-") as scratch:
            for row in import_module(f"benchmarks.{name}").run(Bench(Path(scratch), repeats)):
                click.echo(row)
                missed += not row.holds
    sys.exit(1 if missed else 0)


main()
