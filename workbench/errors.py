"""What can go wrong above the binary, and the one tuple that catches every layer's errors."""

from ikp_wb.disasm.errors import DisasmError
from ikp_wb.native.errors import NativeError


class WorkbenchError(Exception):
    """A failure that the user can act on: `str(error)` says what happened, `hint` what to do."""

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message)
        self.hint = hint


class UsageError(WorkbenchError):
    """An option's value makes no sense, or selects nothing."""


class ProfileError(WorkbenchError):
    """A profile or recording cannot be read."""


class BuildMismatchError(ProfileError):
    """A profile was taken from other code than the target's."""


class MissingExtraError(WorkbenchError):
    """An optional dependency is needed and is not installed."""

    def __init__(self, purpose: str, extra: str) -> None:
        super().__init__(f"{purpose} needs the '{extra}' extra", f"In ikp-wb's folder, run: pip install '.[{extra}]'")


USER_ERRORS = (WorkbenchError, DisasmError, NativeError)
