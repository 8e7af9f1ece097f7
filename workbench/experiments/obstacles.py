"""What in a kernel's code a capture cannot hold."""

import re
from collections.abc import Iterator

from ikp_wb.disasm.elf.cubin import Cubin
from ikp_wb.disasm.toolchain.cache import Cache
from ikp_wb.disasm.toolchain.nvdisasm import Nvdisasm
from ikp_wb.workbench.captures.model import Capture
from ikp_wb.workbench.support.cache_dir import cache_dir
from ikp_wb.workbench.version import __version__

TEXTURES = "it uses a texture or a surface, whose memory only the driver can find"
_BEFORE_OPCODE = r"\*/\s+(?:@\S+\s+)?"  # The offset's comment, and any guard.
_TEXTURE_OPCODE = re.compile(_BEFORE_OPCODE + r"(?:TEXS?|TLD4?S?|TXD|TXQ|TMML|SULD|SUST|SUATOM|SURED)\b")
_ATOMIC_OPCODE = re.compile(_BEFORE_OPCODE + r"(?:ATOM[GS]?|RED|REDG|REDAS|UBLKRED|UTMAREDG)\b")
_INDIRECT_CALL = re.compile(r"\bCALL\.\S+\s+R\d")


def _listing(capture: Capture) -> tuple[Cubin, str]:
    cubin, kernel = Cubin(capture.cubin, "the capture"), capture.manifest.kernel
    names = [name for name in (kernel, *cubin.references.get(kernel, ())) if name in cubin.functions]
    tool = Nvdisasm(None, Cache(cache_dir() / "store", __version__))
    return cubin, "".join(tool.listings(cubin, names).values())


def uses_textures(capture: Capture) -> bool:
    return bool(_TEXTURE_OPCODE.search(_listing(capture)[1]))


def uses_atomics(capture: Capture) -> bool:
    """Whether timing can decide the order of its sums. One on integers counts too, as it may hand out the work."""
    return bool(_ATOMIC_OPCODE.search(_listing(capture)[1]))


def likely_cause(capture: Capture) -> str:
    """Say what may keep a replay from doing as the original did."""
    suspects = list(_suspects(capture))
    return "; ".join(suspects) or (
        "it may read memory that no aligned pointer leads to, the clock, or what the host or another kernel writes "
        "while it runs"
    )


def _suspects(capture: Capture) -> Iterator[str]:
    cubin, listing = _listing(capture)
    if _TEXTURE_OPCODE.search(listing):
        yield TEXTURES
    yield from capture.manifest.left_out
    imported = {symbol.name for symbol in cubin.elf.symbols if symbol.section == 0}
    if imported & {"malloc", "free"}:
        yield "its module uses the device's heap, which is not captured"
    if any("LaunchDevice" in symbol.name for symbol in cubin.elf.symbols):
        yield "its module launches kernels from the device"
    if _INDIRECT_CALL.search(listing) and not imported & {"vprintf", "__assertfail"}:
        yield "it calls through a pointer, and its code is now at another address"
