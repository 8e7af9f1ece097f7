"""What to call a spin-wait. Its own line is inline assembly that every wait shares, so it goes by its caller's."""

from ikp_wb.disasm.elf.lines import Frame
from ikp_wb.disasm.flow.spin_waits import Awaited, SpinWait
from ikp_wb.disasm.names.display import own_identifier
from ikp_wb.workbench.analysis.code.attribution import MOST_TELLING, Attribution

_SET_UP = 12  # Instructions, to make the address and the phase.
_NOUNS = {
    Awaited.MBARRIER: "an mbarrier",
    Awaited.REGISTERS: "registers",
    Awaited.TENSOR_MEMORY: "tensor memory",
    Awaited.LOCK: "a lock",
    Awaited.FLAG: "a flag",
    Awaited.CLOCK: "the clock",
}


def name_of_wait(attribution: Attribution, wait: SpinWait) -> str:
    """Return, for example, "wait for an mbarrier in consumer_wait() at mainloop.hpp:533"."""
    line, called = _call_of(attribution, wait)
    # Triton gives every inlined function the kernel's name.
    symbol = called.function if called and called.function != attribution.code.info.name else None
    inside = f" in {own_identifier(symbol)}()" if symbol else ""
    return f"wait for {_NOUNS[wait.awaited]}{inside} at {line or hex(wait.start)}"


def _call_of(attribution: Attribution, wait: SpinWait) -> tuple[Frame | None, Frame | None]:
    """Return the line that asks for the wait, and the frame in the function that it calls."""
    chain, line = attribution.code.own_source(wait.start), attribution.user_line(wait.start)
    if line not in chain:
        return line, None
    depth = chain.index(line)
    if depth == 0 and len(chain) > 1 and attribution.choice is MOST_TELLING:
        # The user's own helper tells no more than a library's, if waiting is all that it does.
        depth = int(attribution.size_of(chain[1:]) <= len(wait.offsets) + _SET_UP)
    return chain[depth], chain[depth - 1] if depth else None
