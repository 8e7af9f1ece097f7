"""Capturing a launch, replaying it and trying variants, from Python."""

import json
import os
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, Self

from ikp_wb.workbench.errors import UsageError
from ikp_wb.workbench.experiments import trial
from ikp_wb.workbench.experiments.builds import Reshape
from ikp_wb.workbench.experiments.checks import Tolerance
from ikp_wb.workbench.experiments.results import Trial as _Trial
from ikp_wb.workbench.experiments.snapshots import DEFAULT_MAX_BYTES
from ikp_wb.workbench.program import Options
from ikp_wb.workbench.reports.json.report import encode
from ikp_wb.workbench.reports.text.experiments import trial_text
from ikp_wb.workbench.reports.trial_json import trial_json

PathLike = str | os.PathLike[str]
Sizes = int | Sequence[int]
Cache = Literal["cold", "warm"]


class Trial:
    """What `ikp-wb try` finds. Each variant has the attributes that its JSON has."""

    def __init__(self, result: _Trial) -> None:
        self._result = result
        self.baseline, self.variants, self.winner = result.baseline, result.variants, result.winner
        self.reproduction = result.reproduction
        self.warnings = list(result.warnings)

    def __repr__(self) -> str:
        return self.report()

    def report(self, format: str = "text", *, full: bool = False) -> str:
        """Return what `ikp-wb try --format FORMAT` prints."""
        if format not in ("text", "json"):
            raise UsageError(f"a trial has no format {format}", "Use text or json.")
        lines = [encode(trial_json(self._result))] if format == "json" else trial_text(self._result, full=full)
        return "".join(f"{line}\n" for line in lines)

    def to_dict(self) -> dict[str, Any]:
        keys: dict[str, Any] = json.loads(self.report("json"))
        return keys


class Experiment:
    """One kernel of a capture or a binary. In a `with` block the capture stays on the GPU between runs."""

    def __init__(
        self, path: PathLike, kernel: str | None = None, *, arch: str | None = None, timeout: float | None = None
    ) -> None:
        self._experiment = trial.Experiment(path, kernel, Options(arch=arch), seconds=timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    def close(self) -> None:
        self._experiment.close()

    def run(
        self,
        *builds: PathLike,
        max_registers: int | Iterable[int] = (),
        approximate_math: bool = False,
        grid: Sizes | None = None,
        block: Sizes | None = None,
        shared_bytes: int | None = None,
        tolerance: float | None = None,
        dtype: str | Sequence[str] | None = None,
        cache: Cache = "cold",
        compiler_flags: Iterable[str] = (),
        fixes: str | None = None,
    ) -> Trial:
        """Try the builds; the other arguments are the options of `ikp-wb try`. One that does not compile has failed."""
        request = trial.TryRequest(
            builds,
            [max_registers] if isinstance(max_registers, int) else list(max_registers),
            approximate_math,
            Reshape(_dimensions(grid), _dimensions(block), shared_bytes),
            Tolerance.of(tolerance, dtype),
            _cache(cache),
            _flags(compiler_flags),
            fixes,
        )
        return Trial(self._experiment.run(request))


def capture(
    command: Sequence[PathLike],
    kernel: str | None = None,
    output: PathLike = "launch.ikpc",
    *,
    launch: int | None = None,
    range: str | None = None,
    max_bytes: int = DEFAULT_MAX_BYTES,
    force: bool = False,
) -> Path:
    """Run a command as `ikp-wb capture` does, and return the capture's path. Call it from the main thread."""
    from ikp_wb.workbench.experiments.capturing import CaptureRequest, capture_launch

    if isinstance(command, str) or not command:
        raise UsageError("the command is a list of words", 'For example: ["python", "train.py"]')
    words = tuple(os.fspath(word) for word in command)
    request = CaptureRequest(words, kernel, Path(output), force, launch, max_bytes, range)
    captured = capture_launch(request, lambda _note: None)
    _warn(captured.warnings)
    return captured.path


def replay(
    capture: PathLike,
    output: PathLike = "deep.ikp",
    *,
    build: PathLike | None = None,
    grid: Sizes | None = None,
    block: Sizes | None = None,
    shared_bytes: int | None = None,
    tolerance: float | None = None,
    dtype: str | Sequence[str] | None = None,
    cache: Cache = "cold",
    compiler_flags: Iterable[str] = (),
    force: bool = False,
    trace_memory: bool = False,
) -> Path:
    """Measure a capture as `ikp-wb replay` does, and return the recording's path, for `open`."""
    from ikp_wb.workbench.experiments import replay as replaying
    from ikp_wb.workbench.experiments.tracing import TraceRequest

    request = replaying.ReplayRequest(
        Path(capture),
        Path(output),
        force,
        _cache(cache),
        build=build,
        reshape=Reshape(_dimensions(grid), _dimensions(block), shared_bytes),
        tolerance=Tolerance.of(tolerance, dtype),
        compiler_flags=_flags(compiler_flags),
        trace=TraceRequest() if trace_memory else None,
    )
    replayed = replaying.replay(request, lambda _note: None)
    _warn(replayed.warnings)
    return replayed.path


def _warn(notes: Iterable[str]) -> None:
    for note in notes:
        warnings.warn(note, stacklevel=3)


def _dimensions(sizes: Sizes | None) -> tuple[int, int, int] | None:
    if sizes is None:
        return None
    given = [sizes] if isinstance(sizes, int) else list(sizes)
    if not 1 <= len(given) <= 3:
        raise UsageError(f"{sizes} is no grid or block", "Give one to three sizes.")
    x, y, z = [*given, 1, 1][:3]
    return x, y, z


def _cache(cache: Cache) -> Cache:
    if cache not in ("cold", "warm"):
        raise UsageError(f"the cache cannot be {cache!r}", "Use cold or warm.")
    return cache


def _flags(flags: Iterable[str]) -> list[str]:
    return flags.split() if isinstance(flags, str) else list(flags)
