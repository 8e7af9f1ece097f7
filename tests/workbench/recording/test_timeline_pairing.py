from hypothesis import given
from hypothesis import strategies as st

from ikp_wb.workbench.model.timeline.model import Span
from ikp_wb.workbench.model.timeline.pairing import pair_markers

ALL, LOW, HIGH = 0xFFFFFFFF, 0x0000FFFF, 0xFFFF0000


def begin(time, lanes=ALL, region="a"):
    return time, lanes, region, False


def end(time, lanes=ALL, region="a"):
    return time, lanes, region, True


def test_visits_that_share_a_timer_reading_stay_apart():
    visits = pair_markers([begin(0), end(32), begin(32), end(32)])
    assert visits == ((Span(0, 32, "a", 32), Span(32, 32, "a", 32)), 0, 0)


def test_the_outer_region_comes_first_even_at_equal_times():
    visits = pair_markers([begin(0, region="z"), begin(0), end(64), end(64, region="z")])
    assert [span.region for span in visits.spans] == ["z", "a"]


def test_a_warp_that_splits_inside_leaves_with_its_last_fragment():
    assert pair_markers([begin(0), end(10, LOW), end(50, HIGH)]) == ((Span(0, 50, "a", 32),), 0, 0)


def test_fragments_that_join_inside_make_one_visit():
    assert pair_markers([begin(0, LOW), begin(20, HIGH), end(50)]) == ((Span(0, 50, "a", 32),), 0, 0)


def test_fragments_that_take_turns_make_a_visit_each():
    visits = pair_markers([begin(0, LOW), end(10, LOW), begin(20, HIGH), end(50, HIGH)])
    assert visits.spans == (Span(0, 10, "a", 16), Span(20, 50, "a", 16))


def test_lanes_that_exit_do_not_hold_later_visits_open():
    visits = pair_markers([begin(0), end(10, LOW), begin(20, LOW), end(30, LOW)])
    assert visits == ((Span(0, 10, "a", 16), Span(20, 30, "a", 16)), 0, 0)


def test_a_skipped_end_is_counted_and_makes_no_visit():
    assert pair_markers([begin(0), begin(100), end(110)]) == ((Span(100, 110, "a", 32),), 0, 1)


def test_an_end_with_no_begin_is_counted():
    assert pair_markers([end(5), begin(10), end(20), end(30)]) == ((Span(10, 20, "a", 32),), 2, 0)


@given(st.lists(st.tuples(st.integers(1, 15), st.sampled_from("ab"), st.booleans()), max_size=30))
def test_the_warp_is_inside_exactly_while_some_lane_is(markers):
    passages = [(time, *marker) for time, marker in enumerate(markers)]
    expected = set()
    for lane in range(4):
        entered = {}
        for time, lanes, region, is_end in passages:
            if lanes >> lane & 1 and not is_end:
                entered[region] = time
            elif lanes >> lane & 1 and region in entered:
                expected |= {(region, moment) for moment in range(entered.pop(region), time)}
    spans = pair_markers(passages).spans
    moments = [(span.region, moment) for span in spans for moment in range(span.start, span.end)]
    assert sorted(moments) == sorted(expected)
