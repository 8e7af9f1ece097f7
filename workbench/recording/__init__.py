"""What `ikp-wb record` writes, and how it is read. docs/reference/recording-format.md describes the files."""

from ikp_wb.workbench.recording.files import is_recording
from ikp_wb.workbench.recording.profile import read_recording

__all__ = ["is_recording", "read_recording"]
