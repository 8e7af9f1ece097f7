"""A collector that is built with the newest headers runs on the older CUPTI that a program brings.

With no GPU, a library checks the size of one block only, so the others are compared with its headers.
"""

import re
import sys

import pytest

from tests.native.support import NEWEST, PROGRAMS, RELEASES, compile_against, run
from tests.support import ROOT

INVALID_PARAMETER = 1
ASK = """
import ctypes, sys
library, *sizes = sys.argv[1:]
# Its size, a null pointer, and a context that is looked at only after the size.
blocks = [(ctypes.c_uint64 * 8)(int(size), 0, 1) for size in sizes]
print(*map(ctypes.CDLL(library).cuptiProfilerGetCounterAvailability, blocks))
"""


@pytest.fixture(scope="module")
def sizes(tmp_path_factory):
    program = tmp_path_factory.mktemp("blocks") / "blocks"
    compile_against(NEWEST, PROGRAMS / "cupti_blocks.cpp", "-o", program)
    return {name: int(size) for name, size in map(str.split, run(program).splitlines())}


@pytest.mark.parametrize("release", RELEASES)
def test_every_block_has_a_size_that_the_release_knows(sizes, release):
    # Later releases keep taking the sizes of earlier ones.
    relation = "<=" if release == "newest" else "=="
    checks = [
        f"static_assert({size} {relation} {name}{'_STRUCT_SIZE' if name.endswith('_Params') else 'Size'});"
        for name, size in sizes.items()
    ]
    source = "\n".join(['#include "cupti/params.h"', *checks])
    compile_against(RELEASES[release], "-fsyntax-only", "-xc++", "-", input=source)


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.newest
def test_the_library_takes_the_block_that_grew_in_13_1(sizes, release):
    size = sizes["CUpti_Profiler_GetCounterAvailability_Params"]
    ours, grown = map(int, run(sys.executable, "-c", ASK, RELEASES[release].library, size, size + 1).split())
    assert ours != INVALID_PARAMETER
    assert (grown == INVALID_PARAMETER) == (release != "newest")


@pytest.mark.parametrize("release", RELEASES)
def test_the_library_has_every_function_that_the_collector_calls(release):
    sources = "".join(path.read_text() for path in (ROOT / "native").glob("*/*.cpp"))
    called = set(re.findall(r"IKP_CUPTI\w*\((cupti\w+)", sources))
    assert len(called) > 20
    lacking = "import ctypes, sys; print(*(f for f in sys.argv[2:] if not hasattr(ctypes.CDLL(sys.argv[1]), f)))"
    assert run(sys.executable, "-c", lacking, RELEASES[release].library, *called).split() == []


def test_the_collector_compiles_with_cuda_12s_headers():
    folders = "capture", "common", "cupti", "run", "timing"
    source = "".join(f'#include "{path}"\n' for folder in folders for path in (ROOT / "native" / folder).glob("*.cpp"))
    compile_against(RELEASES["12.5"], "-fsyntax-only", "-xc++", "-", input=source)
