"""Which source line an instruction counts under, of all those in its chain of inlined calls."""

import re
from collections import Counter
from collections.abc import Mapping
from functools import cached_property, lru_cache

from msgspec import Struct

from ikp_wb.disasm.elf.cubin import Routine
from ikp_wb.disasm.elf.lines import Chain, Frame
from ikp_wb.disasm.flow.loops import Loop
from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.errors import UsageError
from ikp_wb.workbench.support.figures import plural
from ikp_wb.workbench.targets.sources import Owner, is_library, owner_of

# For choosing the most telling line of a kernel that is all library code.
_LARGE_CALL = 0.1  # Of the function's instructions.
_MOST_OF_A_LOOP = 2 / 3
_NARROWER = 0.9  # A line with more of its function's code than this only hands the call on.

_DEEPEST_OFFERED = 5

_Body = tuple[str | None, Chain]  # An inlined function, and its call. One line can call several.


class FrameChoice(Struct, frozen=True):
    """A way to pick one frame from every chain."""

    name: str
    depth: int | None = None  # How many calls to go into from the kernel's own lines. None lets each chain decide.


MOST_TELLING = FrameChoice("most telling")
INNERMOST = FrameChoice("innermost", 1 << 20)
OUTERMOST = FrameChoice("outermost", 0)


def parse_frame(text: str) -> FrameChoice:
    """Return what `--frame` means."""
    named = {"telling": MOST_TELLING, "innermost": INNERMOST, "outermost": OUTERMOST}
    if text in named:
        return named[text]
    if not re.fullmatch(r"[0-9]{1,4}", text):
        raise UsageError(f"there is no frame '{text}'", "Give telling, innermost, outermost, or a number of calls.")
    return _calls_deep(int(text))


def _calls_deep(depth: int) -> FrameChoice:
    return FrameChoice(f"{plural(depth, 'call')} deep", depth)


class Attribution:
    def __init__(self, code: Function, choice: FrameChoice = MOST_TELLING) -> None:
        self.code = code
        self.choice = choice
        self._frames: dict[Chain, Frame | None] = {}
        self._loop_lines: dict[Loop, Frame | None] = {}

    def user_line(self, offset: Offset) -> Frame | None:
        """Return the chosen frame's line. By default that is the innermost line that is the user's, if there is one.

        A subroutine with no line of the user's, as ptxas's own are, has the line that calls it, where only one does.
        """
        frame = self._frame(offset)
        if frame and (self.choice is INNERMOST or not is_library(frame.file)):
            return frame
        calling = self._calling_lines.get(self.code.routine_of(offset))
        return calling if calling and not (frame and is_library(calling.file)) else frame

    def loop_line(self, loop: Loop) -> Frame | None:
        """Return the line of the loop statement, which is where its condition is tested."""
        if loop not in self._loop_lines:
            self._loop_lines[loop] = self._find_loop_line(loop)
        return self._loop_lines[loop]

    @cached_property
    def by_line(self) -> Mapping[tuple[str, int], list[Offset]]:
        """The instructions of each (file, line), in source order. Each counts once, at its `user_line`."""
        lines: dict[tuple[str, int], list[Offset]] = {}
        for offset in self.code.index_of if self.code.has_source else ():
            if frame := self.user_line(offset):
                lines.setdefault((frame.file, frame.line), []).append(offset)
        return dict(sorted(lines.items()))

    @cached_property
    def choices(self) -> tuple[FrameChoice, ...]:
        """The default, then the others from the innermost outward. With nothing inlined there is only the default."""
        deepest = max((len(_with_lines(chain)) for chain in self._chains), default=1) - 1
        depths = range(min(deepest - 1, _DEEPEST_OFFERED), 0, -1)
        return (MOST_TELLING, INNERMOST, *map(_calls_deep, depths), OUTERMOST) if deepest > 0 else (MOST_TELLING,)

    def size_of(self, call: Chain) -> int:
        """Return how many instructions an inlined call comes to. A call is the outer part of a chain."""
        return self._sizes[call]

    def _find_loop_line(self, loop: Loop) -> Frame | None:
        """A condition such as `tiles.is_valid()` is a call. The statement is in the function that has the body too."""
        test = self.code.loop_test(loop)
        line, chain = self.user_line(test), _with_lines(self.code.own_source(test))
        if self.choice is not MOST_TELLING or line not in chain[:-1]:
            return line or self.user_line(loop.header)
        sizes = self._sizes_in(loop)
        depths = range(chain.index(line), len(chain) - 1)
        return next((chain[depth] for depth in depths if 2 * sizes[chain[depth + 1 :]] > loop.size), chain[-1])

    def _sizes_in(self, loop: Loop) -> Counter[Chain]:
        return _by_call(Counter(map(self.code.own_source, self.code.offsets_in(loop))))

    def _frame(self, offset: Offset) -> Frame | None:
        chain = self.code.own_source(offset)
        if chain not in self._frames:
            self._frames[chain] = self._choose(_with_lines(chain))
        return self._frames[chain]

    def _choose(self, chain: Chain) -> Frame | None:
        if not chain:
            return None
        if self.choice.depth is not None:
            return chain[max(len(chain) - 1 - self.choice.depth, 0)]
        nearest = min(chain, key=lambda frame: owner_of(frame.file))
        if owner_of(nearest.file) is Owner.USER:
            return nearest
        return chain[-1] if owner_of(nearest.file) is Owner.TOOLKIT else self._most_telling(chain)

    def _most_telling(self, chain: Chain) -> Frame:
        """Go into a library's calls for as long as they are large or hold a loop.

        In a CUTLASS GEMM that passes the kernel's `collective_mainloop.mma(...)`, which holds the mainloop, and stops
        at `pipeline.consumer_wait(...)` inside it. The innermost frame, inline assembly, is the same for every wait.
        """
        best = call = chain[-1:]
        for depth in range(len(chain) - 2, -1, -1):
            is_large = self._sizes[call] > _LARGE_CALL * len(self.code.instructions)
            if not (is_large or call in self._holding_loops) or owner_of(chain[depth].file) is Owner.TOOLKIT:
                break
            call = chain[depth:]
            if self._sizes[call] < _NARROWER * min(self._sizes[best], self._body_sizes[_body_of(call)]):
                best = call
        return best[0]

    @cached_property
    def _chains(self) -> Counter[Chain]:
        return Counter(map(self.code.own_source, self.code.index_of))

    @cached_property
    def _sizes(self) -> Counter[Chain]:
        return _by_call(self._chains)

    @cached_property
    def _body_sizes(self) -> Counter[_Body]:
        sizes: Counter[_Body] = Counter()
        for call, size in self._sizes.items():
            sizes[_body_of(call)] += size
        return sizes

    @cached_property
    def _holding_loops(self) -> set[Chain]:
        calls: set[Chain] = set()
        for loop in self.code.loops:
            if loop not in self.code.spin_waits and self.code.loops.is_innermost(loop, ignoring=self.code.spin_waits):
                sizes = self._sizes_in(loop)
                calls.update(call for call, size in sizes.items() if size > _MOST_OF_A_LOOP * loop.size)
        return calls

    @cached_property
    def _calling_lines(self) -> dict[Routine, Frame | None]:
        lines = {routine: {self._frame(call.offset) for call in calls} for routine, calls in self.code.calls_to.items()}
        return {routine: frames.pop() for routine, frames in lines.items() if len(frames) == 1}


@lru_cache(maxsize=4096)
def _with_lines(chain: Chain) -> Chain:
    return tuple(frame for frame in chain if frame.line)


def _body_of(call: Chain) -> _Body:
    return call[0].function, call[1:]


def _by_call(chains: Mapping[Chain, int]) -> Counter[Chain]:
    """Count the instructions under each call."""
    sizes: Counter[Chain] = Counter()
    for chain, count in chains.items():
        frames = _with_lines(chain)
        for depth in range(len(frames)):
            sizes[frames[depth:]] += count
    return sizes
