"""The timeline: a row for each warp, and time from left to right."""

from ikp_wb.tui.timeline.pane import TimelinePane

__all__ = ["TimelinePane"]
