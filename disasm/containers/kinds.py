"""What a file is, from its first bytes, and the way forward with a kind that holds no code to read."""

import re
from enum import Enum

from ikp_wb.disasm.containers import archive, fatbin
from ikp_wb.disasm.textfile import decode_text

HEAD_SIZE = 1 << 16  # Room for a licence above PTX's first directive.

_ELF = b"\x7fELF"
_EM_CUDA = (190).to_bytes(2, "little")
_EM_AMDGPU = (224).to_bytes(2, "little")
_PTX_START = re.compile(r"(?:\s|//[^\n]*+|/\*.*?\*/)*+\.version\s+\d", re.DOTALL)
_LLVM_IR = re.compile(r'^(?:; ModuleID = |target triple = ")', re.MULTILINE)
_NCU_PAGE = re.compile(r'^"?(ID\W+Process ID|Line No\W+Source|Kernel Name)\b|^ +Metric Name +Metric Unit', re.MULTILINE)
_MLIR = re.compile(r"^ *(?:tt\.func|gpu\.module|func\.func) ", re.MULTILINE)


class FileKind(Enum):
    CUBIN = "a cubin"
    HOST_ELF = "a host binary"
    FATBIN = "a fatbin"
    ARCHIVE = "a static library"
    THIN_ARCHIVE = "a thin archive, which only names its members"
    ZIP = "a zip file"
    TAR = "a tar file"
    COMPRESSED = "a compressed file"
    OTHER_ARCHIVE = "a 7z or RAR archive"
    PTX = "PTX"
    LTO = "LTO IR"
    BITCODE = "LLVM bitcode"
    LLVM_IR = "LLVM IR"
    MLIR = "MLIR, such as Triton's IR"
    TILE_IR = "CUDA Tile IR"
    WINDOWS = "a Windows binary"
    MACH_O = "a macOS binary"
    AMD = "code for an AMD GPU"
    SPIR_V = "SPIR-V"
    TENSORRT = "a TensorRT engine"
    NCU_REPORT = "an Nsight Compute report"
    NCU_PAGE = "a page that Nsight Compute printed, and not the CSV of its SASS with counts or samples"
    NSYS_REPORT = "an Nsight Systems report"
    NSYS_STREAM = "an unfinished Nsight Systems report"
    SQLITE = "an SQLite database"
    LFS_POINTER = "a Git LFS pointer, and not the file itself"
    WEB_PAGE = "a web page"
    TEXT = "text"
    EMPTY = "empty"
    UNKNOWN = "of no kind that ikp-wb knows"


PACKED_KINDS = frozenset({FileKind.ZIP, FileKind.TAR, FileKind.COMPRESSED})
COMPRESSIONS = {b"\x1f\x8b\x08": "gzip", b"BZh": "bzip2", b"\xfd7zXZ\0": "xz", b"\x28\xb5\x2f\xfd": "zstd"}

TARGETS = "A target is a cubin, fatbin, executable, library, wheel, PTX, .cu or SASS file, a folder or a profile."
_TO_PTX = "Compile it to PTX, as in `llc -march=nvptx64 -mcpu=sm_90 -o k.ptx FILE`, and open that."
WAYS_FORWARD = {
    FileKind.THIN_ARCHIVE: "Open the objects that `ar t` lists, or their folder.",
    FileKind.OTHER_ARCHIVE: "Unpack it, and open the folder.",
    FileKind.LTO: "LTO IR becomes SASS at the device link (nvcc -dlto): open the linked executable or library.",
    FileKind.BITCODE: _TO_PTX,
    FileKind.LLVM_IR: _TO_PTX,
    FileKind.MLIR: "Open the cubin or the PTX that it was compiled to; Triton keeps both in the same folder.",
    FileKind.TILE_IR: "Compile it to a cubin with tileiras, and open that.",
    FileKind.WINDOWS: "Extract its cubins with `cuobjdump -xelf all FILE`, and open their folder.",
    FileKind.MACH_O: "Extract its cubins with `cuobjdump -xelf all FILE`, and open their folder.",
    FileKind.AMD: "ikp-wb reads NVIDIA's code only; llvm-objdump disassembles this.",
    FileKind.SPIR_V: "The driver compiles it, and ikp-wb reads CUDA's code only; Nsight Graphics shows shaders.",
    FileKind.TENSORRT: "Run it under `ikp-wb record`, which keeps the kernels that ran.",
    FileKind.NCU_PAGE: "Open the report itself, which `ncu --set full -o run ./app` writes.",
    FileKind.NSYS_STREAM: "Make a report of it with `QdstrmImporter -i FILE`, from the same version of Nsight Systems.",
    FileKind.LFS_POINTER: "Fetch the file with `git lfs pull`.",
    FileKind.WEB_PAGE: "If it is a download, fetch the raw file and not the page that shows it.",
}

_MAGICS = {
    fatbin.MAGIC: FileKind.FATBIN,
    archive.MAGIC: FileKind.ARCHIVE,
    archive.THIN_MAGIC: FileKind.THIN_ARCHIVE,
    b"PK\x03\x04": FileKind.ZIP,
    b"PK\x05\x06": FileKind.ZIP,
    **dict.fromkeys(COMPRESSIONS, FileKind.COMPRESSED),
    b"7z\xbc\xaf\x27\x1c": FileKind.OTHER_ARCHIVE,
    b"Rar!\x1a\x07": FileKind.OTHER_ARCHIVE,
    b"\xedCN\x7f": FileKind.LTO,
    b"BC\xc0\xde": FileKind.BITCODE,
    b"\xde\xc0\x17\x0b": FileKind.BITCODE,
    b"ML\xefR": FileKind.MLIR,
    b"\x7fTileIR": FileKind.TILE_IR,
    b"MZ\x90\x00": FileKind.WINDOWS,
    b"MZx\x00": FileKind.WINDOWS,
    b"\xcf\xfa\xed\xfe": FileKind.MACH_O,
    b"__CLANG_OFFLOAD_BUNDLE__": FileKind.AMD,
    b"\x03\x02\x23\x07": FileKind.SPIR_V,
    b"ftrt": FileKind.TENSORRT,
    b"ptrt": FileKind.TENSORRT,
    b"NVR\0": FileKind.NCU_REPORT,
    b"NVIDIA Tegra Profiler Report": FileKind.NSYS_REPORT,
    b"U3w[END]NVIDIA": FileKind.NSYS_STREAM,
    b"SQLite format 3\0": FileKind.SQLITE,
    b"version https://git-lfs.": FileKind.LFS_POINTER,
}


def kind_of(head: bytes) -> FileKind:
    """Tell a file's kind from up to HEAD_SIZE bytes of it."""
    if head.startswith(_ELF):
        return {_EM_CUDA: FileKind.CUBIN, _EM_AMDGPU: FileKind.AMD}.get(head[18:20], FileKind.HOST_ELF)
    if head[257:263] in (b"ustar\0", b"ustar ") and b"\0" in head[:257]:
        return FileKind.TAR
    for magic, kind in _MAGICS.items():
        if head.startswith(magic):
            return kind
    text = decode_text(head)
    if _PTX_START.match(text):
        return FileKind.PTX
    if not text:
        return FileKind.EMPTY
    return FileKind.UNKNOWN if "\0" in text else FileKind.TEXT


def kind_of_text(text: str) -> FileKind:
    """Name text that turned out to be nothing that we read."""
    if _LLVM_IR.search(text):
        return FileKind.LLVM_IR
    if _NCU_PAGE.search(text, 0, HEAD_SIZE):
        return FileKind.NCU_PAGE
    if _MLIR.search(text):
        return FileKind.MLIR
    return FileKind.WEB_PAGE if text.lstrip()[:14].lower().startswith(("<!doctype html", "<html")) else FileKind.TEXT
