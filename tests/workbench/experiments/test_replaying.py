"""Checking several captures in one process, on the fake GPU."""

from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np
import pytest

from ikp_wb.workbench.captures.archive import read_capture
from ikp_wb.workbench.experiments import replaying
from ikp_wb.workbench.experiments.replaying import Subject, examine_all, replay_all
from ikp_wb.workbench.experiments.session import layout_of
from ikp_wb.workbench.experiments.worker.client import Worker
from tests.support import CAPTURES, nvcc

pytestmark = pytest.mark.usefixtures("fake_gpu")

IDLE = """#include <cuda_fp16.h>
__device__ char fake_idle;
extern "C" __global__ void scale(float* out, float* in, int count) {{ {}; }}
"""
BULK = (
    'asm volatile("cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32 [%0], [%1], 64;" :: "l"(out), "r"(count))'
)


def examined(*captures):
    with Worker() as worker:
        return examine_all(worker, list(map(Subject, captures)), list(map(layout_of, captures)), "cold", None)


def three():
    return [read_capture(CAPTURES / f"{name}.ikpc") for name in ("scale", "chained", "variables")]


def test_a_crash_that_an_earlier_capture_led_to_costs_a_later_one_nothing(monkeypatch):
    monkeypatch.setenv("FAKE_CRASH_IN_UNMAP", "1")
    assert [each.failure or each.reproduction.fidelity for each in examined(*three())] == ["exact"] * 3


def test_a_crash_in_a_new_process_is_reported_with_its_step(monkeypatch):
    monkeypatch.setenv("FAKE_CRASH_IN_MAP", "1")
    monkeypatch.delenv("IKP_WB_DEBUG")
    failures = [str(each.failure) for each in examined(*three()[:2])]
    assert failures == ["the replay's process ended in its step `load` (Segmentation fault)"] * 2


def test_a_crash_under_the_collector_spares_the_captures_after_it(tmp_path, monkeypatch):
    monkeypatch.setattr(replaying, "injection", lambda *_: {"FAKE_CRASH_IN_UNMAP": "1"})
    monkeypatch.setattr(replaying, "_with_counters", lambda _worker, checked, *_: checked)
    replays = replay_all(list(map(Subject, three())), SimpleNamespace(cuda=13000), tmp_path, "cold", print)
    assert [each.failure is not None for each in replays.examined] == [False, True, False]


@dataclass
class OffByRounding:
    """Floats that the launch moves to the next ones up. The fake GPU's kernel leaves them alone."""

    def read(self, moment, blocks):
        values = np.linspace(1, 2, blocks[0].size // 4, dtype=np.float32)
        return [(values if moment == "before" else np.nextafter(values, 3)).tobytes() for _ in blocks]


@pytest.mark.parametrize(
    ("statement", "fidelity"),
    [
        ("*out += __reduce_add_sync(~0, count)", "differs"),
        ("atomicAdd(out, *in)", "varies"),
        ("*in = atomicAdd(out, *in)", "varies"),
        ("atomicAdd((__half*)out, *(__half*)in)", "varies"),
        ("__shared__ float sum; atomicAdd(&sum, in[threadIdx.x]); __syncthreads(); *out = sum", "varies"),
        (BULK, "varies"),
    ],
)
def test_the_same_rounding_in_every_replay_is_allowed_only_to_a_kernel_with_atomics(tmp_path, statement, fidelity):
    (tmp_path / "idle.cu").write_text(IDLE.format(statement))
    nvcc("-arch=sm_90", "-cubin", "idle.cu", cwd=tmp_path)
    real = read_capture(CAPTURES / "scale.ikpc")
    manifest = replace(real.manifest, after=real.manifest.before[:1])
    capture = replace(real, manifest=manifest, cubin=(tmp_path / "idle.cubin").read_bytes(), store=OffByRounding())
    (found,) = examined(capture)
    assert (found.failure or found.reproduction.fidelity) == fidelity
