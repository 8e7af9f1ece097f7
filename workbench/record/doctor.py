"""`ikp-wb doctor`: each thing that analyzing or recording needs, whether it is here, and how to get it."""

import os
import re
import subprocess
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from importlib.util import find_spec
from pathlib import Path

from ikp_wb.disasm.toolchain import nvdisasm
from ikp_wb.native.toolkit import find_compiler, find_cupti, find_nvbit, find_toolkit_program, nvbit_version
from ikp_wb.workbench.errors import USER_ERRORS, WorkbenchError
from ikp_wb.workbench.record.gpu import Driver, NoGpuError, driver_release, driver_version, find_driver
from ikp_wb.workbench.recording.advice import PERMISSION, next_step

_PARAMETERS = Path("/proc/driver/nvidia/params")
_MAY_PROFILE = 1 << 21 | 1 << 38  # CAP_SYS_ADMIN and CAP_PERFMON.


class State(StrEnum):
    OK = "ok"
    MISSING = "missing"
    UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    state: State
    found: str
    fix: str | None = None


class _CannotTellError(WorkbenchError):
    """A check needs something that an earlier one found missing."""


def checks() -> Iterator[Check]:
    driver = None
    with suppress(NoGpuError):
        driver = find_driver()
    yield _check("nvdisasm", _nvdisasm)
    yield _check("driver", _driver)
    yield _check("GPU", _gpus)
    yield _check("CUPTI", lambda: _cupti(driver))
    yield _check("counters", _counters)
    yield _check("compiler", _compiler)
    yield _check("NVBit", _nvbit)


def verdict(found: list[Check]) -> Iterator[str]:
    """Yield a line for each command, saying what it still needs."""
    needs = {
        "analyze": ("nvdisasm",),
        "record": ("driver", "GPU", "CUPTI", "counters", "compiler"),
        "record --counts nvbit": ("driver", "GPU", "compiler", "NVBit"),
    }
    for command, names in needs.items():
        missing = [check.name for check in found if check.name in names and check.state is State.MISSING]
        yield f"ikp-wb {command}: {'needs ' + ', '.join(missing) if missing else 'ready'}"


def _check(name: str, look: Callable[[], str]) -> Check:
    try:
        return Check(name, State.OK, look())
    except USER_ERRORS as error:
        state = State.UNKNOWN if isinstance(error, _CannotTellError) else State.MISSING
        return Check(name, state, str(error), error.hint)
    except OSError as error:
        return Check(name, State.MISSING, f"{error.filename}: {error.strerror}", "Check that file's permissions")


def _nvdisasm() -> str:
    path = nvdisasm.Nvdisasm().paths[0]
    return f"{'.'.join(map(str, nvdisasm.version(path)))}, {path}"


def _driver() -> str:
    cuda = driver_version()
    found = f"{driver_release() or 'a release'} for CUDA {cuda // 1000}.{cuda % 1000 // 10}"
    if cuda < 12050:
        raise WorkbenchError(f"{found} is too old to record with", "Update to one for CUDA 12.5 or later")
    return found


def _gpus() -> str:
    sms = find_driver().sms
    if find_spec("cuda") is None or find_spec("cuda.bindings") is None:
        return ", ".join(f"sm_{sm}" for sm in sms)
    from cuda.bindings import driver

    names = [driver.cuDeviceGetName(256, number)[1].partition(b"\0")[0].decode() for number in range(len(sms))]
    kinds = [f"{name} (sm_{sm})" for name, sm in zip(names, sms, strict=True)]
    return ", ".join(f"{kinds.count(kind)} x {kind}" for kind in dict.fromkeys(kinds))


def _cupti(driver: Driver | None) -> str:
    library = find_cupti(driver.cuda // 1000 if driver else None).library
    if driver is None:
        return str(library)
    if find_spec("cupti") is None:
        return f"{library}; with the 'pm' extra, this also checks that it supports the GPU"
    from cupti import cupti

    try:
        refused = [str(number) for number in range(len(driver.sms)) if not cupti.device_supported(number)]
    except cupti.cuptiError as error:
        code = re.search(r"CUPTI_ERROR_\w+|ERROR_\w+", str(error))
        name = f"CUPTI_{code[0].removeprefix('CUPTI_')}" if code else str(error)
        raise WorkbenchError(f"{library} says {name}", next_step(name)) from error
    if refused:
        raise WorkbenchError(f"{library} does not support GPU {', '.join(refused)}", next_step("NOT_SUPPORTED"))
    return f"{library}, which supports every GPU here"


def _counters() -> str:
    if not os.access(_PARAMETERS, os.R_OK):
        raise _CannotTellError(f"there is no {_PARAMETERS} to say who may profile")
    return counter_access(
        _PARAMETERS.read_text(errors="replace"), Path("/proc/self/status").read_text(errors="replace")
    )


def counter_access(parameters: str, status: str) -> str:
    """Say why this process may read counters, from the driver's parameters and the process's status, or raise."""
    setting = re.search(r"^RmProfilingAdminOnly:\s*(\d+)", parameters, re.MULTILINE)
    if setting is None:
        raise _CannotTellError("the driver does not say who may profile")
    if setting[1] == "0":
        return "open to every user"
    capabilities = re.search(r"^CapEff:\s*([0-9a-f]+)", status, re.MULTILINE)
    if capabilities and int(capabilities[1], 16) & _MAY_PROFILE:
        return "kept for administrators, and this process is one"
    raise WorkbenchError("this user may not read them", PERMISSION)


def _compiler() -> str:
    compiler = find_compiler()
    probe = "#include <optional>\n#include <string_view>\nstd::optional<std::string_view> name;\n"
    command = [*compiler, "-std=c++17", "-fsyntax-only", "-xc++", "-"]
    if subprocess.run(command, input=probe.encode(), capture_output=True, check=False).returncode:
        raise WorkbenchError(f"{compiler[0]} does not compile C++17", "Install g++ 9 or later, or set CXX to one")
    return f"{' '.join(compiler)}, which compiles C++17"


def _nvbit() -> str:
    folder, nvcc = find_nvbit(), find_toolkit_program("nvcc")
    find_toolkit_program("cuobjdump")
    return f"{nvbit_version(folder) or 'an unknown version'} in {folder}, built with {nvcc}"
