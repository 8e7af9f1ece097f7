"""The environment under which the driver loads a collector into each process of the command."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from ikp_wb.disasm.toolchain.nvdisasm import Nvdisasm
from ikp_wb.native.build import Recipe, built, cupti_recipe, nvbit_recipe
from ikp_wb.native.toolkit import find_compiler, find_cupti, find_nvbit, find_toolkit_program
from ikp_wb.workbench.errors import UsageError
from ikp_wb.workbench.model.metrics import SASS_METRICS
from ikp_wb.workbench.record.gpu import Driver
from ikp_wb.workbench.record.request import Request
from ikp_wb.workbench.record.selection import selection_settings
from ikp_wb.workbench.support.cache_dir import cache_dir

INJECTION = "CUDA_INJECTION64_PATH"
_NVTX_INJECTION = "NVTX_INJECTION64_PATH"


def injection(request: Request, driver: Driver, folder: Path, say: Callable[[str], None]) -> dict[str, str]:
    """Build the collector if need be, and return the variables to add for the command."""
    if other := os.environ.get(INJECTION):
        raise UsageError(
            f"another tool is attached: {INJECTION} is {other}", "The driver loads only one; run outside it"
        )
    # A tool that follows NVTX alone keeps it. Ours may have been inherited from a process that records itself.
    nvtx_tool = os.environ.get(_NVTX_INJECTION, "")
    has_nvtx = not nvtx_tool or Path(nvtx_tool).name.startswith("libikp_wb_")
    if request.range and not has_nvtx:
        raise UsageError(f"--range cannot see the ranges: {_NVTX_INJECTION} is {nvtx_tool}", "Unset it for this run")
    asked = settings(request)  # It may refuse -k, which is better heard before a compilation than after.
    recipe, variables = _nvbit(driver) if request.counts == "nvbit" else _cupti(driver)

    def announce() -> None:
        say("compiling the collector, which is needed once")

    try:
        library = built(recipe, cache_dir() / "collectors", announce)
    except OSError as error:
        say(f"the cache cannot be written ({error.strerror}); set IKP_WB_CACHE to keep the collector between runs")
        library = built(recipe, folder, announce)
    return {**variables, **asked, INJECTION: str(library), _NVTX_INJECTION: str(library) if has_nvtx else nvtx_tool}


def settings(request: Request) -> dict[str, str]:
    """Return what native/common/settings.h reads. Each is set, so that none is inherited by accident."""
    named = {
        "LAUNCHES": "0" if request.counts == "none" else str(request.launches),
        "SAMPLES": str(int(request.samples)),
        "PERIOD": str(request.period or ""),
        "METRICS": " ".join(SASS_METRICS),
        "RANGE": request.range or "",
        "WHOLE_RUN": str(int(request.whole_run)),
        "WINDOWS": "",
        "CAPTURE": "",
        "BY_API": "",
        "KERNEL": "",
        "KERNEL_REGEX": "",
        **selection_settings(request.kernel, request.command),
        **request.settings,
    }
    return {f"IKP_WB_{name}": value for name, value in named.items()}


def _cupti(driver: Driver) -> tuple[Recipe, dict[str, str]]:
    cupti = find_cupti(driver.cuda // 1000)
    return cupti_recipe(find_compiler(), cupti), {"IKP_WB_CUPTI": str(cupti.library)}


def _nvbit(driver: Driver) -> tuple[Recipe, dict[str, str]]:
    return nvbit_recipe(find_toolkit_program("nvcc"), find_nvbit(), driver.library, driver.sms), nvbit_variables()


def nvbit_variables() -> dict[str, str]:
    """Return what a process needs to run any NVBit tool."""
    # NVBit runs these two by name. They go last on PATH, where they hide nothing of the user's.
    programs = (find_toolkit_program("cuobjdump"), Path(shutil.which("nvdisasm") or Nvdisasm().paths[0]))
    missing = dict.fromkeys(str(program.parent) for program in programs if not shutil.which(program.name))
    path = os.pathsep.join([os.environ.get("PATH", os.defpath), *missing])
    # Without the last two, it writes to the program's stdout.
    return {"PATH": path, "NOBANNER": "1", "ACK_CTX_INIT_LIMITATION": "1"}
