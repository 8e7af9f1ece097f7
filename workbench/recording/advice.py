"""What the user can do about each error that a collector reports."""

from ikp_wb.workbench.recording.model import Problem

_NVBIT = "--counts nvbit, which uses no hardware counters"
PERMISSION = (
    "The driver keeps counters for administrators (ERR_NVGPUCTRPERM). Run as root (in a container, with "
    "--cap-add=SYS_ADMIN), or load the nvidia module with NVreg_RestrictProfilingToAdminUsers=0; or use " + _NVBIT
)
_UNSUPPORTED = f"CUPTI cannot profile this GPU as it is set up; use {_NVBIT}"
_IN_USE = (
    "A GPU's counters serve one context at a time. Stop the other profiler (ncu, nsys, or DCGM: dcgmi profile "
    f"--pause), give each process a GPU of its own, or use {_NVBIT}"
)
_MISMATCH = "The driver or CUPTI is too old for the other, or for ikp-wb; `ikp-wb doctor` shows their versions"
_MEMORY = "Leave some memory free on the GPU and the host, or count fewer kernels with -k"

_STEPS = {
    "CUPTI_ERROR_INSUFFICIENT_PRIVILEGES": PERMISSION,
    "CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES": f"Have profiling enabled for this vGPU, or use {_NVBIT}",
    "CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED": (
        "The program or another tool already uses CUPTI, which takes one client. Turn that profiler off for this run"
    ),
    "CUPTI_ERROR_HARDWARE_BUSY": _IN_USE,
    "CUPTI_ERROR_MAX_LIMIT_REACHED": _IN_USE,
    "CUPTI_ERROR_NOT_COMPATIBLE": _IN_USE,
    "CUPTI_ERROR_OLD_PROFILER_API_INITIALIZED": _IN_USE,
    "CUPTI_ERROR_NOT_INITIALIZED": _MISMATCH,
    "CUPTI_ERROR_API_NOT_IMPLEMENTED": _MISMATCH,
    "CUPTI_ERROR_INVALID_CHIP_NAME": _MISMATCH,
    "CUPTI_ERROR_OUT_OF_MEMORY": _MEMORY,
    "CUDA_ERROR_OUT_OF_MEMORY": _MEMORY,
    "MISSING_SYMBOL": _MISMATCH,
    "NO_CUPTI": "`ikp-wb doctor` shows which CUPTI was found; it must be readable where the program runs",
    "NO_SPOOL": "Choose an -o in a folder that every process of the program can write to",
    "TOO_MANY_REGIONS": "Mark at most 255 regions in one kernel",
    "GPU_ALREADY_SAMPLED": (
        "A GPU samples one context at a time, and another has it. Give each process a GPU, or use --counts nvbit"
    ),
    "ACTIVITY_IN_USE": (
        "The program took CUPTI's activity records, which also keeps CUPTI from counting. "
        "Turn its profiler off for this run, or use --counts nvbit"
    ),
    "SAME_NUMBER": "Times could no longer be matched to launches. Record again; --whole-run avoids this",
    "CONTEXT_DESTROYED": (
        "CUPTI cannot count on a GPU again once a context there is destroyed or reset; samples go on. "
        "Select the later kernels with -k, or use --counts nvbit"
    ),
    "HANDLE_REUSED": "NVBit takes this kernel for one that was unloaded; use --counts cupti",
    "GRAPH_NOT_STEPPED": "Its kernels are timed and sampled all the same. To count one, launch it outside the graph",
    "NOT_TIMED": "Choose other blocks with --timing-blocks",
    "PM_SAMPLING_FAILED": "Try a longer --pm-interval; PM sampling needs compute capability 8.6 or later",
    "DAMAGED_SPOOL": "What came before that place was kept",
}
_OTHERWISE = "Run `ikp-wb doctor`; if it finds nothing, try --counts none, or --counts nvbit"

# The driver gives one of these to every call that follows a kernel's fault.
_FAULTS = {
    "CUDA_ERROR_ASSERT",
    "CUDA_ERROR_HARDWARE_STACK_ERROR",
    "CUDA_ERROR_ILLEGAL_ADDRESS",
    "CUDA_ERROR_ILLEGAL_INSTRUCTION",
    "CUDA_ERROR_INVALID_ADDRESS_SPACE",
    "CUDA_ERROR_INVALID_PC",
    "CUDA_ERROR_LAUNCH_FAILED",
    "CUDA_ERROR_MISALIGNED_ADDRESS",
}


def is_fault(problem: Problem) -> bool:
    return problem.code in _FAULTS


def next_step(code: str) -> str:
    return _STEPS.get(code) or (_UNSUPPORTED if code.endswith("NOT_SUPPORTED") else _OTHERWISE)


def explain(problem: Problem) -> str:
    """Return one sentence with the error's name, and one with the next step."""
    if is_fault(problem):
        return (
            f"a kernel faulted ({problem.code}), and nothing was measured after it. Run the program under "
            "compute-sanitizer; if that finds nothing, record with --counts none"
        )
    what = "the collector" if problem.part in ("collector", "launches") else problem.part
    return f"{what} stopped: {problem.code} ({problem.detail}). {next_step(problem.code)}"
