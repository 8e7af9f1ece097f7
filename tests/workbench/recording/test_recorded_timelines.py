"""The reader of timing records, on what the real collector wrote."""

from dataclasses import replace

import pytest

from ikp_wb.workbench.errors import ProfileError
from ikp_wb.workbench.importers.load import load_profile
from ikp_wb.workbench.recording.files import open_recording
from ikp_wb.workbench.recording.timelines import timelines_from
from tests.timed import CHECKS, COPY, DROPPED, PIPELINE, PLAIN_PIPELINE


def timelines(path, kernel):
    (function,) = (function for function in load_profile(path).functions if kernel in function.name)
    return function.measurements.timelines


def records(path):
    recording = open_recording(path)
    return [each for process in recording.processes for each in process.attachments], recording.cubins


def test_the_warm_launch_replaces_the_cold_one():
    (timeline,) = timelines(PIPELINE, "serial")
    assert (timeline.launch, timeline.grid, timeline.block) == (3, (128, 1, 1), (256, 1, 1))
    assert (timeline.resolution_ns, timeline.resolution_measured) == (32, True)
    assert [{span.region for span in track.spans} for track in timeline.warps[3:5]] == [{"load"}, {"compute"}]


def test_a_kernel_launched_once_keeps_its_cold_launch():
    attachments, cubins = records(PIPELINE)
    found = timelines_from([each for each in attachments if each.fields["launch"] == 1], cubins)
    assert [timeline.launch for launches in found.values() for timeline in launches] == [1, 1]


def test_split_warps_in_a_3d_grid_pair_up():
    (timeline,) = timelines(CHECKS, "split")
    assert (timeline.unmatched, len(timeline.warps), timeline.block_label(59)) == (0, 60 * 3, "(2,3,4)")
    whole = [span.lanes for track in timeline.warps[:3] for span in track.spans if span.region == "whole"]
    assert whole == [31, 31, 7]  # Lane 5 exits inside, and the last warp has 8 lanes.


def test_only_the_chosen_blocks_are_shown_and_their_drops_counted():
    first, second = timelines(DROPPED, "serial")  # --timing-blocks 0,5,64 --timing-capacity 9 --timing-launches 2
    assert (first.launch, second.launch) == (3, 4)
    assert sorted({track.block for track in first.warps}) == [0, 5, 64]
    assert {(len(track.spans), track.dropped) for track in first.warps} == {(4, 2 * 24 - 9)}
    assert first.unmatched == 0  # The ninth event's end was dropped, not skipped.


def test_a_recording_of_an_ordinary_build_has_no_timelines():
    assert timelines(PLAIN_PIPELINE, "serial") == ()


def test_a_name_that_the_cubin_lacks_is_shown_as_its_hash():
    (timeline,) = next(iter(timelines_from(records(PIPELINE)[0], {}).values()))
    assert timeline.warps[0].spans[0].region.startswith("0x")


def test_pm_samples_that_miss_the_launch_are_left_out_with_a_caveat():
    attachments, cubins = records(COPY)
    late = [
        replace(each, fields={**each.fields, **{k: [t + 10**9 for t in each.fields[k]] for k in ("starts", "ends")}})
        if each.kind == "pm"
        else each
        for each in attachments
    ]
    (timeline,) = next(iter(timelines_from(late, cubins).values()))
    assert timeline.counters == ()
    assert "do not cover" in timeline.caveats[0]


@pytest.mark.parametrize(
    "damage",
    [
        lambda each: replace(each, payload=each.payload[:-3]),
        lambda each: replace(each, payload=each.payload + b"\0"),
        lambda each: replace(each, fields={**each.fields, "grid": [0, 1, 1]}),
        lambda each: replace(each, fields={**each.fields, "blocks": "none"}),
        lambda each: replace(each, fields={}),
    ],
)
def test_damaged_times_are_a_clear_error(damage):
    attachments, cubins = records(PIPELINE)
    with pytest.raises(ProfileError, match="times are damaged"):
        timelines_from(list(map(damage, attachments)), cubins)
