"""From a mangled symbol to a name that people can read."""
