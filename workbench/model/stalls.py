"""Why a warp waits: the reasons that PC sampling reports, under one name each, with what they mean."""

ISSUED, UNLISTED = "selected", "unlisted"

_MEANINGS = {
    "barrier": "waiting for other warps at a barrier, or for a wgmma",
    "branch_resolving": "waiting for a branch's target to be worked out",
    "dispatch_stall": "held back by the dispatcher, as for a register port",
    "drain": "exiting, and waiting for its stores to finish",
    "gmma": "waiting for a warpgroup's matrix multiply",
    "imc_miss": "waiting for a miss in the constant cache",
    "lg_throttle": "the queue for global and local memory is full",
    "long_scoreboard": "waiting for data from global, local or texture memory or mbarriers",
    "math_pipe_throttle": "the arithmetic pipe that it needs is busy",
    "membar": "waiting at a fence for earlier memory accesses",
    "mio_throttle": "the queue for shared memory and special functions is full",
    "misc": "a hardware reason with no name of its own",
    "no_instructions": "waiting for its next instruction to be fetched",
    "not_selected": "ready, but the scheduler issued another warp",
    ISSUED: "not stalled: it issued in that cycle",
    "short_scoreboard": "waiting for shared memory, a shuffle or a special function",
    "sleeping": "asleep, or yielding to other lanes",
    "tex_throttle": "the texture queue is full",
    "wait": "waiting out the fixed latency of the instruction before",
    "warpgroup_arrive": "waiting for the other warps of its warpgroup to start a wgmma",
    UNLISTED: "a reason that the profile counts and does not name",
}

# Nsight Compute's source page shortens these.
_SPELLINGS = {
    "dispatch": "dispatch_stall",
    "imc": "imc_miss",
    "lg": "lg_throttle",
    "long_sb": "long_scoreboard",
    "math": "math_pipe_throttle",
    "mio": "mio_throttle",
    "no_inst": "no_instructions",
    "no_instruction": "no_instructions",
    "short_sb": "short_scoreboard",
    "sleep": "sleeping",
    "tex": "tex_throttle",
}
_PREFIXES = ("smsp__pcsamp_warps_issue_stalled_", "stall_")


def stall_meaning(reason: str) -> str:
    return _MEANINGS.get(reason, "a reason that this version of ikp-wb does not know")


def stall_reason(name: str) -> str | None:
    """Return the reason that a CUPTI metric or a CSV column counts, or None where adding it would count twice."""
    prefix = next((prefix for prefix in _PREFIXES if name.startswith(prefix)), None)
    # Each "not issued" reason is a subset of its twin.
    if prefix is None or name.endswith("_not_issued"):
        return None
    reason = name.removeprefix(prefix)
    return _SPELLINGS.get(reason, reason)
