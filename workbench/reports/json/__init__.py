"""Our JSON, and the JSON formats of other tools."""
