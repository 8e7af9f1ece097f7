"""`ikp-wb mcp`: the workbench's queries as tools for a coding agent.

`server` speaks the protocol, and hands each question to one `worker` process, which keeps targets open between them.
Cancelling a question, or passing the memory limit, ends that process, and the next question starts another.
"""
