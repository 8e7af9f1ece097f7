"""`replay`, `record --deep` and `try`. They measure, so nothing else may use the GPU."""

import csv
import json
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

import ikp_wb
from ikp_wb.native.toolkit import find_compiler
from ikp_wb.workbench.captures.archive import read_capture
from ikp_wb.workbench.experiments import replaying
from ikp_wb.workbench.model.counters import METRIC_NAMES, counters_from
from tests.gpu.replaying import built, command, examine_every_kernel
from tests.gpu.support import PROGRAMS, output_of, record
from tests.support import RECORDINGS

ZOO = RECORDINGS / "zoo/zoo.cu"
RATIOS = PROGRAMS / "ratios.cu"
LESSONS = "limit_dram|limit_fma|scatter_slow|reuse_slow|narrow_slow|literal_slow|math_slow|barriers_slow"


@pytest.fixture(scope="module")
def spill_hot(programs, tmp_path_factory):
    return ikp_wb.capture([programs["zoo"]], "spill_hot", tmp_path_factory.mktemp("zoo") / "spill_hot.ikpc")


@pytest.fixture(scope="module")
def scale(programs, tmp_path_factory):
    return ikp_wb.capture([programs["reach"], "scale"], "^scale$", tmp_path_factory.mktemp("reach") / "scale.ikpc")


@pytest.fixture(scope="module")
def ratios(tmp_path_factory):
    """A capture by the kernel's short name, and a build whose outputs are off by 0.2%."""
    folder, other = tmp_path_factory.mktemp("ratios"), tmp_path_factory.mktemp("skewed")
    with ThreadPoolExecutor() as pool:
        skewed = pool.submit(built, RATIOS, other, "-DSKEW=1.002f")
        command("capture", "-k", "ratios<float,32>", "-o", folder / "launch.ikpc", "--", built(RATIOS, folder))
    return folder / "launch.ikpc", skewed.result()


def test_a_short_name_chooses_among_a_templates_kernels(ratios):
    assert read_capture(ratios[0]).manifest.kernel == "_Z6ratiosIfLi32EEvPT_P6__halfPKS0_"


def test_another_build_is_replayed_with_a_warm_cache(ratios, tmp_path):
    capture, skewed = ratios
    allowed = "--tolerance", "0.01", "--dtype", "float32", "--dtype", "2=float16"
    done = command("replay", capture, "--with", skewed, *allowed, "--cache", "warm", "-o", tmp_path / "deep.ikp")
    assert "within the tolerance" in done.stderr
    (kernel,) = ikp_wb.open(tmp_path / "deep.ikp")
    assert any("1.00199" in each.text for each in kernel.analysis.code.instructions)
    assert kernel.analysis.measured.counters.dram_read_bytes < 0.1 * (2 << 20)


def test_each_buffer_is_judged_by_its_own_type(ratios):
    capture, skewed = ratios
    with ikp_wb.Experiment(capture) as experiment:
        both = experiment.run(skewed, tolerance=0.01, dtype=["1=float32", "2=float16"], cache="warm")
        (one,) = experiment.run(skewed, tolerance=0.01, dtype="1=float32").variants
        (strict,) = experiment.run(skewed, tolerance=1e-5, dtype=["1=float32", "2=float16"]).variants
    print(both, one, strict, sep="\n")
    assert both.to_dict()["cache"] == "warm"
    assert "within the tolerance" in both.variants[0].detail
    assert one.verdict == strict.verdict == "incorrect"
    assert "parameter 2" in one.detail


def test_approximate_math_is_tried_only_if_asked(ratios):
    with ikp_wb.Experiment(ratios[0]) as experiment:
        unasked, asked = experiment.run(), experiment.run(approximate_math=True)
    print(unasked, asked, sep="\n")
    assert "approximate math" not in {variant.name for variant in unasked.variants}
    assert asked.winner.name == "approximate math"
    assert "within the tolerance" in asked.winner.detail


def test_a_kernel_that_ran_once_gets_everything(spill_hot, tmp_path):
    assert "byte for byte" in command("replay", spill_hot, "-o", tmp_path / "deep.ikp").stderr
    (kernel,) = ikp_wb.open(tmp_path / "deep.ikp")
    measured = kernel.analysis.measured
    assert kernel.instructions.executed.iloc[0] == 8448
    assert kernel.instructions.samples.sum() > 10_000
    assert measured.groups[0].durations.mean_ns == pytest.approx(measured.counters.duration_ns, rel=0.15)
    assert [point.arithmetic for point in measured.counters.roofline] == ["fp32"]
    assert kernel.findings[0].rule == "spill-in-loop"


def test_where_counters_are_denied_a_replay_still_has_its_time(scale, tmp_path, monkeypatch):
    """A stand-in for CUPTI gives the driver's refusal."""
    (tmp_path / "denied.cpp").write_text(
        'extern "C" int cuptiProfilerInitialize(void*) { return 35; }\n'
        'extern "C" void cuptiGetResultString(int, const char** name) {'
        ' *name = "CUPTI_ERROR_INSUFFICIENT_PRIVILEGES"; }'
    )
    output_of(*find_compiler(), "-shared", "-fPIC", tmp_path / "denied.cpp", "-o", tmp_path / "denied.so")
    monkeypatch.setattr(replaying, "find_cupti", lambda _major: SimpleNamespace(library=tmp_path / "denied.so"))
    with pytest.warns(UserWarning, match="no hardware counters: this user may not read them") as warned:
        (kernel,) = ikp_wb.open(ikp_wb.replay(scale, tmp_path / "deep.ikp"))
    assert len(warned) == 1
    assert kernel.analysis.measured.counters is None
    assert kernel.analysis.measured.groups[0].durations.count > 100


def test_deep_replays_the_kernels_with_most_time_and_leaves_nothing(programs, tmp_path):
    recorded = record(tmp_path / "run.ikp", "--deep", "3", "--", programs["zoo"], "4")
    print(recorded.stderr)
    by_time = sorted(recorded.functions, key=lambda function: -function.groups[0].durations.mean_ns)
    assert [bool(function.groups[0].counters) for function in by_time] == [True] * 3 + [False] * 3
    assert {function.launch_count() for function in by_time} == {4}
    assert all(function.groups[0].stalls and function.groups[0].counts for function in by_time[:3])
    assert not any(process.attachments for process in recorded.recording.processes)
    assert [path.name for path in tmp_path.iterdir()] == ["run.ikp"]


def test_counters_agree_with_nsight_compute(programs, tmp_path):
    ours = dict(examine_every_kernel([programs["lessons"]], tmp_path, LESSONS, counters=True))
    metrics = ",".join(name for name in ours["limit_dram"].counters if name in METRIC_NAMES)
    options = "--clock-control", "none", "--csv", "--page", "raw", "--print-units", "base", "--metrics", metrics
    printed = output_of("ncu", *options, "--kernel-id", f"::regex:{LESSONS}:1", programs["lessons"])
    rows = list(csv.DictReader(line for line in printed.splitlines() if line.startswith('"')))[1:]
    figures = {}
    for row in rows:
        values = {name: float(row[name].replace(",", "")) for name in metrics.split(",")}
        pair = counters_from(ours[row["Kernel Name"]].counters, "CUPTI"), counters_from(values, "Nsight Compute")
        print(json.dumps({"ours": ours[row["Kernel Name"]].counters, "ncu": values}))
        figures[row["Kernel Name"]] = [_figures(counters) for counters in pair]
        print(row["Kernel Name"], *figures[row["Kernel Name"]], sep="\n  ")
    assert figures.keys() == ours.keys()
    for mine, theirs in figures.values():
        assert mine == pytest.approx(theirs, rel=0.05, abs=1)


def _figures(counters):
    """In megabytes and per cent, so that a difference of 1 is noise in either."""
    shares = {"compute": counters.compute_share, "memory": counters.memory_share}
    shares |= {str(load.unit): load.share_of_peak for load in sorted(counters.loads, key=lambda load: load.unit)}
    shares |= {point.arithmetic: point.flops_per_second / point.peak_flops_per_second for point in counters.roofline}
    traffic = {"read": counters.dram_read_bytes / 1e6, "written": counters.dram_written_bytes / 1e6}
    return {name: round(value, 1) for name, value in (traffic | {k: 100 * v for k, v in shares.items()}).items()}


def test_try_finds_the_register_cap_with_no_source(spill_hot):
    trial = json.loads(command("try", spill_hot, "--format", "json").stdout)
    (winner,) = (variant for variant in trial["variants"] if variant["name"] == trial["winner"])
    assert winner["speedup"][0] > 15
    assert winner["spill_bytes"] == 0
    assert "__maxnreg__" in winner["keep"]


def test_try_finds_the_grid_that_a_finding_suggests(programs, tmp_path):
    with ikp_wb.Experiment(ikp_wb.capture([programs["lessons"]], "grid_slow", tmp_path / "launch.ikpc")) as experiment:
        winner = experiment.run().winner
    assert winner.findings[0].id.startswith("small-grid")
    assert winner.speedup[0] > 2


def test_try_takes_an_edited_source_and_its_saving_shows_on_the_finding(spill_hot, tmp_path, monkeypatch):
    deep, edited = ikp_wb.replay(spill_hot, tmp_path / "deep.ikp"), tmp_path / "edited.cu"
    edited.write_text(ZOO.read_text().replace("__maxnreg__(32)", ""))
    monkeypatch.setenv("IKP_WB_CACHE", str(tmp_path / "cache"))  # Other tests leave their savings in theirs.
    (before,) = ikp_wb.open(deep)
    predicted = before.findings[0]
    assert "Best: " in command("try", spill_hot, "--with", edited, "--fixes", predicted.id).stdout
    (after,) = ikp_wb.open(deep)
    tested = after.findings[0]
    print(predicted.cost, tested.cost, sep="\n")
    assert (predicted.saving.basis, tested.saving.basis, tested.id) == ("predicted", "tested", predicted.id)
    assert tested.saving.share > 0.9


@pytest.mark.parametrize(("capture", "program"), [("spill_hot", "zoo"), ("scale", "reach")])
def test_a_kernel_is_no_faster_than_itself(capture, program, programs, request):
    with ikp_wb.Experiment(request.getfixturevalue(capture)) as experiment:
        variants = experiment.run(*[programs[program]] * 50).variants
    print(min(each.speedup[0] for each in variants), max(each.speedup[1] for each in variants))
    assert sum(variant.verdict != "same" for variant in variants) <= 2


def test_wrong_variants_are_told_apart_and_the_others_go_on(scale, tmp_path):
    body = "out[i] = in[i] * 2 + 1;"
    edits = {
        "one_byte": "out[i] = (in[i] * 2 + 1) ^ (i == 500);",
        "skips_one": f"if (i != 999) {body}",
        "idle": "",
        "crashes": "out[i + (1ll << 40)] = 1;",
        "hangs": "while (((volatile int*)in)[i]) {}",
        "right": body,
    }
    for name, edit in edits.items():
        head = 'extern "C" __global__ void scale(int* out, const int* in, int count)'
        (tmp_path / f"{name}.cu").write_text(
            f"{head} {{ int i = blockIdx.x * 256 + threadIdx.x; if (i < count) {{ {edit} }} }}"
        )
    builds = [word for name in edits for word in ("--with", tmp_path / f"{name}.cu")]
    variants = json.loads(command("try", scale, *builds, "--format", "json", status=1).stdout)["variants"]
    assert [each["verdict"] for each in variants[:-1]] == ["incorrect"] * 3 + ["failed"] * 2
    assert variants[0]["detail"].startswith("1 byte differs, at byte 2,000 of the buffer of parameter 1")
    assert variants[-1]["speedup"]
