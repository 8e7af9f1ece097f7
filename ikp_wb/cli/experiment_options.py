"""The options that `capture`, `record --deep`, `replay` and `try` share."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

import click

from ikp_wb.workbench.experiments.checks import ELEMENT_TYPES

if TYPE_CHECKING:
    from ikp_wb.workbench.captures.model import Dimensions

Command = TypeVar("Command", bound=Callable[..., object])

_UNITS = {"": 1, "K": 10**3, "M": 10**6, "G": 10**9, "T": 10**12, "KI": 2**10, "MI": 2**20, "GI": 2**30, "TI": 2**40}


def _size(_context: click.Context, _option: click.Parameter, text: str) -> int:
    found = re.fullmatch(r"(\d{1,15}(?:\.\d{1,9})?) ?((?:[KMGT]I?)?)B?", text.strip().upper())
    if not found:
        raise click.BadParameter(f"'{text}' is no size such as 500MB or 16GB")
    return int(float(found[1]) * _UNITS[found[2]])


def _dimensions(_context: click.Context, _option: click.Parameter, text: str | None) -> "Dimensions | None":
    if text is None:
        return None
    if not re.fullmatch(r"\d{1,10}([x,]\d{1,10}){0,2}", text):
        raise click.BadParameter(f"'{text}' is no size such as 256 or 32x8")
    x, y, z = [*map(int, re.split("[x,]", text)), 1, 1][:3]
    return x, y, z


max_size = click.option(
    "--max-size",
    default="4GB",
    show_default=True,
    callback=_size,
    metavar="SIZE",
    help="Refuse to capture a launch that can reach more memory in use than this.",
)
cache = click.option(
    "--cache",
    type=click.Choice(["cold", "warm"]),
    default="cold",
    show_default=True,
    help="Flush the GPU's cache before each launch, or leave it as the launch before did.",
)


def build_options(command: Command) -> Command:
    """Add the options that say how another build is launched and judged."""
    for option in (
        click.option(
            "--dtype",
            multiple=True,
            metavar="[N=]TYPE",
            help=f"The output's element type, or that of parameter N's buffer: {', '.join(ELEMENT_TYPES)}.",
        ),
        click.option("--tolerance", type=float, metavar="R", help="Allow this relative error in the output."),
        click.option("--shared-bytes", type=click.IntRange(min=0), metavar="N", help="Other dynamic shared memory."),
        click.option("--block", callback=_dimensions, metavar="X[xY[xZ]]", help="Launch with this block."),
        click.option("--grid", callback=_dimensions, metavar="X[xY[xZ]]", help="Launch with this grid."),
    ):
        command = option(command)
    return command
