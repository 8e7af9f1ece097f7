"""`ikp-wb demo`: a real recording, and what `try` printed when it tested the top finding on the same GPU."""

from functools import partial
from pathlib import Path

import click

from ikp_wb.cli import analyze, options
from ikp_wb.cli.output import on_terminal, write

SAMPLE = Path(__file__).parent.parent / "demo.ikp"
TRIAL = SAMPLE.with_name("demo_try.txt")
_STORY = "A real run of six slow kernels. `try` tested the top finding's fix: its kernel ran 25x as fast."


@click.command("demo")
@options.kernel
@click.option("--format", "form", type=click.Choice(analyze.FORMATS), help="Default: tui on a terminal, else text.")
@click.option("--full", is_flag=True, help="Add every finding, block and instruction.")
@options.output
@options.ascii_only
@click.pass_context
def command(context: click.Context, /, form: str | None, ascii_only: bool, **chosen: object) -> None:
    """Open a real recording of six slow kernels, and see the fix for its top finding tested."""
    report = partial(context.invoke, analyze.command, target=SAMPLE, form=form, ascii_only=ascii_only, **chosen)
    if chosen["pattern"] or chosen["output"] or form not in (None, "text"):
        report()
        return
    if on_terminal() and form is None:
        _browse(ascii_only)
    else:
        write([f"{_STORY} Its output follows the report.\n\n"], None)
        report()
    write(["\nThe top finding's fix, tested on the GPU that made the recording:\n\n", TRIAL.read_text()], None)


def _browse(ascii_only: bool) -> None:
    from ikp_wb import tui
    from ikp_wb.workbench.program import open_program

    program = open_program(SAMPLE)
    preface = f"{_STORY} q quits, and shows that test."
    tui.run(program, program.select(None), ascii_only=ascii_only, preface=preface)
