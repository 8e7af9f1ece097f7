"""What the user asked `record` for."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ikp_wb.workbench.recording.model import Recording

DEFAULT_OUTPUT = Path("run.ikp")


@dataclass(frozen=True, slots=True)
class Request:
    command: tuple[str, ...]
    output: Path = DEFAULT_OUTPUT
    force: bool = False
    kernel: str | None = None
    counts: Literal["cupti", "nvbit", "none"] = "cupti"
    launches: int = 1
    samples: bool = True
    period: int | None = None  # The power of two; the collector picks one if this is None.
    embed_source: bool = False
    range: str | None = None  # Observe only inside the NVTX ranges of this name.
    whole_run: bool = False  # Neither skim, back off to windows nor follow cudaProfilerStart.
    settings: Mapping[str, str] = field(default_factory=dict)  # More for the collector: NAME becomes IKP_WB_NAME.
    meanwhile: Callable[[], object] = lambda: None  # Called once the command has started.
    # Entered while the command runs, with the spool folder, by whatever measures from outside the program.
    # It gives variables to add to the command's environment.
    companion: Callable[[Path], AbstractContextManager[Mapping[str, str]]] = lambda _folder: nullcontext({})
    # Called after the command, with the recording and the spool folder. It returns the one to write, and warnings.
    finish: Callable[[Recording, Path], tuple[Recording, list[str]]] = lambda recording, _folder: (recording, [])
