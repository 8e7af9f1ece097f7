"""The timeline as a pane of the function screen, from which Enter goes to a region's code."""

from collections.abc import Iterator
from typing import ClassVar

from ikp_wb.tui.explain import Entry, Explanation
from ikp_wb.tui.look.ink import Ink
from ikp_wb.tui.panes.pane import RowPane
from ikp_wb.tui.state.session import Selection, Session
from ikp_wb.tui.timeline.view import ZOOM_KEYS, TimelineView
from ikp_wb.workbench.analysis.measured.timing import Timing
from ikp_wb.workbench.analysis.measured.timing.launch import LaunchTiming, RegionTime
from ikp_wb.workbench.reports.topics.timing_text import headline, sparkline, spread_text
from ikp_wb.workbench.support.figures import format_duration, format_rate, format_share


class TimelinePane(RowPane, TimelineView):
    """For a function whose `timing` is not None."""

    KEYS_HINT: ClassVar[str] = f"Enter code  i detail  {ZOOM_KEYS}  [/] launch"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        timing = session.analysis.timing
        assert timing is not None
        self._timing: Timing = timing
        self.open(timing.launches)

    def sync(self) -> None:
        self.show(self.row or 0)

    def status(self) -> str:
        return headline(self.picture.launch)

    def moved(self, row: int) -> None:
        if place := self._place():
            self.session.move(self._timing.entries[place.label], place)
        else:
            self.session.on_change()

    def entered(self, row: int) -> None:
        if place := self._place():
            self.session.jump(self._timing.entries[place.label], place)
        else:
            self.session.say("This build has no code under that region's name")

    def _place(self) -> Selection | None:
        region = self._timing.code.get(visit.region) if (visit := self.visit) else None
        return Selection(visit.region, region.offsets or region.possible) if visit and region else None

    def explain(self) -> Explanation:
        launch = self.picture.launch
        entries: list[Entry] = []
        if self.row is not None and (visit := self.visit):
            track = self.picture.tracks[self.row]
            place = f"block {launch.timeline.block_label(track.block)}, warp {track.warp}"
            place += "" if track.sm is None else f", SM {track.sm}"
            entries.append((None, [(visit.region, Ink.STRONG), (f"  {place}", Ink.DIM)]))
            entries += [(label, [(text, Ink.TEXT)]) for label, text in _facts(launch, launch.region(visit.region))]
        entries += [("note", [(note, Ink.WARN)]) for note in launch.notes]
        return entries


def _facts(launch: LaunchTiming, region: RegionTime) -> Iterator[tuple[str, str]]:
    times = region.durations
    yield "visits", f"{times.count:,}, mean {format_duration(times.mean)}, {format_share(region.share)} of the time"
    yield "tail", ", ".join(f"p{percent} {format_duration(times.percentile(percent))}" for percent in (50, 90, 99))
    picture = sparkline(times, launch.timeline.resolution_ns, "▁▂▃▄▅▆▇█")
    yield "histogram", f"{format_duration(times.minimum)} {picture} {format_duration(times.maximum)}"
    yield "by warp", spread_text(region.over_warps)
    if region.over_sms:
        yield "by SM", spread_text(region.over_sms)
    pairs = [pair for pair in launch.overlaps if pair.region == region.name and not pair.nested]
    if pairs:
        yield "overlaps", ", ".join(f"{pair.other} {format_share(pair.fraction)}" for pair in pairs)
    if region.rates and (rate := region.rates.device):
        of_dram, of_flops = region.rates.of_peak(launch.peak)
        yield "requests", f"{format_rate(rate.bytes_per_second, 'B')}, {format_share(of_dram)} of DRAM's peak"
        yield "computes", f"{format_rate(rate.flops_per_second, 'FLOP')}, {format_share(of_flops)} of the peak"
