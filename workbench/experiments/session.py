"""A capture on the GPU, kept ready across variants, and made ready again after one that ends the process."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from ikp_wb.disasm.elf.cubin import Cubin
from ikp_wb.disasm.elf.parameters import parameter_layout
from ikp_wb.workbench.captures.model import Capture, CaptureError
from ikp_wb.workbench.experiments.checks import Cache, Check, Reproduction, Tolerance
from ikp_wb.workbench.experiments.layout import Buffer, Layout, plan_layout
from ikp_wb.workbench.experiments.obstacles import likely_cause, uses_atomics
from ikp_wb.workbench.experiments.statistics import rounds_for
from ikp_wb.workbench.experiments.worker.client import SECONDS, Worker
from ikp_wb.workbench.experiments.worker.protocol import Code, DriverError
from ikp_wb.workbench.model.gpu import Gpu

FIRST_RUN_SECONDS = 60.0
_ORIGINAL, _VARIANT = 0, 1
_SLOWEST = 100  # Times the original's time, past which a variant is taken to hang.
_SPARE_SECONDS = 3
_OVERHEAD_NS = 300_000  # Of restoring memory and flushing the cache, for each launch.


def layout_of(capture: Capture) -> Layout:
    parameters = parameter_layout(Cubin(capture.cubin, "the capture"), capture.manifest.kernel)
    return plan_layout(capture.manifest, [parameter.offset for parameter in parameters])


def load_and_run(worker: Worker, capture: Capture, layout: Layout, seconds: float = FIRST_RUN_SECONDS) -> float:
    """Put a capture on a started worker, and launch it. Return its nanoseconds, with what loading adds left out."""
    worker.call("load", capture, layout)
    try:
        return float(min(worker.call("run", _ORIGINAL, seconds=seconds) for _ in range(2)))
    except DriverError as error:
        raise DriverError(f"the captured launch does not replay ({error}): {likely_cause(capture)}") from error


def reproduction_of(worker: Worker, capture: Capture) -> Reproduction:
    """Find how well the loaded capture's own code repeats it. The code is disassembled only if that decides it."""
    reproduction: Reproduction = worker.call("conclude", worker.call("learn") and uses_atomics(capture))
    return reproduction


@dataclass(frozen=True, slots=True)
class Measured:
    check: Check
    # Of launches in turns, and empty if the output is wrong.
    baseline_ns: Sequence[float] = ()
    variant_ns: Sequence[float] = ()


class Session:
    """Use it in a `with` block, from one thread at a time."""

    def __init__(
        self, capture: Capture, *, seconds: float | None = None, environment: Mapping[str, str] | None = None
    ) -> None:
        """`seconds` is the limit for one launch. By default it follows from the original's time."""
        self._capture, self._seconds = capture, seconds
        self.worker = Worker(environment)
        self._reproduction: Reproduction | None = None
        self._ready = self._exposed = False
        self.original_ns = 0.0
        self._outputs: dict[Buffer, bool] = {}  # Whether the launch writes each buffer that it seemed to leave alone.
        self.gpu = Gpu("")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    def close(self) -> None:
        self.worker.kill()

    def prepare(self) -> Reproduction:
        """Load the capture, if it is not loaded, and return how well the original code repeats it."""
        if self._ready and self._reproduction and self.worker.is_alive:
            return self._reproduction
        if self._ready or not self.worker.is_alive:
            self.worker = self.worker.successor()
        self._ready = self._exposed = False
        layout = layout_of(self._capture)
        try:
            self.gpu = self.worker.call("start", layout.spans)
            self.original_ns = load_and_run(self.worker, self._capture, layout, self._seconds or FIRST_RUN_SECONDS)
            reproduction = reproduction_of(self.worker, self._capture)
        except CaptureError:
            self.worker.kill()
            raise
        self._reproduction, self._ready = reproduction, True
        return reproduction

    @property
    def has_output(self) -> bool:
        """Whether the launch is known to write any memory."""
        return bool(self._reproduction and self._reproduction.changed_bytes) or any(self._outputs.values())

    def expose_outputs(self) -> None:
        """Find what the launch writes without changing it, so that a variant that leaves it unwritten is caught."""
        while self.prepare() and not self._exposed:
            for buffer in self.worker.call("unchanged_buffers"):
                if self._outputs.get(buffer, True):
                    try:
                        self._outputs[buffer] = self.worker.call("expose", buffer, seconds=self._limit(launches=4))
                    except DriverError:  # It is an input, and the kernel did not survive the change.
                        self._outputs[buffer] = False
                        break
            else:
                self._exposed = True

    def time_original(self, cache: Cache) -> Sequence[float]:
        self.prepare()
        times: list[list[float]] = self.worker.call("time", [_ORIGINAL], self._rounds(0), cache)
        return times[0]

    def measure(self, code: Code, tolerance: Tolerance | None, cache: Cache) -> Measured:
        """Check a variant's output, and time it if that is right. Raises DriverError if it faults or hangs."""
        self.worker.call("add", _VARIANT, code)
        self.worker.call("run", _VARIANT, seconds=self._limit())
        check: Check = self.worker.call("check", tolerance)
        if check.correct:
            # A race may show in one launch and not in another.
            variant_ns = self.worker.call("run", _VARIANT, seconds=self._limit())
            check = self.worker.call("check", tolerance)
        times = []
        if check.correct:
            rounds = self._rounds(variant_ns)
            seconds = self._limit() + 10 * rounds * (self.original_ns + variant_ns + _OVERHEAD_NS) / 1e9
            times = self.worker.call("time", [_ORIGINAL, _VARIANT], rounds, cache, seconds=max(seconds, 30))
        self.worker.call("remove", _VARIANT)
        return Measured(check, *times)

    def _rounds(self, variant_ns: float) -> int:
        return rounds_for(self.original_ns + variant_ns + 2 * _OVERHEAD_NS)

    def _limit(self, launches: int = 1) -> float:
        if self._seconds:
            return self._seconds * launches
        return min(_SPARE_SECONDS + _SLOWEST * self.original_ns / 1e9, SECONDS) * min(launches, 2)
