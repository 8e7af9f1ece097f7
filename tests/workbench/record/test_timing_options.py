import socket
from pathlib import Path

import pytest
from cupti.cupti import cuptiError
from hypothesis import given
from hypothesis import strategies as st

from ikp_wb.workbench.errors import UsageError
from ikp_wb.workbench.model.timeline.blocks import parse_blocks
from ikp_wb.workbench.record.pm import SOCKET_VARIABLE, pm_sampling
from ikp_wb.workbench.record.request import Request
from ikp_wb.workbench.record.summary import timing_summary
from ikp_wb.workbench.record.timing import TimingOptions
from ikp_wb.workbench.recording.files import open_recording
from ikp_wb.workbench.recording.gather import gather_folder
from tests.timed import DROPPED, PLAIN_PIPELINE


@pytest.mark.parametrize(
    ("text", "blocks"),
    [("7", [7]), ("0, 2,5-6", [0, 2, 5, 6]), ("3-:4", [3, 7, 11]), ("1-9:4", [1, 5, 9]), ("all", list(range(12)))],
)
def test_blocks_are_chosen_by_lists_and_ranges(text, blocks):
    assert [block for block in range(12) if block in parse_blocks(text)] == blocks


@given(st.lists(st.tuples(st.integers(0, 50), st.integers(0, 50), st.integers(1, 9)), min_size=1, max_size=4))
def test_the_markers_time_every_chosen_block(ranges):
    choice = parse_blocks(",".join(f"{first}-{first + more}:{step}" for first, more, step in ranges))
    assert all(block in choice.cover() for block in range(101) if block in choice)


@pytest.mark.parametrize("text", ["", "x", "5-2", "0-9:0", "-1", "1,,2", "4294967296", "٣"])
def test_a_bad_choice_of_blocks_is_a_usage_error(text):
    with pytest.raises(UsageError, match="--timing-blocks"):
        TimingOptions(blocks=text).settings()


def test_pm_takes_the_place_of_stall_samples_and_says_so():
    said = []
    request = TimingOptions(pm_interval_ns=5000).applied_to(Request(("app",)), said.append)
    assert (request.counts, request.samples) == ("cupti", False)
    assert "no stall samples" in said[0]


def test_pm_with_no_timed_launch_is_refused():
    with pytest.raises(UsageError, match="--pm"):
        TimingOptions(pm_interval_ns=5000).applied_to(Request(("app",), counts="nvbit"), print)


def test_the_summary_counts_timed_launches_and_dropped_events():
    timed, dropped = timing_summary(open_recording(DROPPED))
    assert "4 launches" in timed
    assert f"{4 * 3 * 8 * 39:,} timed events were dropped" in dropped  # Launches, blocks, warps, and events of each.
    assert list(timing_summary(open_recording(PLAIN_PIPELINE))) == []


def launch_under(variables, during=lambda: None):
    """Do what native/timing/pm_link.cpp does."""
    with socket.socket(socket.AF_UNIX) as link:
        link.connect(variables[SOCKET_VARIABLE])
        link.sendall(b"0000:01:00.0 42\n")
        link.recv(1)
        during()
        link.shutdown(socket.SHUT_WR)
        link.recv(1)


def test_sampling_brackets_the_launch_and_is_spooled(tmp_path):
    steps = []

    def sample(bus_address, interval_ns, run_launch):
        steps.append(("start", bus_address, interval_ns))
        run_launch()
        steps.append("stop")
        return {}

    with pm_sampling(tmp_path, 5000, sample) as variables:
        launch_under(variables, lambda: steps.append("launch"))
    assert steps == [("start", "0000:01:00.0", 5000), "launch", "stop"]
    (attachment,) = gather_folder(tmp_path).processes[0].attachments
    assert (attachment.kind, attachment.fields) == ("pm", {"key": 42})
    assert not Path(variables[SOCKET_VARIABLE]).exists()


@pytest.mark.parametrize(
    ("error", "code"),
    [
        (PermissionError("not an administrator"), "CUPTI_ERROR_INSUFFICIENT_PRIVILEGES"),
        (cuptiError(26), "CUPTI_ERROR_HARDWARE_BUSY"),
        (MemoryError("overflow"), "PM_SAMPLING_FAILED"),
    ],
)
def test_a_sampler_that_fails_releases_the_launch_and_is_reported(tmp_path, error, code):
    def refuse(*_arguments):
        raise error

    with pm_sampling(tmp_path, 5000, refuse) as variables:
        launch_under(variables)
    (problem,) = gather_folder(tmp_path).processes[0].problems
    assert (problem.part, problem.code) == ("--pm", code)
