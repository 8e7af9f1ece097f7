"""The options of `ikp-wb record` that concern builds with -DIKP_WB_TIMING."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

_MOST_EVENTS = 1 << 24

_OPTIONS = (
    click.option(
        "--timing-blocks",
        metavar="BLOCKS",
        default="spread",
        show_default=True,
        help="In a -DIKP_WB_TIMING build, the blocks to time: spread (64 or more, evenly over the grid), all, "
        "or a list such as 0,8-15,100-:50. A 3D grid is numbered with x fastest.",
    ),
    click.option(
        "--timing-capacity",
        type=click.IntRange(2, _MOST_EVENTS),
        metavar="N",
        help="Events kept for each warp, two to a visit. Default: 4,096, or what fits in 256 MiB.",
    ),
    click.option(
        "--timing-launches",
        type=click.IntRange(min=0),
        metavar="N",
        default=1,
        show_default=True,
        help="Time N launches of each kernel, after the counted ones.",
    ),
    click.option(
        "--timing-skip", type=click.IntRange(min=0), metavar="N", default=0, help="Time none of the first N launches."
    ),
    click.option(
        "--pm",
        is_flag=True,
        help="Sample DRAM traffic during timed launches, in place of stall samples.",
    ),
    click.option(
        "--pm-interval",
        type=click.IntRange(1, 1_000_000),
        metavar="US",
        default=5,
        show_default=True,
        help="Microseconds between the samples of --pm.",
    ),
)


def timing_options(command: Callable[..., int]) -> Callable[..., int]:
    """Add the options, and hand them to the command as one `timing` argument."""

    @wraps(command)
    def with_timing(
        timing_blocks: str,
        timing_capacity: int | None,
        timing_launches: int,
        timing_skip: int,
        pm: bool,
        pm_interval: int,
        **others: Any,
    ) -> int:
        from ikp_wb.workbench.record.timing import TimingOptions

        interval_ns = pm_interval * 1000 if pm else None
        timing = TimingOptions(timing_blocks, timing_capacity, timing_launches, timing_skip, interval_ns)
        return command(timing=timing, **others)

    decorated: Callable[..., int] = with_timing
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated
