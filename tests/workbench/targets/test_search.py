import pytest

from ikp_wb.workbench.targets import search
from ikp_wb.workbench.targets.entries import select
from ikp_wb.workbench.targets.options import Options
from ikp_wb.workbench.targets.target import read_target
from tests.code import compiled
from tests.containers import ZOO, ZOO_KERNELS, ZSTD, entry, fatbin, written
from tests.support import RECORDINGS

SCALE = "_Z5scalePf"


@pytest.fixture(autouse=True)
def searched_however_small(monkeypatch):
    monkeypatch.setattr(search, "_SEARCH_FROM_BYTES", 0)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """`scale` is overloaded in two cubins, and a third has nothing to do with it."""
    folder, cubins = tmp_path_factory.mktemp("library"), [ZOO.read_bytes()]
    for kind in ("float", "int"):
        source = written(folder / f"{kind}.cu", f"__global__ void scale({kind}* x) {{ *x *= 3; }}".encode())
        cubins.append(compiled(source, source.with_suffix(".cubin"), arch="sm_90").read_bytes())
    return written(folder / "library", fatbin(*(entry(cubin, 90, flags=ZSTD) for cubin in cubins)))


def described(path, pattern, **options):
    entries = select(read_target(path, Options(**options)).entries, pattern)
    return [(each.display_name, each.origin, each.info) for each in entries]


def test_a_symbol_is_found_without_reading_other_cubins_and_keeps_its_short_name(library):
    entries = read_target(library, Options(only=SCALE)).entries
    assert {each.display_name for each in entries} == {"scale(float*)", "scale(int*)"}
    assert described(library, SCALE, only=SCALE) == described(library, SCALE)


@pytest.mark.parametrize("pattern", ["_Z5scale", "chase|scale", "scale(int*)"])
def test_a_pattern_that_is_no_symbol_sees_every_function(library, pattern):
    assert {each.display_name for each in read_target(library, Options(only=pattern)).entries} > ZOO_KERNELS


def test_a_profile_is_still_checked_against_every_function(library):
    options = Options(only=SCALE, profiles=[RECORDINGS / "zoo/zoo.ncu-rep"])
    assert {each.display_name for each in read_target(library, options).entries} > ZOO_KERNELS
