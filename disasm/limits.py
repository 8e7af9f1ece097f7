"""The most that an input may ask of us: far more than NVIDIA's libraries need. See docs/reference/inputs.md."""

from ikp_wb.disasm.errors import BadInputError

MAX_IMAGE_BYTES = 1 << 30  # One decompressed cubin or PTX module. NCCL's largest has 160 MB.
MAX_TEXT_BYTES = 256 << 20  # One SASS listing or source file. cuobjdump prints about 250 bytes for an instruction.
MAX_MEMBER_BYTES = 8 << 30  # One unpacked file of a wheel. libcublasLt has 517 MB.
MAX_UNPACKED_BYTES = 32 << 30  # Everything that one target decompresses to.
MAX_IMAGES = 200_000  # Cubins and PTX modules in one target. libcublasLt has 4,284.
MAX_FILES = 500_000  # Files in one folder, wheel or archive.
MAX_NAMESAKES = 100  # Members of one archive with the same path.
MAX_CONCATENATED = 256  # Entries that share one compressed payload in a fatbin: one for each architecture.
MAX_NESTING = 4  # A fatbin in an object in an archive in a wheel is three deep.
MAX_NAME_LENGTH = 1 << 16  # Longer symbols stay mangled,
MAX_DEMANGLED_LENGTH = 1 << 20  # and so do those that spell more than this.
NVDISASM_SECONDS = 12  # It starts in half a second. A damaged cubin can make it spin.
NVDISASM_SECONDS_PER_MEGABYTE = 60  # More for each megabyte it is given. Its slowest mode needs 6.
COMPILE_SECONDS = 1800
EXPORT_SECONDS = 1800  # For nsys to export a report.


class LimitError(BadInputError):
    """An input goes past a limit."""


def require_within(count: int, limit: int, origin: str, what: str) -> None:
    """Refuse an input that goes past a limit."""
    if count > limit:
        raise LimitError(f"{origin} has {count:,} {what}, past the limit of {limit:,}")
