"""What <ikp_wb/region.cuh> leaves in a cubin, for both the regions and the recorded times to read."""

import re

# In the embedded PTX: begin or end, the name, the line, and the hash of the file's name.
MARKER = re.compile(rb"\.reg\s+\.b32\s+ikp_([be])_(\w+)_(\d{1,9})_(\d{1,10})\s*;")
# The start of a comment such as `// ikp:begin load`, for matching in any case. IKP_WB_BEGIN, commented out, is none.
REGION_COMMENT = r"(?://|#|/\*)[/*!#]*[ \t]*ikp(?:(?:[-_]wb)?[ \t]*:+[ \t]*|[-_. ])(begin|end)\b"


def marker_hash(text: bytes) -> int:
    """Return the low 31 bits of FNV-1a, by which the header knows a file or a region."""
    value = 2166136261
    for byte in text:
        value = (value ^ byte) * 16777619 & 0xFFFFFFFF
    return value & 0x7FFFFFFF
