"""Every topic, in the order of the reports."""

from ikp_wb.workbench.reports.topics import code, findings, limits, memory, metrics, ptx, reconvergence, spills, timing

TOPICS = tuple(module.TOPIC for module in (findings, limits, metrics, memory, spills, reconvergence, timing, ptx, code))
TABLES = {name: build for topic in TOPICS for name, build in topic.tables.items()}
