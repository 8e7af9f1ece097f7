"""The timing flags of `ikp-wb record`, as the collector's settings."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from ikp_wb.workbench.errors import UsageError
from ikp_wb.workbench.model.timeline.blocks import parse_blocks

if TYPE_CHECKING:
    from ikp_wb.workbench.record.request import Request

SPREAD = "spread"


@dataclass(frozen=True, slots=True)
class TimingOptions:
    blocks: str = SPREAD
    capacity: int | None = None  # Events for each warp.
    launches: int = 1
    skip: int = 0
    pm_interval_ns: int | None = None  # None without --pm.

    def applied_to(self, request: "Request", say: Callable[[str], None]) -> "Request":
        request = replace(request, settings={**request.settings, **self.settings()})
        if self.pm_interval_ns is None:
            return request
        if request.counts == "nvbit" or self.launches == 0:
            raise UsageError(
                "--pm samples timed launches, and there are none with --counts nvbit or --timing-launches 0"
            )
        from ikp_wb.workbench.record.pm import pm_companion

        say("PM sampling cannot run beside PC sampling, so this run takes no stall samples")
        return replace(request, samples=False, companion=partial(pm_companion, interval_ns=self.pm_interval_ns))

    def settings(self) -> dict[str, str]:
        """Return what native/timing/plan.h reads."""
        settings: dict[str, int | str] = {"LAUNCHES": self.launches, "SKIP": self.skip, "CAPACITY": self.capacity or 0}
        if self.blocks != SPREAD:
            try:
                cover = parse_blocks(self.blocks).cover()
            except ValueError as error:
                raise UsageError(f"--timing-blocks: {error}", f"Give '{SPREAD}', 'all', or a list: 0,8-15") from error
            settings |= {"BLOCKS": self.blocks, "FIRST_BLOCK": cover[0], "LAST_BLOCK": cover[-1]}
            settings["BLOCK_STEP"] = cover.step
        return {f"TIMING_{name}": str(value) for name, value in settings.items()}
