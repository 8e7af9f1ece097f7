"""What a capture holds, judged by whether its replay gives the original's output."""

import pytest

from ikp_wb.workbench.captures.archive import read_capture
from tests.gpu.replaying import command, examine_every_kernel, outcome, processes
from tests.gpu.support import FRAMEWORKS_PYTHON, PROGRAMS, output_of

EXACT = (
    *("scale", "shaped", "chained", "variables", "cooperative", "clustered", "tensor_map", "in_graph"),
    *("stream_ordered", "expandable", "pinned", "registered", "pooled"),
)


@pytest.fixture(scope="module", autouse=True)
def frameworks(request, tmp_path_factory):
    """The jobs of the selected tests. They run beside one another, and beside the other tests of this file."""
    own = [item for item in request.session.items if item.module is request.module and "job" in item.fixturenames]
    jobs = [item.callspec.params["job"] for item in own]
    with processes(len(jobs) or 1) as pool:
        yield {job: pool.submit(_outcomes, job, tmp_path_factory.mktemp(job)) for job in jobs}


def _outcomes(job, folder):
    examined = examine_every_kernel([FRAMEWORKS_PYTHON, PROGRAMS / "jobs.py", job], folder, nvtx_range="steps")
    return [(*outcome(each), name[:100]) for name, each in examined]


def test_every_way_to_reach_memory_replays_or_is_flagged(programs, tmp_path):
    found = {name: outcome(each) for name, each in examine_every_kernel([programs["reach"]], tmp_path)}
    print(*found.items(), sep="\n")
    assert {name: found[name][0] for name in EXACT} == dict.fromkeys(EXACT, "exact")
    assert found["float_sum"][0] == found["append"][0] == "varies"
    assert "float32" in found["float_sum"][1]
    assert "not checked" in found["append"][1]
    assert {found["textured"][0], found["hidden"][0]} <= {"failed", "differs"}
    assert "texture" in found["textured"][1]
    assert "no aligned pointer" in found["hidden"][1]


def test_variables_are_captured_where_a_copy_to_one_loaded_the_module(programs, tmp_path):
    ((_, examined),) = examine_every_kernel([programs["reach"], "variables"], tmp_path)
    assert {region.symbol for region in examined.subject.capture.manifest.regions} == {"weights", "calls", "totals"}
    assert outcome(examined) == ("exact", "")


def test_it_takes_the_shape_with_most_time_after_warm_up(programs, tmp_path):
    done = command("capture", "-k", "shaped", "-o", tmp_path / "launch.ikpc", "--", programs["reach"])
    manifest = read_capture(tmp_path / "launch.ikpc").manifest
    assert manifest.launch.grid == (1 << 16, 1, 1)
    assert manifest.origin.ordinal > 13
    assert "It holds the program's data" in done.stderr
    assert done.stdout == output_of(programs["reach"])
    assert [path.name for path in tmp_path.iterdir()] == ["launch.ikpc"]


def test_a_pool_costs_what_is_in_use(programs, tmp_path):
    command("capture", "--max-size", "1MB", "-o", tmp_path / "launch.ikpc", "--", programs["reach"], "pool")
    assert max(region.size for region in read_capture(tmp_path / "launch.ikpc").manifest.regions) >= 6 << 30


@pytest.mark.parametrize(
    ("options", "program", "part", "cause"),
    [
        (("-k", "textured"), "reach", "unreplayable", "texture"),
        (("-k", "shaped", "--max-size", "1MB"), "reach", "shaped", "--max-size"),
        (("-k", "ncclDevKernel_wait"), "hazards", "collective", "it is a collective"),
    ],
)
def test_a_refusal_names_the_kernel_and_the_program_runs_on(options, program, part, cause, programs, tmp_path):
    done = command("capture", *options, "-o", tmp_path / "launch.ikpc", "--", programs[program], part, status=2)
    assert f"{options[1]} cannot be captured" in done.stderr
    assert cause in done.stderr
    assert done.stdout == output_of(programs[program], part)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("job", ["eager", "expandable", "jax", "cupy", "compiled"])
def test_nearly_every_kernel_of_a_framework_replays(job, frameworks):
    found = frameworks[job].result()
    replayed = sum(fidelity in ("exact", "varies") for fidelity, *_ in found)
    print(f"{job}: {replayed} of {len(found)}", *(each for each in found if each[0] != "exact"), sep="\n")
    assert len(found) > 8
    assert replayed >= 0.95 * len(found)
    assert all(cause for fidelity, cause, _ in found if fidelity != "exact")
