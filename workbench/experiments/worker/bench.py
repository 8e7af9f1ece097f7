"""One captured launch on the GPU, and the builds of its kernel. Build 0 is the original."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ikp_wb.workbench.captures.model import Capture, CaptureError
from ikp_wb.workbench.experiments.checks import Cache, Check, Fidelity, Reproduction, Tolerance
from ikp_wb.workbench.experiments.layout import Buffer, Layout
from ikp_wb.workbench.experiments.outputs import Learner, Leeway, judge
from ikp_wb.workbench.experiments.worker.addresses import Move, moved_address, with_pointers_moved
from ikp_wb.workbench.experiments.worker.counters import read_counters
from ikp_wb.workbench.experiments.worker.driver import Device, Kernel, Module, call, configure, copy, synchronize
from ikp_wb.workbench.experiments.worker.memory import Memory
from ikp_wb.workbench.experiments.worker.protocol import Code

_RUNS_IF_EXACT, _RUNS_IF_NOT = 4, 8


@dataclass(frozen=True, slots=True)
class _Variable:
    own: int  # Its address in one build.
    offset: int  # Among the packed variables.
    size: int


@dataclass(frozen=True, slots=True)
class _Build:
    module: Module
    kernel: Kernel
    variables: Sequence[_Variable]
    moves: Sequence[Move]  # Of the variables that something points to.


class Bench:
    def __init__(self, gpu: Device, capture: Capture, layout: Layout, moves: Sequence[Move]) -> None:
        self._gpu, self._layout, self._moves = gpu, layout, moves
        self._builds: dict[int, _Build] = {}
        self._learner = Learner()
        self._leeways: dict[Buffer, Leeway] = {}
        self._order = random.Random(0)
        manifest = capture.manifest
        if gpu.sm // 10 != manifest.sm // 10:
            raise CaptureError(
                f"the capture's code is for sm_{manifest.sm}, and this GPU ({gpu.description.name}) is sm_{gpu.sm}",
                "Replay it on a GPU of that kind; CUDA_VISIBLE_DEVICES chooses one",
            )
        self.add(0, Code(capture.cubin, manifest.kernel, manifest.launch))
        self._memory = Memory(gpu, capture, layout, moves, self._builds[0].moves)

    def close(self) -> None:
        """Free the memory. The code stays, since a collector may still hold samples of it."""
        synchronize()
        self._memory.free()

    def add(self, number: int, code: Code) -> None:
        module = Module(code.cubin)
        function = module.function(code.kernel)
        variables, moves = [], []
        for region, offset in self._layout.variables:
            found = module.variable(region.symbol or "")
            if found and found[1] == region.size:
                variables.append(_Variable(found[0], offset, region.size))
                if region.reached != "module":
                    moves.append(Move(region.address, region.end, found[0]))
        configure(function, code.launch.shared_bytes, code.launch.function_attributes)
        parameters = with_pointers_moved(code.launch.parameters, 0, [*moves, *self._moves]).tobytes()
        kernel = Kernel(function, replace(code.launch, parameters=parameters))
        self._builds[number] = _Build(module, kernel, variables, moves)

    def buffer_addresses(self, number: int) -> list[int | None]:
        """Return where a build finds each of the layout's buffers; None for a variable that it does not have."""
        variables = {each.offset: each.own for each in self._builds[number].variables}
        addresses = []
        for buffer in self._layout.buffers:
            area = self._layout.areas[buffer.area]
            in_place = moved_address(area.address, self._moves) + buffer.start
            addresses.append(variables.get(buffer.start) if area.kind == "variables" else in_place)
        return addresses

    def remove(self, number: int) -> None:
        self._builds.pop(number).module.unload()

    def run(self, number: int) -> float:
        """Launch a build once on the captured memory, and return the nanoseconds that it took."""
        self._memory.restore()
        return self._run_as_is(self._builds[number])

    def _run_as_is(self, build: _Build) -> float:
        for each in build.variables:
            copy(each.own, self._memory.variables + each.offset, each.size)
        stopwatch = _Stopwatch()
        self._gpu.hold_queue()
        stopwatch.time(build.kernel)
        for each in build.variables:
            copy(self._memory.variables + each.offset, each.own, each.size)
        return stopwatch.read()

    def check(self, tolerance: Tolerance | None) -> Check:
        """Judge the output of the last `run`."""
        return judge(self._memory.differences(), self._leeways, tolerance)

    def learn(self) -> bool:
        """Run the original until it is clear how well it repeats the capture. Return whether `has_atomics` matters."""
        learner = self._learner
        while learner.runs < (_RUNS_IF_NOT if learner.saw_difference else _RUNS_IF_EXACT):
            self.run(0)
            learner.add_run(self._memory.differences())
        return learner.repeats_rounding

    def conclude(self, has_atomics: bool) -> Reproduction:
        """Return what `learn` found. Later checks allow what the original varies by."""
        reproduction, self._leeways = self._learner.conclude(self._memory.changed_bytes, has_atomics=has_atomics)
        if reproduction.fidelity is Fidelity.DIFFERS:
            self._memory.expect_as_is()
        return reproduction

    def unchanged_buffers(self) -> list[Buffer]:
        return [each for each in self._layout.buffers if each.pointed_to and self._memory.is_unchanged(each)]

    def expose(self, buffer: Buffer) -> bool:
        """Spoil what the launch writes in a buffer that it seemed to leave alone. Return whether it writes there.

        A launch in a loop often finds its own results in place, and then a variant that did nothing would pass.
        The buffer is flipped, the original runs, and it is flipped back: only what was written is now wrong.
        """
        memory = self._memory
        for boldly in (False, True):
            memory.restore()
            memory.flip(buffer, boldly=boldly)
            self._run_as_is(self._builds[0])
            memory.flip(buffer, boldly=boldly)
            if memory.is_as_before(buffer):
                return False
            memory.start_from(buffer, as_is=True)
            self.run(0)
            if not self.check(None).correct:  # It reads there too.
                memory.start_from(buffer, as_is=False)
                return False
        memory.find_changes()
        return True

    def time(self, numbers: Sequence[int], rounds: int, cache: Cache) -> list[list[float]]:
        """Return each build's times. A round launches each once, in an order that favours none."""
        self._memory.restore()
        stopwatches: list[list[_Stopwatch]] = [[_Stopwatch() for _ in range(rounds)] for _ in numbers]
        for turn in range(rounds):
            for index in self._order.sample(range(len(numbers)), len(numbers)):
                build = self._builds[numbers[index]]
                self._prepare(build, cache)
                self._gpu.hold_queue()
                stopwatches[index][turn].time(build.kernel)
        return [[each.read() for each in own] for own in stopwatches]

    def repeat(self, number: int, launches: int, cache: Cache) -> None:
        """Launch a build for a collector to measure."""
        build = self._builds[number]
        self._memory.restore()
        self._copy_variables(build, range(1 << 62))
        for _ in range(launches):
            self._reset(build)
            if cache == "cold":
                self._gpu.flush_caches()
            build.kernel.launch()
        synchronize()

    def counters(self, number: int, cache: Cache, library: str) -> dict[str, float]:
        """Return the hardware counters of a build that has run, by NVIDIA's names."""
        build = self._builds[number]

        def prepare() -> None:
            self._prepare(build, cache)
            if cache == "cold":
                self._gpu.empty_caches()
            synchronize()

        return read_counters(library, int(self._gpu.context), prepare, build.kernel.launch)

    def _prepare(self, build: _Build, cache: Cache) -> None:
        self._reset(build)
        if cache == "cold":
            self._gpu.flush_caches()
        else:
            build.kernel.launch()
            self._reset(build)

    def _reset(self, build: _Build) -> None:
        self._memory.restore(only_written=True)
        if build.variables:
            self._copy_variables(build, self._memory.written_variables)

    def _copy_variables(self, build: _Build, within: range) -> None:
        for each in build.variables:
            if each.offset < within.stop and within.start < each.offset + each.size:
                copy(each.own, self._memory.variables + each.offset, each.size)


class _Stopwatch:
    def __init__(self) -> None:
        self._start, self._stop = call("cuEventCreate", 0), call("cuEventCreate", 0)

    def time(self, kernel: Kernel) -> None:
        call("cuEventRecord", self._start, 0)
        kernel.launch()
        call("cuEventRecord", self._stop, 0)

    def read(self) -> float:
        """Wait for the launch, and return its nanoseconds. It can be read once."""
        call("cuEventSynchronize", self._stop)
        milliseconds: float = call("cuEventElapsedTime", self._start, self._stop)
        call("cuEventDestroy", self._start)
        call("cuEventDestroy", self._stop)
        return milliseconds * 1e6
