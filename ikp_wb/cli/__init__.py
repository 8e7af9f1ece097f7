"""The `ikp-wb` command. Each verb is a module with a `command`, which imports what it needs only when it runs."""

import errno
import gc
import os
import signal
import sys
from importlib import import_module
from pathlib import Path
from typing import NoReturn

import click

from ikp_wb.cli.streams import abandon_stdout, steady_streams
from ikp_wb.workbench.errors import USER_ERRORS
from ikp_wb.workbench.support.text import printable
from ikp_wb.workbench.version import __version__

VERBS = ("analyze", "show", "list", "record", "capture", "replay", "try", "diff", "check", "mcp", "doctor", "demo")
EXIT_BAD_INPUT = 2
EXIT_INTERRUPTED = 130
EXIT_CLOSED_PIPE = 141


class _Verbs(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*VERBS]  # Importing the verb `list` takes that name here.

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in VERBS:
            return None
        command: click.Command = import_module(f"ikp_wb.cli.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            status = super().invoke(ctx)
            sys.stdout.flush()
        except BrokenPipeError:
            # click would exit with 1, which means that a check failed.
            abandon_stdout()
            return EXIT_CLOSED_PIPE
        return status


def _print_include_dir(context: click.Context, _option: click.Parameter, asked: bool) -> None:
    if asked and not context.resilient_parsing:
        from ikp_wb import native

        click.echo(Path(native.__file__).parent / "include")
        context.exit()


@click.group(cls=_Verbs, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, message="ikp-wb %(version)s")
@click.option(
    "--include-dir",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_print_include_dir,
    help="Print the folder that holds <ikp_wb/region.cuh>, for nvcc -I.",
)
def cli() -> None:
    """Explain where a CUDA kernel spills, where its warps split and join, and what each phase costs."""


def main() -> NoReturn:
    """Run a verb. This is the one place that turns errors into messages and exit codes."""
    steady_streams()
    # A library's analysis makes millions of small objects and few cycles; at its usual pace the collector doubles it.
    gc.set_threshold(100_000, 4, 4)
    # Unwinding stops nvdisasm, and removes unpacked files and a half-written report. Under nohup, SIGHUP stays ignored.
    for ending in (signal.SIGHUP, signal.SIGTERM):
        if signal.getsignal(ending) is signal.SIG_DFL:
            signal.signal(ending, lambda number, _frame: sys.exit(128 + number))
    try:
        status = cli.main(prog_name="ikp-wb", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        sys.exit(EXIT_BAD_INPUT)
    except (click.Abort, KeyboardInterrupt):
        sys.exit(EXIT_INTERRUPTED)
    except USER_ERRORS as error:
        _fail(str(error), error.hint)
    except OSError as error:
        abandon_stdout()
        name = error.filename or ("standard output" if error.errno == errno.EBADF else None)
        _fail(f"{name}: {error.strerror}" if name else str(error))
    except Exception as error:
        if os.environ.get("IKP_WB_DEBUG"):
            raise
        _fail(f"internal error: {error!r}", "This is a bug in ikp-wb; IKP_WB_DEBUG=1 shows where.")
    gc.freeze()
    sys.exit(status if isinstance(status, int) else 0)


def _fail(message: str, hint: str | None = None) -> NoReturn:
    text = f"{message.rstrip('.')}. {hint}" if hint else message
    click.echo("ikp-wb: error: " + "\n".join(map(printable, text.split("\n"))), err=True)
    sys.exit(EXIT_BAD_INPUT)
