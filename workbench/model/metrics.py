"""Every per-instruction quantity that a profile can hold. Units and kinds are data, not parts of a name."""

from enum import StrEnum

from msgspec import Struct


class Kind(StrEnum):
    """Figures of different kinds are never added together."""

    COUNTED = "counted"
    SAMPLED = "sampled"


class Metric(Struct, frozen=True):
    key: str  # Its name in JSON, CSV and frames.
    unit: str
    kind: Kind
    meaning: str

    def __reduce__(self) -> str:
        """Stay the same object in another process: each is a constant below, named for its key."""
        return self.key.upper()


EXECUTED = Metric("executed", "warps", Kind.COUNTED, "Times a warp, or a fragment of one, issued the instruction")
THREAD_EXECUTED = Metric("thread_executed", "lanes", Kind.COUNTED, "Active lanes, summed over the issues")
THREAD_EXECUTED_TRUE = Metric("thread_executed_true", "lanes", Kind.COUNTED, "Active lanes whose guard held")
DIVERGENT = Metric("divergent", "warps", Kind.COUNTED, "Times a branch split a warp")
TAKEN = Metric("taken", "warps", Kind.COUNTED, "Issues of a branch in which some lane jumped")
NOT_TAKEN = Metric("not_taken", "warps", Kind.COUNTED, "Issues of a branch in which some lane fell through")
GLOBAL_SECTORS = Metric("global_sectors", "sectors", Kind.COUNTED, "32-byte sectors of global memory requested")
GLOBAL_SECTORS_IDEAL = Metric("global_sectors_ideal", "sectors", Kind.COUNTED, "The same, had they been coalesced")
LOCAL_SECTORS = Metric("local_sectors", "sectors", Kind.COUNTED, "32-byte sectors of local memory requested")
SHARED_WAVEFRONTS = Metric("shared_wavefronts", "wavefronts", Kind.COUNTED, "Passes through shared memory")
SHARED_WAVEFRONTS_IDEAL = Metric("shared_wavefronts_ideal", "wavefronts", Kind.COUNTED, "The same, with no conflict")
SAMPLES = Metric("samples", "samples", Kind.SAMPLED, "Times a warp was seen at the instruction")

METRICS = (
    EXECUTED,
    THREAD_EXECUTED,
    THREAD_EXECUTED_TRUE,
    DIVERGENT,
    TAKEN,
    NOT_TAKEN,
    GLOBAL_SECTORS,
    GLOBAL_SECTORS_IDEAL,
    LOCAL_SECTORS,
    SHARED_WAVEFRONTS,
    SHARED_WAVEFRONTS_IDEAL,
    SAMPLES,
)

# The names that CUPTI's SASS metrics give them.
SASS_METRICS = {
    "smsp__sass_inst_executed": EXECUTED,
    "smsp__sass_thread_inst_executed": THREAD_EXECUTED,
    "smsp__sass_thread_inst_executed_pred_on": THREAD_EXECUTED_TRUE,
    "smsp__sass_branch_targets_threads_divergent": DIVERGENT,
    "smsp__sass_sectors_mem_global": GLOBAL_SECTORS,
    "smsp__sass_sectors_mem_global_ideal": GLOBAL_SECTORS_IDEAL,
    "smsp__sass_sectors_mem_local": LOCAL_SECTORS,
    "smsp__sass_l1tex_pipe_lsu_wavefronts_mem_shared": SHARED_WAVEFRONTS,
    "smsp__sass_l1tex_pipe_lsu_wavefronts_mem_shared_ideal": SHARED_WAVEFRONTS_IDEAL,
}
