"""Every rule's id and meaning, and which findings are only symptoms of others."""

SPILL_IN_LOOP = "spill-in-loop"
LOCAL_ARRAY_IN_LOOP = "local-array-in-loop"
PARAMETER_COPY = "parameter-copy"
LATE_RECONVERGENCE = "late-reconvergence"
LOW_LANE_USE = "low-lane-use"
BARRIER_UNDER_DIVERGENCE = "barrier-under-divergence"
BARRIER_WAIT = "barrier-wait"
UNCOALESCED = "uncoalesced-access"
BANK_CONFLICT = "bank-conflict"
REPEATED_READ = "repeated-global-read"
NARROW_ACCESS = "narrow-access"
MEMORY_ACCUMULATOR = "memory-accumulator"
SHARED_MEMORY_BOUND = "shared-memory-bound"
GENERIC_SHARED = "generic-shared"
EXPOSED_LATENCY = "exposed-load-latency"
SERIAL_LOADS = "serial-loads"
CONTENDED_ATOMIC = "contended-atomic"
CAS_LOOP = "cas-loop"
SERIALIZED_WGMMA = "serialized-wgmma"
SETMAXNREG_DROPPED = "setmaxnreg-dropped"
NARROW_MMA = "narrow-mma"
SLOW_PATH = "slow-path-in-loop"
SLOW_DIVISION = "slow-division"
FP64_IN_LOOP = "fp64-in-loop"
STRAY_FP64 = "stray-fp64"
PRECISE_MATH = "precise-math"
OCCUPANCY_STEP = "occupancy-step"
SMALL_GRID = "small-grid"
TAIL_WAVE = "tail-wave"
SMALL_BLOCK = "small-block"
CODE_SIZE = "code-size"
DEBUG_BUILD = "debug-build"

# A baseline keeps the number of the rule set that wrote it, so that later rules do not fail a build that passed.
# Never add to a set that has been released: start the next.
_RULE_SETS = {
    1: {
        SPILL_IN_LOOP: "A loop stores or reloads spilled registers.",
        LOCAL_ARRAY_IN_LOOP: "A loop uses an array that a computed address keeps in local memory.",
        LATE_RECONVERGENCE: "Lanes whose paths have met run on apart until a later join.",
        LOW_LANE_USE: "Idle lanes cost much of a function's issues.",
        BARRIER_UNDER_DIVERGENCE: "Only some lanes of a warp may reach a block barrier.",
        UNCOALESCED: "A global access requests more sectors than its data needs.",
        BANK_CONFLICT: "A shared-memory access takes several passes.",
        EXPOSED_LATENCY: "A loop waits out a global load.",
        SERIALIZED_WGMMA: "Each wgmma is waited for before the next starts.",
        SETMAXNREG_DROPPED: "ptxas dropped a setmaxnreg that the PTX asks for.",
        SLOW_PATH: "A loop calls the slow path of a division or a square root.",
        FP64_IN_LOOP: "FP32 values make a round trip through FP64 in a loop.",
        OCCUPANCY_STEP: "A few registers fewer would fit more warps.",
    },
    2: {
        SMALL_GRID: "The grid has too few blocks to fill the device.",
        TAIL_WAVE: "A few blocks run after the rest have finished.",
        SMALL_BLOCK: "Blocks are too small to fill an SM, or to be launched fast enough.",
        BARRIER_WAIT: "Barriers have little work between them.",
        SERIAL_LOADS: "Independent loads wait for each other.",
        SLOW_DIVISION: "Division outside any loop is much of a kernel.",
        STRAY_FP64: "FP32 values make a round trip through FP64 outside any loop.",
        PRECISE_MATH: "Precise library functions are most of the work.",
        MEMORY_ACCUMULATOR: "A running result is stored to one address over and over.",
        SHARED_MEMORY_BOUND: "There is too little arithmetic for each shared load.",
        REPEATED_READ: "A block reads the same global memory again and again.",
        NARROW_ACCESS: "Global accesses could be wider.",
        CONTENDED_ATOMIC: "Many lanes do atomics on few addresses.",
        CAS_LOOP: "A compare-and-swap loop does what one atomic would.",
        GENERIC_SHARED: "Shared memory is reached through generic pointers.",
        PARAMETER_COPY: "Each thread copies a parameter to its stack.",
        NARROW_MMA: "A mainloop uses small MMA shapes, or is mostly index arithmetic.",
        CODE_SIZE: "A loop is too large for the instruction cache.",
        DEBUG_BUILD: "The kernel was built with -G, and is not optimised.",
    },
}
LATEST_RULE_SET = max(_RULE_SETS)
RULE_SET_OF = {rule: number for number, rules in _RULE_SETS.items() for rule in rules}
SUMMARIES = {rule: summary for rules in _RULE_SETS.values() for rule, summary in rules.items()}

MATTER_AT_ANY_SPEED = frozenset({BARRIER_UNDER_DIVERGENCE, DEBUG_BUILD})

_DEARER_ARITHMETIC = (FP64_IN_LOOP, STRAY_FP64, PRECISE_MATH)
# The causes that each finding gives way to, where one of them explains its instructions.
GIVES_WAY_TO = {
    REPEATED_READ: (UNCOALESCED, MEMORY_ACCUMULATOR, NARROW_ACCESS),
    EXPOSED_LATENCY: (
        REPEATED_READ,
        UNCOALESCED,
        MEMORY_ACCUMULATOR,
        SERIAL_LOADS,
        NARROW_ACCESS,
        SMALL_GRID,
        SMALL_BLOCK,
        CAS_LOOP,
        CONTENDED_ATOMIC,
        GENERIC_SHARED,
    ),
    SERIAL_LOADS: (UNCOALESCED, MEMORY_ACCUMULATOR, NARROW_ACCESS, CAS_LOOP, CONTENDED_ATOMIC, GENERIC_SHARED),
    UNCOALESCED: (EXPOSED_LATENCY, NARROW_ACCESS, MEMORY_ACCUMULATOR, CAS_LOOP, CONTENDED_ATOMIC),
    NARROW_ACCESS: (MEMORY_ACCUMULATOR, SMALL_BLOCK),
    LOW_LANE_USE: (*_DEARER_ARITHMETIC, SMALL_BLOCK, BARRIER_WAIT, CAS_LOOP, CONTENDED_ATOMIC, LATE_RECONVERGENCE),
    SLOW_PATH: _DEARER_ARITHMETIC,
    SLOW_DIVISION: _DEARER_ARITHMETIC,
    PRECISE_MATH: (FP64_IN_LOOP, STRAY_FP64),
    BARRIER_WAIT: (SERIAL_LOADS, BANK_CONFLICT),
    BANK_CONFLICT: (CONTENDED_ATOMIC,),
    SHARED_MEMORY_BOUND: (MEMORY_ACCUMULATOR, BARRIER_WAIT),
    CONTENDED_ATOMIC: (CAS_LOOP,),
    LOCAL_ARRAY_IN_LOOP: (PARAMETER_COPY,),
}
