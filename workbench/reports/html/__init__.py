"""The HTML report: one file, to attach to a review."""

from ikp_wb.workbench.reports.html.page import render_html

__all__ = ["render_html"]
