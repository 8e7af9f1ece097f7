"""The capturing instrument on the fake driver: which launch it takes, and which memory."""

import stat

import pytest

from ikp_wb.workbench.captures.archive import read_capture
from ikp_wb.workbench.captures.model import CaptureError
from ikp_wb.workbench.experiments.capturing import CaptureRequest, save_best
from tests.fake_gpu import build_program, collect
from tests.support import CAPTURES

CUBIN = read_capture(CAPTURES / "scale.ikpc").cubin


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build_program(tmp_path_factory.mktemp("program"))


@pytest.fixture
def capture(program, tmp_path, fake_gpu):
    def run(kernel, *launches, **options):
        recording = collect(program, tmp_path, CUBIN, kernel, *launches, **options)
        request = CaptureRequest(("./app",), kernel, tmp_path / "launch.ikpc", launch=options.get("launch"))
        return save_best(recording, tmp_path, request)

    return run


def allocations(captured):
    return [region for region in captured.manifest.regions if region.kind != "variable"]


def test_it_holds_what_the_parameters_point_to_and_no_more(capture):
    captured = capture("scale")
    assert {region.address for region in allocations(captured)} == set(captured.manifest.launch.words[:2])
    ((block, changed),) = read_capture(captured.path).memory("after")
    assert (block.address, changed[:8]) == (captured.manifest.launch.words[0], bytes([3, 0, 0, 0, 17, 0, 0, 0]))
    assert stat.S_IMODE(captured.path.stat().st_mode) == 0o600


def test_pointers_in_memory_are_followed_to_any_depth(capture):
    reached = [region.reached for region in allocations(capture("chained", [(2, 1000)]))]
    assert sorted(reached) == ["parameter"] + ["pointer"] * 6


def test_a_pointer_to_a_variable_is_known_as_one(capture):
    regions = capture("variables").manifest.regions
    assert {each.symbol: each.reached for each in regions} == {
        "weights": "module",
        "calls": "module",
        "totals": "parameter",
    }


def test_a_pool_costs_the_pages_in_use(capture):
    manifest = capture("pooled", max_bytes=1 << 16).manifest
    assert max(region.size for region in manifest.regions) == 64 << 20
    assert manifest.stored_bytes("before") == manifest.stored_bytes("after") == 1 << 16


def test_past_the_size_it_refuses_by_name_and_leaves_nothing(capture, tmp_path):
    with pytest.raises(CaptureError, match=r"scale cannot be captured: it can reach 8\.19 kB .* past --max-size"):
        capture("scale", max_bytes=5000)
    assert not [*tmp_path.glob("snapshot-*"), *tmp_path.glob("*.ikpc")]


def test_memory_behind_pointers_that_is_past_the_size_is_left_out_and_said(capture):
    captured = capture("chained", [(2, 1000)], max_bytes=3 * 4096)
    assert len(allocations(captured)) == 3
    assert "16.4 kB that pointers in its memory lead to" in captured.warnings[0]


def test_memory_on_another_gpu_is_refused(capture, monkeypatch):
    monkeypatch.setenv("FAKE_PEER", "1")
    with pytest.raises(CaptureError, match="scale cannot be captured: a parameter points to the memory of GPU 1"):
        capture("scale")


def test_a_texture_is_refused(capture):
    with pytest.raises(CaptureError, match="textured cannot be captured: it uses a texture"):
        capture("textured")


@pytest.mark.parametrize(
    ("launches", "options", "grid", "ordinal"),
    [
        ([(4, 1000)], {}, 4, 1),
        ([(4, 1000)] * 9, {}, 4, 3),
        ([(1, 1000)] * 9 + [(4, 900_000)], {}, 4, 10),
        ([(1, 1000)] * 9 + [(4, 900_000)] * 9 + [(2, 1000)] * 20, {"guessing": 0}, 4, 12),
        ([(4, 100_000)] * 30 + [(1, 900_000)] * 8, {"guessing": 0}, 1, 35),
        ([(4, 900_000)] * 3 + [(1, 1000)] * 3, {"launch": 5}, 1, 5),
    ],
    ids=[
        "once",
        "after warm-up",
        "a last long launch",
        "with no time for guesses",
        "while times are held back",
        "by number",
    ],
)
def test_it_takes_a_launch_of_the_shape_with_most_time(launches, options, grid, ordinal, capture):
    captured = capture("scale", launches, **options)
    assert (captured.manifest.launch.grid[0], captured.manifest.origin.ordinal, captured.warnings) == (
        grid,
        ordinal,
        (),
    )


def test_a_leading_shape_that_was_missed_is_said(capture):
    captured = capture("scale", [(1, 1000)] * 3 + [(4, 900_000)], guessing=0)
    assert "a grid of 4x1x1 holds more time" in captured.warnings[0]


def test_a_launch_that_never_came_is_said(capture):
    with pytest.raises(CaptureError, match="launch 5 of scale was not captured: it had 1 launch"):
        capture("scale", launch=5)
