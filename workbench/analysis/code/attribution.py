"""Which source line an instruction counts under, of all those in its chain of inlined calls."""

from collections.abc import Mapping
from functools import cached_property, lru_cache

from ikp_wb.disasm.elf.cubin import Routine
from ikp_wb.disasm.elf.lines import Chain, Frame
from ikp_wb.disasm.flow.loops import Loop
from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.targets.sources import Owner, is_library, owner_of


class Attribution:
    def __init__(self, code: Function) -> None:
        self.code = code

    def user_line(self, offset: Offset) -> Frame | None:
        """Return the innermost line that is the user's; failing that a library's, and last the toolkit's.

        A subroutine with no line of the user's, as ptxas's own are, has the line that calls it, where only one does.
        """
        frame = _user_frame(self.code.own_source(offset))
        if frame and not is_library(frame.file):
            return frame
        calling = self._calling_lines.get(self.code.routine_of(offset))
        return calling if calling and not (frame and is_library(calling.file)) else frame

    def loop_line(self, loop: Loop) -> Frame | None:
        """Return the line of the loop statement, which is where its last backward branch comes from."""
        latches = [self.code.cfg.by_start[latch].last for latch in loop.latches]
        conditional = [latch for latch in latches if latch.guard or len(latch.operands) > 1]
        return self.user_line((conditional or latches)[-1].offset) or self.user_line(loop.header)

    @cached_property
    def by_line(self) -> Mapping[tuple[str, int], list[Offset]]:
        """The instructions of each (file, line), in source order. Each counts once, at its `user_line`."""
        lines: dict[tuple[str, int], list[Offset]] = {}
        for offset in self.code.index_of:
            if frame := self.user_line(offset):
                lines.setdefault((frame.file, frame.line), []).append(offset)
        return dict(sorted(lines.items()))

    @cached_property
    def _calling_lines(self) -> dict[Routine, Frame | None]:
        lines = {
            routine: {_user_frame(self.code.own_source(call.offset)) for call in calls}
            for routine, calls in self.code.calls_to.items()
        }
        return {routine: frames.pop() for routine, frames in lines.items() if len(frames) == 1}


@lru_cache(maxsize=4096)
def _user_frame(chain: Chain) -> Frame | None:
    frames = [frame for frame in chain if frame.line]
    nearest = min(frames, key=lambda frame: owner_of(frame.file), default=None)
    return frames[-1] if nearest and owner_of(nearest.file) is Owner.TOOLKIT else nearest
