"""Spools that were cut short, damaged, or left behind. The tests edit files that the real collectors wrote."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ikp_wb.workbench.errors import ProfileError
from ikp_wb.workbench.model.metrics import EXECUTED, SAMPLES
from ikp_wb.workbench.recording import is_recording, read_recording
from ikp_wb.workbench.recording.files import open_recording
from ikp_wb.workbench.recording.spool import MAGIC
from tests.support import ikp_wb
from tests.workbench.recording.support import COLLECTED

ZOO = (COLLECTED / "zoo.spool").read_bytes()
WHOLE = {function.name: function for function in open_recording(COLLECTED / "zoo.spool").processes[0].functions}


@pytest.fixture(scope="module")
def spool(tmp_path_factory):
    path = tmp_path_factory.mktemp("spools") / "edited"

    def holding(data):
        path.write_bytes(data)
        return path

    return holding


@pytest.mark.parametrize(
    ("spooled", "packed"), [("zoo.spool", "format1.ikp"), ("phases_nvbit.spool", "phases_nvbit.ikp")]
)
def test_a_spool_holds_what_was_packed_from_it(spooled, packed):
    ours, theirs = open_recording(COLLECTED / spooled), open_recording(COLLECTED / packed)
    assert (ours.processes, ours.cubins) == (theirs.processes, theirs.cubins)


def test_a_spool_of_format_2_opens_whole():
    recording = open_recording(COLLECTED / "format2.spool")
    (process,), (stretch,) = recording.processes, recording.stretches
    timed = {f.name: (f.launch_count(), f.counted_launches, f.groups[0].durations.count) for f in process.functions}
    assert timed == {"warm_up": (3, 1, 2), "scale": (40, 1, 39), "shift": (40, 1, 38)}
    assert (recording.partial, process.problems) == (False, ())
    assert sum(each.bytes for each in process.transfers) == (20 << 22) + 20 * 4096 + (1 << 24)
    assert {each.path: each.durations.count for each in process.ranges}[("step",)] == 20
    assert sum(each.function == "scale" for each in stretch.read().launches) == 40


@given(st.integers(len(MAGIC), len(ZOO) - 1))
def test_a_spool_cut_anywhere_is_partial_and_its_counts_are_whole(spool, length):
    recording = open_recording(spool(ZOO[:length]))
    assert recording.partial
    assert recording.processes[0].problems == ()
    for function in recording.processes[0].functions:
        assert function.counts in ({}, WHOLE[function.name].counts)
        assert function.launch_count() <= 100


def test_a_killed_runs_folder_opens_with_exact_counts_and_marked_samples():
    profile = read_recording(COLLECTED / "killed")
    (function,) = (each.measurements for each in profile.functions)
    assert (function.counts.exact, function.at(EXECUTED, 0)) == (True, 256)
    assert (function.samples.exact, function.samples.caveat) == (False, "the run was cut short")
    assert function.total(SAMPLES) > 100_000
    assert profile.warnings[0].startswith("the recording is partial")


def test_analyze_takes_a_killed_runs_folder():
    done = ikp_wb("analyze", COLLECTED / "killed", "-k", "first", "--format", "json")
    assert json.loads(done.stdout)["functions"][0]["totals"]["executed"] == 5_123_584
    assert "partial" in done.stderr


@pytest.mark.parametrize(
    "damage", [b"\0" * 30 + b"\n", b"[1]\n", b'{"kind":"counts","kernel":99}\n', b'{"payload":-4}\n']
)
def test_what_precedes_damage_is_kept(spool, damage):
    at = ZOO.index(b'{"kind":"kernel","id":3')
    profile = read_recording(spool(ZOO[:at] + damage + ZOO[at:]))
    assert [function.name for function in profile.functions] == ["four_way", "ragged_loop"]
    assert any("DAMAGED_SPOOL" in warning for warning in profile.warnings)


@pytest.mark.parametrize(
    ("key", "said"), [(b"dropped", "7 of 581,316 samples were dropped"), (b"overflows", "filled 7 times")]
)
def test_lost_samples_are_reported_and_marked(spool, key, said):
    profile = read_recording(spool(ZOO.replace(b'"%s":0' % key, b'"%s":7' % key, 1)))
    assert [said in warning and "--period" in warning for warning in profile.warnings] == [True]
    assert not any(function.measurements.samples.exact for function in profile.functions)


def test_a_kernel_is_found_by_name_only_where_one_cubin_has_it(spool):
    unnamed = re.compile(rb'^\{"kind":"(located|counts)".*\n', re.MULTILINE)
    zoo = open_recording(spool(unnamed.sub(b"", ZOO)))
    assert all(function.cubin and function.launch_count() == 100 for function in zoo.processes[0].functions)
    tuned = read_recording(spool(unnamed.sub(b"", (COLLECTED / "unloads.spool").read_bytes())))
    assert [function.measurements.shapes for function in tuned.functions] == [()] * 3
    assert "left out tuned: no cubin is known" in tuned.warnings


def test_a_cupti_error_is_named_with_its_next_step():
    with pytest.raises(ProfileError, match=r"no kernel.*CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED.*Turn that"):
        read_recording(COLLECTED / "profiled.spool")


def test_a_record_of_an_unknown_kind_is_kept(spool):
    extra = b'{"kind":"later","kernel":1,"note":5,"payload":3}\na\nb'
    (attachment,) = open_recording(spool(ZOO + extra)).processes[0].attachments
    assert (attachment.function, attachment.fields, attachment.payload) == ("four_way", {"note": 5}, b"a\nb")
    assert (attachment.cubin, attachment.device.sm_count) == (WHOLE["four_way"].cubin, 132)


def test_a_later_format_is_refused(spool):
    with pytest.raises(ProfileError, match="has format 3"):
        read_recording(spool(ZOO.replace(b'"format":1', b'"format":3', 1)))


def test_other_files_are_no_recordings(spool, tmp_path):
    assert is_recording(spool(ZOO))
    assert not any(is_recording(spool(data)) for data in (b"", b"PK\3\4", b'{"kind":"other"}\n'))
    assert not any(map(is_recording, (tmp_path, tmp_path / "absent", tmp_path / "absent/run-%r.ikp")))


def test_a_kernels_fault_is_one_warning_and_is_not_blamed_on_the_collector(spool):
    edited = (COLLECTED / "contexts.spool").read_bytes()
    for code in b"GPU_ALREADY_SAMPLED", b"CONTEXT_DESTROYED":
        edited = edited.replace(code, b"CUDA_ERROR_ILLEGAL_ADDRESS")
    (warning,) = read_recording(spool(edited)).warnings
    assert warning.startswith("a kernel faulted (CUDA_ERROR_ILLEGAL_ADDRESS)")
    assert "compute-sanitizer" in warning


def test_a_run_that_ends_before_its_first_window_says_how_much_was_observed(spool):
    def doubled(found):
        return b'"elapsed_ns":%d' % (2 * int(found[1]))

    path = spool(re.sub(rb'"elapsed_ns":(\d+)', doubled, (COLLECTED / "format2.spool").read_bytes()))
    assert re.search(r"observed: 50% of .*, in 1 window;", ikp_wb("analyze", path).stdout)


def test_samples_and_counts_may_name_their_cubin_by_its_checksum(spool):
    with_checksum = ZOO.replace(b'{"kind":"cubin",', b'{"kind":"cubin","checksum":77,')
    renamed, records = re.subn(rb'(\{"kind":"(?:samples|counts)".*?"cubin":)\d+', rb"\g<1>77", with_checksum)
    assert records >= 12
    assert {function.name: function for function in open_recording(spool(renamed)).processes[0].functions} == WHOLE


def test_launches_after_sampling_ended_do_not_dilute_the_samples(spool):
    whole = (COLLECTED / "format2.spool").read_bytes()
    later = b'{"kind":"launched","unsampled":true,"routes":["direct"],"rows":[1,0,500]}\n'
    before, after = (read_recording(spool(each)).functions for each in (whole, whole + later))
    was, now = ([each.measurements.samples for each in side if each.measurements.samples] for side in (before, after))
    assert [each.shapes for each in now] == [each.shapes for each in was]
    assert [sum(each.partial for each in side) for side in (was, now)] == [0, 1]
    assert "unsampled: 500 launches had no sampler" in ikp_wb("analyze", spool(whole + later)).stdout


def test_a_kernel_that_was_only_skimmed_says_why_it_has_no_counts(spool):
    uncounted = re.sub(rb'(?m)^\{"kind":"counts".*\n', b"", (COLLECTED / "format2.spool").read_bytes(), count=1)
    skimmed = uncounted.replace(b'"counted"', b'"direct"', 1) + b'{"kind":"skimmed","count":3}\n'
    assert any("is skimmed" in warning for warning in read_recording(spool(skimmed)).warnings)
    assert "skimmed: 3 launches had no callback" in ikp_wb("analyze", spool(skimmed)).stdout
