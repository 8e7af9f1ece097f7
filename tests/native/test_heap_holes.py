"""Filling the holes in a heap, with the real malloc."""

import pytest

from tests.native.support import NEWEST, PROGRAMS, compile_against, run
from tests.support import ROOT


@pytest.fixture(scope="module")
def fill(tmp_path_factory):
    program = tmp_path_factory.mktemp("heap") / "heap_holes"
    compile_against(NEWEST, PROGRAMS / "heap_holes.cpp", ROOT / "native/common/heap_holes.cpp", "-o", program)

    def pages_and_held_bytes(holes, times):
        held, *pages = run(program, holes, times).split()
        return len(set(pages)), int(held)

    return pages_and_held_bytes


def test_small_objects_lie_as_close_together_as_in_a_heap_with_no_holes(fill):
    together, _ = fill(holes=0, times=0)
    assert fill(holes=3000, times=0)[0] > 10 * together
    assert fill(holes=3000, times=1)[0] < 1.2 * together


def test_filling_again_holds_no_more_and_works_as_well(fill):
    pages, held = fill(holes=3000, times=1)
    later_pages, later_held = fill(holes=3000, times=50)
    assert (later_pages < 1.2 * pages, later_held < 1.1 * held) == (True, True)


def test_a_heap_with_very_many_holes_is_filled_only_up_to_a_limit(fill):
    assert fill(holes=50_000, times=1)[1] == pytest.approx(8 << 20, rel=0.2)
