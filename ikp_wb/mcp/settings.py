"""What the server was started with, and the paths that this lets it use."""

from pathlib import Path

from msgspec import Struct

from ikp_wb.workbench.errors import UsageError


class Settings(Struct, frozen=True):
    roots: tuple[str, ...]  # Absolute, with no links in them. A relative path starts at the first.
    allow_run: bool = False
    max_memory_bytes: int = 2 << 30

    def inside(self, path: str | Path) -> Path:
        """Return the path with its links followed, if that lies under a root."""
        try:
            resolved = Path(self.roots[0], path).resolve()
        except (OSError, ValueError, RuntimeError) as error:
            raise UsageError(f"{path!r} is not a usable path: {error}") from error
        if not any(resolved.is_relative_to(root) for root in self.roots):
            hint = f"It may use {', '.join(self.roots)}. To add a folder, name it in the server's configuration."
            raise UsageError(f"{path} is outside the folders that this server was started with", hint)
        return resolved
