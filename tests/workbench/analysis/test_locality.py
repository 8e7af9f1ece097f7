"""The figures of an address trace, against brute force and against patterns whose answers are known."""

from collections import Counter, defaultdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ikp_wb.workbench.analysis.locality.bank_fixes import moved
from ikp_wb.workbench.analysis.locality.reuse import FIRST_USE, distances_within
from ikp_wb.workbench.analysis.measured.memory_wording import describe_pattern
from ikp_wb.workbench.model.accesses import Site
from ikp_wb.workbench.model.locality import Scope
from tests.traces import BASE, LANES, LOAD, analysed, full_warps, request

STORE = Site(0x20, "global", "store", 4)


def by_stack(uses):
    """Return the distance of each (owner, line) by keeping each owner's lines in the order of their last use."""
    stacks, distances = defaultdict(list), []
    for owner, line in uses:
        stack = stacks[owner]
        distances.append(stack.index(line) if line in stack else FIRST_USE)
        stacks[owner] = [line, *(other for other in stack if other != line)]
    return distances


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 20)), max_size=200))
def test_reuse_distances_equal_a_brute_force_count(uses):
    owners, lines = np.array(uses, np.int64).reshape(-1, 2).T
    assert distances_within(lines, owners).tolist() == by_stack(uses)
    assert distances_within(lines).tolist() == by_stack((0, line) for _, line in uses)


LANE = st.none() | st.integers(0, 400).map(lambda word: BASE + 4 * word)
REQUESTS = st.lists(
    st.tuples(st.integers(0, 1), st.integers(0, 2), st.integers(0, 1), st.lists(LANE, max_size=8).filter(any)),
    min_size=1,
    max_size=30,
)


@settings(max_examples=40)
@given(REQUESTS, st.integers(1, 30))
def test_every_figure_of_a_short_trace_is_exact_however_it_is_chunked(requests, chunk):
    rows = [request(lanes, site=site, block=block, warp=warp, sm=block % 2) for site, block, warp, lanes in requests]
    found = analysed(rows, (LOAD, STORE), chunk=chunk, caches=(1024, 4096))
    uses = [(site, b, w, line) for site, b, w, lanes in requests for line in sorted({a // 128 for a in lanes if a})]
    owners = {Scope.WARP: lambda b, w: (b, w), Scope.BLOCK: lambda b, _: b, Scope.SM: lambda b, _: b % 2}
    for stream in found.streams:
        own = [set(lanes) - {None} for site, _, _, lanes in requests if (LOAD, STORE)[site].offset == stream.offset]
        assert stream.transfers == sum(len({address // 32 for address in lanes}) for lanes in own)
        assert stream.used_bytes == 4 * sum(map(len, own))
        for scope, reuse in stream.reuse.items():
            distances = by_stack((owners.get(scope, lambda *_: 0)(b, w), line) for _, b, w, line in uses)
            own = [d for d, use in zip(distances, uses, strict=True) if (LOAD, STORE)[use[0]].offset == stream.offset]
            assert reuse.first == own.count(FIRST_USE)
            assert +Counter(dict(enumerate(reuse.bins))) == Counter(d.bit_length() for d in own if d != FIRST_USE)
        assert set(stream.reuse) == set(Scope)

    whole = max(found.footprints, key=lambda footprint: len(footprint.streams))
    lines = {line for *_, line in uses}
    warps = Counter(line for line, _, _ in {(line, b, w) for _, b, w, line in uses})
    assert (whole.lines, whole.error) == (len(lines), 0)
    assert whole.sectors == len({address // 32 for *_, lanes in requests for address in lanes if address})
    assert whole.lines_of_several_warps == pytest.approx(sum(count > 1 for count in warps.values()) / len(lines))
    assert whole.blocks_per_line == pytest.approx(len({(line, b) for _, b, _, line in uses}) / len(lines))


def test_working_sets_equal_a_count_of_every_window():
    lines = np.random.default_rng(1).integers(0, 300, (700, 2))
    (footprint,) = analysed([request(BASE + 128 * row) for row in lines], chunk=100).footprints
    for found in footprint.working_sets:
        sizes = [len(np.unique(lines[at : at + found.window])) for at in range(len(lines) - found.window + 1)]
        assert (found.mean, found.most) == (pytest.approx(np.mean(sizes)), max(sizes))
    assert [found.window for found in footprint.working_sets] == [128, 512]


def test_a_sample_is_as_near_to_the_whole_as_its_error_says():
    words = np.random.default_rng(2).integers(0, 1 << 20, (6000, 32))
    rows = full_warps(BASE + 4 * words, block=np.arange(6000) // 20)
    whole, sample = (analysed(rows, chunk=500, caches=(1 << 16, 1 << 21), kept_uses=n) for n in (1 << 20, 1 << 15))
    assert (whole.sampled.lines, sample.sampled.lines) == (1, pytest.approx(0.15, abs=0.03))
    assert sample.sampled.blocks < 1
    (exact,), (estimate,) = whole.footprints, sample.footprints
    assert abs(estimate.lines / exact.lines - 1) < estimate.error < 0.04
    assert sample.streams[0].transfers == whole.streams[0].transfers
    assert sample.caches.l2_hit_rate == pytest.approx(whole.caches.l2_hit_rate, abs=0.03)
    for scope in Scope.BLOCK, Scope.GRID:
        for size in 1 << 16, 1 << 20, 1 << 22:
            misses = [each.streams[0].reuse[scope].miss_share(size) for each in (whole, sample)]
            assert misses[1] == pytest.approx(misses[0], abs=0.04)


def test_a_sample_of_blocks_is_as_near_to_the_whole_as_its_error_says():
    blocks = np.repeat(np.arange(600), np.random.default_rng(4).integers(1, 20, 600))
    rows = full_warps(BASE + 4096 * np.arange(len(blocks))[:, None] + 128 * LANES, block=blocks)
    (exact,), (estimate,) = (analysed(rows, chunk=500, kept_uses=n).footprints for n in (1 << 20, 1 << 16))
    assert (exact.block_bytes, exact.block_error) == (pytest.approx(32 * 32 * len(blocks) / 600), 0)
    assert 0 < abs(estimate.block_bytes / exact.block_bytes - 1) < estimate.block_error < 0.15


def test_one_line_with_half_of_all_uses_does_not_skew_a_sample():
    lines = np.stack([np.zeros(40_000, int), np.arange(1, 40_001)], axis=1).repeat(16, axis=1)
    found = analysed(full_warps(BASE + 128 * lines), chunk=2000, kept_uses=1 << 13)
    assert found.streams[0].reuse[Scope.GRID].miss_share(1 << 20) == pytest.approx(0.5, abs=0.03)
    assert found.sampled.lines >= 1 / 32


@pytest.mark.parametrize(
    ("addresses", "words"),
    [
        (4 * LANES, "lanes are adjacent"),
        (128 - 4 * LANES, "lanes are adjacent, in reverse"),
        (4096 * LANES, "lanes are 4,096 B apart"),
        (0 * LANES, "lanes share one address"),
        (LANES % 16 * 4 + LANES // 16 * 1024, "lanes are adjacent in runs of 16, and the runs are 1,024 B apart"),
        (LANES // 16 * 1024, "lanes share one address in runs of 16, and the runs are 1,024 B apart"),
        (LANES * 7 % 32 * 4, "lanes are in no simple order, at no cost"),
        (LANES**3 * 7919 % 32 * (2 << 20) + LANES**2 * 128, "random within 62 MiB"),
    ],
)
def test_a_pattern_in_words(addresses, words):
    assert describe_pattern(analysed([request(BASE + addresses)]).streams[0]) == words


def test_idle_lanes_do_not_hide_a_stride():
    lanes = [BASE + 64 * lane if lane % 3 == 1 else None for lane in range(32)]
    assert analysed([request(lanes)]).streams[0].pattern.stride == 64


def test_a_generic_request_is_split_between_its_memories():
    lanes = [BASE + 4 * lane if lane % 2 else (7 << 24) + 128 * lane for lane in range(32)]
    in_global, shared = analysed([request(lanes, shared_lanes=0x55555555)], [Site(0, "generic", "load", 4)]).streams
    assert (in_global.memory, in_global.lanes, in_global.transfers) == ("global", 16, 4)
    assert (shared.memory, shared.lanes, shared.transfers, shared.high) == ("shared", 16, 16, 30 * 128 + 4)


def transposing(row_bytes, width=4):
    """Return a tile's stores by row and its loads by column."""
    rows = [request(row * row_bytes + width * LANES % row_bytes) for row in range(32)]
    columns = [request(column * width + row_bytes * LANES, site=1) for column in range(row_bytes // width)]
    return analysed(rows + columns, [Site(0, "shared", "store", width), Site(16, "shared", "load", width)])


@pytest.mark.parametrize(("row_bytes", "width"), [(128, 4), (256, 4), (256, 8), (512, 16)])
def test_a_fix_ends_the_conflicts_of_every_access_and_gives_no_two_elements_one_place(row_bytes, width):
    found = transposing(row_bytes, width)
    (array,) = found.shared_arrays
    assert [(fix.kind, fix.row_bytes, fix.bytes) for fix in array.fixes] == [
        (kind, row_bytes, width) for kind in ("pad", "swizzle")
    ]
    elements = np.arange(0, 32 * row_bytes, width)
    for fix in array.fixes:
        assert fix.wavefronts == sum(stream.ideal_transfers for stream in found.streams)
        assert len(set(moved(elements, fix).tolist())) == len(elements)


def test_a_padded_tile_has_no_conflict_and_random_conflicts_have_no_fix():
    assert transposing(132).shared_arrays == ()
    words = np.random.default_rng(3).integers(0, 2048, (50, 32))
    (array,) = analysed(full_warps(4 * words), [Site(0, "shared", "load", 4)]).shared_arrays
    assert array.fixes == ()


def copies(sources, destinations, width, *, uses_l1):
    """Return the figures of one `cp.async`, whose lanes' addresses are given in elements."""
    lanes = (1 << 30) + width * sources << 24 | width * destinations
    return analysed([request(lanes)], [Site(0, "shared", "store", width, uses_l1=uses_l1, has_source=True)])


@pytest.mark.parametrize(
    ("sources", "destinations", "counted"),
    [
        (LANES, LANES, (1, 2, 4, 4)),
        (2 * LANES, LANES, (2, 4, 8, 32)),
        (3 * LANES, LANES, (1, 2, 4, 24)),
        (0 * LANES, LANES, (32, 32, 32, 32)),
        (LANES + 1, LANES, (1, 2, 4, 12)),
        (LANES + 2, LANES, (1, 2, 4, 8)),
        (LANES, LANES ^ 3, (1, 2, 4, 4)),
        (2 * LANES, 2 * LANES, (2, 4, 8, 8)),
        (LANES % 2 + LANES // 2 * 256, LANES % 2 + LANES // 2 * 3, (17, 18, 20, 24)),
        (LANES % 4 + LANES // 4 * 256, LANES % 4 + LANES // 4 * 5, (9, 10, 12, 15)),
    ],
)
def test_a_cp_async_takes_the_wavefronts_that_cupti_counted(sources, destinations, counted):
    """On an H200: `.ca` of 4, 8 and 16 bytes, and `.cg`."""
    forms = (4, True), (8, True), (16, True), (16, False)
    found = [copies(sources, destinations, width, uses_l1=uses_l1) for width, uses_l1 in forms]
    assert tuple(each.streams[0].transfers for each in found) == counted


def test_no_padding_is_offered_for_a_scattered_source():
    (array,) = copies(8 * LANES, LANES, 16, uses_l1=True).shared_arrays
    assert array.fixes == ()


def test_atomics_are_counted_for_each_address():
    lanes = BASE + 4 * np.where(LANES < 20, 7, LANES)
    (stream,) = analysed([request(lanes)] * 5, [Site(0, "global", "atomic", 4)], chunk=2).streams
    assert (stream.atomics.addresses, stream.atomics.most_in_a_warp) == (13, 20)
    assert stream.atomics.busiest[:2] == ((28, 100), (80, 5))


def test_an_empty_trace_has_no_figures():
    found = analysed([], caches=(1024, 4096))
    assert (found.blocks, found.streams, found.footprints, found.caches) == (0, (), (), None)
