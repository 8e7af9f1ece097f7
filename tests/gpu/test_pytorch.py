"""A PyTorch step with a Triton kernel, cuBLAS, cuDNN attention and a CUDA graph."""

import json

import pytest

from tests.gpu.support import FRAMEWORKS_PYTHON, PROGRAMS, STEP, output_of
from tests.support import ikp_wb

TORCHRUN = (
    FRAMEWORKS_PYTHON,
    "-m",
    "torch.distributed.run",
    "--standalone",
    "--nproc-per-node=2",
    PROGRAMS / "step.py",
)


@pytest.fixture(scope="module")
def digest():
    return output_of(*STEP)


def triton_kernel(path, *options):
    done = ikp_wb("analyze", path, "-k", "matmul", "--format", "json", "--full", *options)
    assert done.returncode == 0, done.stderr
    (kernel,) = json.loads(done.stdout)["functions"]
    return kernel


def assert_python_lines(kernel):
    (dot,) = (number for number, line in enumerate(STEP[1].read_text().splitlines(), 1) if "tl.dot" in line)
    products = [each for each in kernel["instructions"] if "MMA" in each["text"] and "HFMA" not in each["text"]]
    assert {each["source"][0]["file"] for each in products} == {str(STEP[1])}
    assert dot in {each["source"][0]["line"] for each in products if each["metrics"]["executed"]}


def test_a_step_records_with_its_output_unchanged(record, digest, counts):
    recorded = record("--counts", counts, "--embed-source", "--", *STEP)
    assert recorded.stdout == digest
    assert recorded.problems == []
    (in_graph,) = (function for function in recorded.functions if "erfinv" in function.name)
    assert in_graph.launch_count() == 20
    assert [function for function in recorded.functions if not function.counts] == [in_graph] * (counts == "nvbit")
    hot = [function for function in recorded.functions if function.launch_count() == 4]
    assert len(hot) >= 4
    assert any("cudnn" in function.name for function in hot)
    assert all(function.cubin and bool(function.stalls) == (counts == "cupti") for function in [*hot, in_graph])
    assert str(STEP[1]) in recorded.recording.sources
    assert_python_lines(triton_kernel(recorded.path))


def test_torch_profiler_is_refused_cupti_and_the_program_goes_on(record):
    recorded = record("--counts", "none", "--", *STEP, "--profile")
    assert "CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED" in recorded.stderr
    assert recorded.function("matmul").launch_count() == 5
    assert not recorded.recording.partial


def test_two_ranks_of_torchrun_merge_and_show_singly(record):
    recorded = record("--", *TORCHRUN)
    assert recorded.stdout == output_of(*TORCHRUN)
    assert set(recorded.problems) <= {"GPU_ALREADY_SAMPLED"}
    assert recorded.function("matmul").launch_count() == 8
    both, *ranks = (triton_kernel(recorded.path, *rank) for rank in ((), ("--rank", 0), ("--rank", 1)))
    # Where the ranks share one GPU, only one of them is sampled and has this kernel counted.
    for metric in ("executed", "samples"):
        assert both["totals"][metric] == sum(rank["totals"][metric] or 0 for rank in ranks) > 0
    assert_python_lines(both)
