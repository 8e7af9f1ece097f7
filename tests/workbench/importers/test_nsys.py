"""Nsight Systems' exports. The expected figures are those that `nsys stats` prints for the same file."""

import json
import shutil
import sqlite3
from itertools import pairwise

import pytest

from ikp_wb.workbench.errors import BuildMismatchError, ProfileError
from ikp_wb.workbench.importers.load import is_profile, load_profile
from ikp_wb.workbench.program import Options, open_program
from ikp_wb.workbench.reports.render import render
from tests.containers import written
from tests.support import RECORDINGS

EXPORT, CUBIN = RECORDINGS / "steps/steps.sqlite", RECORDINGS / "steps/steps.cubin"
SLOW, QUICK = "_Z6smoothILi2000EEvPfi", "_Z6smoothILi10EEvPfi"
REPORT_START = b"NVIDIA Tegra Profiler Report 1.\n"


def edited(folder, *statements):
    path = shutil.copyfile(EXPORT, folder / "edited")
    connection = sqlite3.connect(path)
    connection.executescript(";".join(statements))
    connection.close()
    return path


def process_of(path):
    (process,) = load_profile(path).run.processes
    return process


def times(process):
    groups = {kernel.name: kernel.measured.groups for kernel in process.kernels}
    return {
        name: (sum(g.durations.count for g in each), sum(g.durations.total_ns for g in each))
        for name, each in groups.items()
    }


def test_kernels_copies_and_ranges_have_the_times_of_nsys_stats():
    process = process_of(EXPORT)
    assert times(process) == {SLOW: (6, 221_283), "scale": (3, 31_809), QUICK: (2, 7_360)}
    assert {(each.operation, each.pageable, each.bytes, each.durations.total_ns) for each in process.transfers} == {
        ("host to device", True, 3 << 22, 1_469_719),
        ("device to host", False, 3 << 22, 236_036),
        ("memset", False, 1 << 22, 2_240),
    }
    on_host = {each.path: each.durations.total_ns for each in process.ranges}
    assert on_host == {("step",): 2_877_078, ("step", "forward"): 424_246, ("replay",): 45_366}
    launched_in = {kernel.name: [each.path for each in kernel.ranges] for kernel in process.kernels}
    assert launched_in == {SLOW: [("step", "forward")], "scale": [("step",)], QUICK: [("replay",)]}


def test_overlapping_work_is_busy_once_and_the_rest_is_idle():
    process = process_of(EXPORT)
    stretch = process.read_stretch()
    spans = [(each.start_ns, each.end_ns) for each in (*stretch.launches, *stretch.transfers)]
    edges = sorted({time for span in spans for time in span})
    busy = sum(b - a for a, b in pairwise(edges) if any(s <= a and b <= e for s, e in spans))
    (device,) = process.devices
    assert (device.busy_ns, device.busy_ns + device.idle_ns) == (busy, edges[-1] - edges[0])
    assert busy < sum(end - start for start, end in spans)
    assert [launch.route for launch in stretch.launches].count("graph") == 2


def test_a_binary_gets_the_overview_and_each_kernel_its_launches():
    program = open_program(CUBIN, Options(profiles=[EXPORT]))
    assert [(each.entry.name, round(each.share, 2)) for each in program.run.kernels] == [
        (SLOW, 0.85),
        ("scale", 0.12),
        (QUICK, 0.03),
    ]
    measured = program.run.kernels[0].kernel.measured
    assert [shape.grid[0] for shape in measured.shapes] == [4096, 8]
    assert (measured.gpu.sm, measured.gpu.sm_count, program.warnings) == (90, 132, ())


@pytest.mark.parametrize("form", ["text", "html", "json"])
def test_an_export_alone_opens_on_the_overview(form):
    program = open_program(EXPORT)
    report = "".join(render(program, program.entries, form).pieces)
    assert "scale" in report
    assert form != "json" or json.loads(report)["run"]["gpu_time_ns"] == 260_452


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ("UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET registersPerThread = 40", "ran with 40 registers"),
        ("UPDATE TARGET_INFO_GPU SET computeMajor = 12", "ran on sm_120"),
    ],
)
def test_times_are_not_shown_on_another_build(tmp_path, change, said):
    with pytest.raises(BuildMismatchError, match=said):
        open_program(CUBIN, Options(profiles=[edited(tmp_path, change)]))


def test_graphs_that_were_timed_whole_are_not_passed_over_in_silence():
    profile = load_profile(RECORDINGS / "steps/steps_whole_graphs.sqlite")
    assert QUICK not in times(profile.run.processes[0])
    assert "2 graphs ran for 7.46 us" in profile.warnings[0]
    assert "--cuda-graph-trace=node" in profile.warnings[0]


def test_an_older_export_with_demangled_names_and_no_ranges(tmp_path):
    path = edited(tmp_path, "ALTER TABLE CUPTI_ACTIVITY_KIND_KERNEL DROP COLUMN mangledName", "DROP TABLE NVTX_EVENTS")
    program = open_program(CUBIN, Options(profiles=[path]))
    assert [each.entry.name for each in program.run.kernels] == [SLOW, "scale", QUICK]


def test_processes_are_kept_apart(tmp_path):
    path = edited(
        tmp_path, "UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET globalPid = globalPid + (1 << 24) WHERE blockX = 128"
    )
    first, second = load_profile(path).run.processes
    assert (times(first).keys(), times(second), second.kernels[0].ranges) == ({SLOW, QUICK}, {"scale": (3, 31_809)}, ())
    assert [function.name for function in load_profile(path, rank=1).functions] == ["scale"]


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ("DROP TABLE CUPTI_ACTIVITY_KIND_KERNEL", "holds no launch of a kernel"),
        ("UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET end = 0", "ends before it starts"),
        ("UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET gridX = 'wide'", "damaged"),
        ("DROP TABLE StringIds", "not a profile: it is an SQLite database"),
    ],
)
def test_a_bad_export_is_one_clear_error(tmp_path, change, said):
    with pytest.raises(ProfileError, match=said):
        load_profile(edited(tmp_path, change))


def test_an_export_that_is_cut_short_says_so(tmp_path):
    with pytest.raises(ProfileError, match="cut short"):
        load_profile(written(tmp_path / "cut", EXPORT.read_bytes()[:-9000]))


def test_a_report_is_exported_where_there_is_an_nsys_and_else_the_command_is_named(tmp_path, monkeypatch):
    report = written(tmp_path / "my run.nsys-rep", REPORT_START)
    copy = shutil.which("cp")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ProfileError, match="is an Nsight Systems report") as raised:
        open_program(report)
    assert f"nsys export --type sqlite '{report}'" in raised.value.hint
    written(tmp_path / "nsys", f'#!/bin/sh\n[ -f "$6" ] && {copy} {EXPORT} "$5"\n').chmod(0o755)
    assert times(process_of(report)) == times(process_of(EXPORT))
    assert not is_profile(tmp_path)
