"""Several processes: summed by default, and one at a time with --rank."""

import json
import shutil
from dataclasses import replace

import pytest

from ikp_wb.workbench.errors import ProfileError, UsageError
from ikp_wb.workbench.model.metrics import EXECUTED, GLOBAL_SECTORS, SAMPLES, TAKEN
from ikp_wb.workbench.recording import is_recording, read_recording
from ikp_wb.workbench.recording.archive import write_archive
from ikp_wb.workbench.recording.files import open_recording
from ikp_wb.workbench.recording.sums import add_functions
from tests.support import ikp_wb
from tests.workbench.recording.support import COLLECTED

RANKS = COLLECTED / "ranks"
ONE_LAUNCH = 5_123_584


def kernel(path, rank=None):
    return next(each.measurements for each in read_recording(path, rank).functions if each.name == "first")


@pytest.fixture
def job(tmp_path):
    """The folder that `mpirun ikp-wb record -o run-%r.ikp` leaves."""
    recording = open_recording(RANKS)
    for process in recording.processes:
        write_archive(replace(recording, processes=(process,)), tmp_path / f"run-{process.rank}.ikp", overwrite=False)
    return tmp_path


def test_ranks_are_summed_with_the_launches_behind_each_figure():
    both, first, second = kernel(RANKS), kernel(RANKS, 0), kernel(RANKS, 1)
    assert (both.total(EXECUTED), both.counts.launches) == (2 * ONE_LAUNCH, 2)
    assert (first.total(EXECUTED), first.counts.launches) == (ONE_LAUNCH, 1)
    # Only one rank had the sampler: the other's launches must not dilute its samples.
    assert sorted([first.samples is None, second.samples is None]) == [False, True]
    sampled = first if first.samples else second
    assert (both.total(SAMPLES), both.samples.launches) == (sampled.total(SAMPLES), sampled.samples.launches)


def test_a_problem_names_its_rank():
    refused = 0 if kernel(RANKS, 1).samples else 1
    warnings = read_recording(RANKS).warnings
    assert warnings[0].startswith(f"in rank {refused}, samples stopped: GPU_ALREADY_SAMPLED")
    assert warnings[-1] == "the figures are sums over 2 processes; --rank shows one"
    assert not any("GPU_ALREADY_SAMPLED" in warning for warning in read_recording(RANKS, 1 - refused).warnings)


def test_a_file_for_each_rank_opens_by_pattern_or_by_folder(job):
    assert is_recording(job / "run-%r.ikp")
    assert kernel(job / "run-%r.ikp") == kernel(job) == kernel(RANKS)
    shutil.copy(COLLECTED / "format1.ikp", job / "run-old.ikp")
    assert kernel(job / "run-%r.ikp") == kernel(RANKS)


@pytest.mark.parametrize("name", ["run-%r.ikp", "."])
def test_a_rank_whose_file_is_empty_is_not_left_out_in_silence(job, name):
    (job / "run-1.ikp").write_bytes(b"")
    assert is_recording(job / name)
    with pytest.raises(ProfileError, match=r"run-1\.ikp is a damaged recording"):
        read_recording(job / name)


@pytest.mark.parametrize("name", ["run-%r.ikp", "."])
def test_a_killed_ranks_spool_folder_stands_in_for_its_file(job, name):
    for spool in RANKS.glob("*.spool"):
        folder = job / f"run-{open_recording(spool).processes[0].rank}.ikp.ab_d1234.spool"
        folder.mkdir()
        shutil.copy(spool, folder)
    (job / "run-1.ikp").unlink()
    assert kernel(job / name).total(EXECUTED) == 2 * ONE_LAUNCH


def test_analyze_takes_the_pattern_and_a_rank(job):
    def executed(*options):
        done = ikp_wb("analyze", job / "run-%r.ikp", "-k", "first", "--format", "json", *options)
        return json.loads(done.stdout)["functions"][0]["totals"]["executed"]

    assert (executed(), executed("--rank", 1)) == (2 * ONE_LAUNCH, ONE_LAUNCH)


@pytest.mark.parametrize("other", ["run-0.ikp", COLLECTED / "format1.ikp"], ids=["same rank", "no rank"])
def test_separate_runs_are_not_added_up(job, other):
    shutil.copy(job / other, job / "other.ikp")
    with pytest.raises(ProfileError, match="3 recordings that are not the ranks of one job"):
        read_recording(job)


def test_an_absent_rank_lists_those_there():
    with pytest.raises(UsageError, match="has no rank 2") as raised:
        read_recording(RANKS, 2)
    assert raised.value.hint == "Its ranks: 0, 1"


def test_processes_with_no_rank_are_numbered_as_they_started(tmp_path):
    shutil.copy(COLLECTED / "zoo.spool", tmp_path / "a.spool")
    shutil.copy(COLLECTED / "unloads.spool", tmp_path / "b.spool")
    assert [read_recording(tmp_path, rank).functions[0].name for rank in (0, 1)] == ["tuned", "four_way"]


def test_workers_that_all_inherit_rank_0_are_numbered_too(tmp_path):
    recording = open_recording(RANKS)
    workers = tuple(replace(process, rank=0) for process in recording.processes)
    write_archive(replace(recording, processes=workers), tmp_path / "run.ikp", overwrite=False)
    assert [kernel(tmp_path / "run.ikp", rank).total(EXECUTED) for rank in (0, 1)] == [ONE_LAUNCH] * 2


def test_a_metric_that_only_some_launches_have_is_left_out():
    cupti = open_recording(COLLECTED / "format1.ikp").processes[0].functions[0]
    nvbit = open_recording(COLLECTED / "zoo_nvbit.ikp").processes[0].functions[0]
    (total,) = add_functions([cupti, replace(nvbit, cubin=cupti.cubin)])
    assert total.counts[EXECUTED.key][0] == 2 * 8448
    assert not {GLOBAL_SECTORS.key, TAKEN.key} & total.counts.keys()
