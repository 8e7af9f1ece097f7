"""The TUI of `ikp-wb diff`."""
