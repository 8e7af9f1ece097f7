"""What can go wrong while reading a binary."""


class DisasmError(Exception):
    """A failure that the user can act on: `str(error)` says what happened, `hint` what to do."""

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message)
        self.hint = hint


class BadInputError(DisasmError):
    """A file is missing, damaged, foreign or past a limit."""


class ToolError(DisasmError):
    """nvdisasm or a compiler is missing, failed, or gave no answer."""


class OverrunError(ToolError):
    """A tool was stopped at its time limit. Trying it again on the same input would cost as much."""
