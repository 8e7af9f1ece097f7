"""`record --pm`: DRAM traffic over time, sampled from outside the program with cupti-python.

PM sampling sees the whole device, so it need not run in the program's process. The collector connects before each
timed launch and hangs up after it (native/timing/pm_link.h), and only that stretch is sampled.
"""

import ctypes
import importlib.util
import socketserver
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ikp_wb.native.toolkit import find_cupti
from ikp_wb.workbench.errors import MissingExtraError, WorkbenchError
from ikp_wb.workbench.model.timeline.model import DRAM_READ, DRAM_WRITE
from ikp_wb.workbench.recording.spool import SUFFIX, write_spool

SOCKET_VARIABLE = "IKP_WB_TIMING_PM_SOCKET"
_METRICS = {DRAM_READ: "dram__bytes_read.sum", DRAM_WRITE: "dram__bytes_write.sum"}
_HARDWARE_BUFFER_BYTES = 256 << 20
_MOST_SAMPLES = 200_000
_SPARE_SAMPLES = 1000
_OLDEST_CUPTI = 130400  # Older ones refuse the parameters that cupti-python passes.

Record = dict[str, Any]
Sampler = Callable[[str, int, Callable[[], object]], Record]


@contextmanager
def pm_companion(folder: Path, interval_ns: int) -> Iterator[dict[str, str]]:
    """Refuse before the program starts if PM sampling cannot work; else sample while it runs."""
    _load_cupti()
    with pm_sampling(folder, interval_ns, sample_device) as variables:
        yield variables


def _load_cupti() -> None:
    """cupti-python takes the CUPTI that is already loaded; by itself it may find PyTorch's older one."""
    if importlib.util.find_spec("cupti") is None:
        raise MissingExtraError("--pm", "pm")
    from cuda.bindings import driver

    driver.cuInit(0)
    library, version = find_cupti().library, ctypes.c_uint32()
    try:
        for helper in library.parent.glob("libnvperf_*.so"):
            ctypes.CDLL(str(helper))
        ctypes.CDLL(str(library)).cuptiGetVersion(ctypes.byref(version))
    except OSError as error:
        raise WorkbenchError(f"--pm cannot load CUPTI: {error}", "`ikp-wb doctor` shows which was found") from error
    if 0 < version.value < _OLDEST_CUPTI:
        raise WorkbenchError(
            f"--pm needs CUPTI 13.4 or later, and {library} is version {version.value}",
            "Install ikp-wb with its 'pm' extra in an environment of its own",
        )


def sample_device(bus_address: str, interval_ns: int, run_launch: Callable[[], object]) -> Record:
    """Sample one device until `run_launch` returns."""
    from cuda.bindings import driver
    from cupti.pm_sampling import Collector

    status, device = driver.cuDeviceGetByPCIBusId(bus_address.encode())
    if status != driver.CUresult.CUDA_SUCCESS:
        raise RuntimeError(f"ikp-wb's own process cannot see the GPU at {bus_address}: {status.name}")
    collector = Collector(int(device))
    collector.enable()
    try:
        collector.configure(
            metrics=list(_METRICS.values()), hardware_buffer_size=_HARDWARE_BUFFER_BYTES, sampling_interval=interval_ns
        )
        started = time.monotonic_ns()
        collector.start()
        run_launch()
        collector.stop()
        expected = (time.monotonic_ns() - started) // interval_ns
        if expected > _MOST_SAMPLES:
            raise ValueError(f"the launch is {expected:,} samples long, and the limit is {_MOST_SAMPLES:,}")
        samples = list(collector.decode(expected + _SPARE_SAMPLES))
    finally:
        collector.disable()
    return {
        "starts": [sample.start_timestamp for sample in samples],
        "ends": [sample.end_timestamp for sample in samples],
        "bytes": {name: [round(sample.metric_values[i]) for sample in samples] for i, name in enumerate(_METRICS)},
    }


@contextmanager
def pm_sampling(folder: Path, interval_ns: int, sample: Sampler) -> Iterator[dict[str, str]]:
    """Serve the collectors while the program runs, and yield the environment that leads them here."""
    turns: dict[str, threading.Lock] = defaultdict(threading.Lock)  # A device has one sampler.

    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            bus_address, _, key = self.rfile.readline().decode(errors="replace").strip().partition(" ")
            if not key.isdecimal():
                return
            with turns[bus_address]:
                try:
                    record = {"kind": "pm", "key": int(key), **sample(bus_address, interval_ns, self.run_launch)}
                except Exception as error:  # cupti-python raises many types, and the launch must go on after any.
                    record = {"kind": "problem", "part": "--pm", "code": _code_of(error), "detail": str(error)}
            write_spool(folder / f"pm-{int(key)}{SUFFIX}", [record])

        def run_launch(self) -> None:
            self.wfile.write(b"\n")
            self.rfile.read()

    # A socket's path has about 100 characters at most, which the run's folder may pass.
    with tempfile.TemporaryDirectory(prefix="ikp-wb-") as private:
        address = str(Path(private) / "pm")
        with socketserver.ThreadingUnixStreamServer(address, Handler) as server:
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            try:
                yield {SOCKET_VARIABLE: address}
            finally:
                server.shutdown()


def _code_of(error: Exception) -> str:
    if isinstance(error, PermissionError):
        return "CUPTI_ERROR_INSUFFICIENT_PRIVILEGES"
    name = str(error).partition(" ")[0]  # cuptiError reads "ERROR_HARDWARE_BUSY (26)".
    return f"CUPTI_{name}" if name.startswith("ERROR_") else "PM_SAMPLING_FAILED"
