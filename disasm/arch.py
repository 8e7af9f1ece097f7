"""GPU architectures by name: sm_90, the arch-specific sm_90a, the family-specific sm_100f."""

import re
from dataclasses import dataclass

from ikp_wb.disasm.errors import BadInputError

_NAME = re.compile(r"(?:sm_?|compute_)?(\d{1,10})\.?(\d)([af]?)")


@dataclass(frozen=True, slots=True, order=True)
class Arch:
    sm: int
    suffix: str = ""

    @classmethod
    def parse(cls, name: str) -> "Arch":
        """Read any usual spelling: sm_90a, sm90, compute_90, 90 or 9.0."""
        if (match := _NAME.fullmatch(name.strip().lower())) is None:
            raise BadInputError(f"'{name}' is not an architecture", "Write it like sm_90 or sm_100a.")
        return cls(int(match[1] + match[2]), match[3])

    def __str__(self) -> str:
        return f"sm_{self.sm}{self.suffix}"

    def includes(self, other: "Arch") -> bool:
        """Asking for sm_90 also asks for sm_90a."""
        return self.sm == other.sm and self.suffix in ("", other.suffix)

    def assembled_for(self, wanted: "Arch") -> "Arch | None":
        """Return what PTX of this target becomes on `wanted`, or None if it cannot run there."""
        if self.sm == wanted.sm:
            return wanted if wanted.suffix and self.suffix != "a" else self
        if self.sm > wanted.sm or self.suffix == "a":
            return None
        if self.suffix == "f":
            return Arch(wanted.sm, wanted.suffix or "f") if self.sm // 10 == wanted.sm // 10 else None
        return wanted
