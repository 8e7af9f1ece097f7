"""Code to test on: written out as SASS, read from a committed cubin, or compiled on the spot."""

from functools import cache

from ikp_wb.disasm.elf.cubin import Cubin
from ikp_wb.disasm.flow.cfg import build_cfg
from ikp_wb.disasm.function import load_functions
from ikp_wb.disasm.sass.listing import parse_listing
from ikp_wb.disasm.toolchain.cache import Cache
from ikp_wb.disasm.toolchain.nvdisasm import Nvdisasm
from ikp_wb.workbench.support.cache_dir import cache_dir
from ikp_wb.workbench.version import __version__
from tests.support import CUBINS, INCLUDE, RECORDINGS, gencode, nvcc

RECORDED_CUBINS = sorted(RECORDINGS.glob("*/*.cubin"))
BUILT_CUBINS = sorted(CUBINS.glob("*.cubin"))


def instructions_of(*lines):
    """Parse SASS, in which a line that ends with a colon is a label."""
    text, offset = [], 0
    for line in lines:
        text.append(line if line.endswith(":") else f"        /*{offset:04x}*/      {line} ;")
        offset += 0 if line.endswith(":") else 16
    return parse_listing("\n".join(text), bytes(offset))


def cfg_of(*lines):
    return build_cfg(instructions_of(*lines))


@cache
def cubin_at(path):
    return Cubin(path.read_bytes(), str(path))


def caching_nvdisasm():
    """It keeps its listings in the tests' cache, where every worker and the command find them."""
    return Nvdisasm(cache=Cache(cache_dir() / "store", __version__))


@cache
def functions_at(path):
    return {function.info.name: function for function in load_functions(cubin_at(path), tool=caching_nvdisasm())}


def compiled(source, output, *flags, arch="sm_90a"):
    """Compile a .cu file into the cubin `output`, and return that path."""
    nvcc("-cubin", gencode(arch), "-I", INCLUDE, *flags, source, "-o", output)
    return output
