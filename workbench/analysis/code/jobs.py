"""Names for the warp roles of a kernel that uses tensor memory.

There the warp that multiplies is not the one that reads the result, so "producer" and "consumer" say little.
"""

from collections.abc import Collection, Mapping, Sequence
from posixpath import basename

from ikp_wb.disasm.elf.lines import Chain
from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.code.notable import FETCHES, MULTIPLIES, Feature, feature_of

CLAIMS_TILE = "UGETNEXTWORKID"  # Cluster launch control: it takes over a block that has not started.
_LOAD, _EPILOGUE, _SOFTMAX, _WORKER = "load", "epilogue", "softmax", "worker"
_ROW_OF_SCORES = 16  # Exponentials, at the least. The role that corrects the accumulator takes one or two.


def jobs_of(code: Function, roles: Sequence[Collection[Offset]]) -> list[str]:
    jobs = [_job(code, offsets) for offsets in roles]
    loads = {place: _loads(code, roles[place]) for place, job in enumerate(jobs) if job == _LOAD}
    for place, own in loads.items():
        others = [load for other, found in loads.items() if other != place for load in found]
        if others and _EPILOGUE in jobs and _is_for_the_epilogue(code, own, others):
            jobs[place] = f"{_EPILOGUE} {_LOAD}"
    _tell_loads_apart(code, {place: own for place, own in loads.items() if jobs[place] == _LOAD}, jobs)
    for place, offsets in enumerate(roles if _SOFTMAX in jobs else ()):
        if jobs[place] in (_EPILOGUE, _WORKER) and {"LDTM", "STTM"} <= {code.at(at).opcode for at in offsets}:
            jobs[place] = "correction"  # It rescales attention's accumulator when a row's maximum grows.
    return jobs


def _tell_loads_apart(code: Function, loads: Mapping[int, Sequence[Offset]], jobs: list[str]) -> None:
    """With blockwise scaling, one role loads the tiles by TMA, and another their scales by `cp.async`."""
    is_by_tma = {place: any(code.at(at).opcode != "LDGSTS" for at in own) for place, own in loads.items()}
    if len(set(is_by_tma.values())) > 1:
        for place, by_tma in is_by_tma.items():
            jobs[place] = f"{'TMA' if by_tma else 'cp.async'} {_LOAD}"


def has_a_job(code: Function, offsets: Collection[Offset]) -> bool:
    """Triton's warps also pass through budgets in which they only set up, or wait to be given a role."""
    loops = (loop for loop in code.loops if loop not in code.spin_waits)
    has_loop = any(all(block in offsets for block in loop.blocks) for loop in loops)
    return has_loop or _job(code, offsets) != _WORKER or any(code.at(at).opcode == "LDTM" for at in offsets)


def _job(code: Function, offsets: Collection[Offset]) -> str:
    opcodes = {code.at(offset).opcode for offset in offsets}
    features = set(map(feature_of, opcodes))
    writes_out = Feature.TMA_STORE in features or "STG" in opcodes
    if features & MULTIPLIES:
        return "MMA"
    if "LDTM" in opcodes:
        # An epilogue may take exponentials too, for its activation, but hands nothing back to the MMA.
        exponentials = sum(code.at(offset).mnemonic.startswith("MUFU.EX2") for offset in offsets)
        if exponentials >= _ROW_OF_SCORES and ("STTM" in opcodes or not writes_out):
            return _SOFTMAX
        return _EPILOGUE if writes_out else _WORKER
    if features & FETCHES:
        return _LOAD
    if writes_out:
        return "store"
    if "UTMACCTL" in opcodes:  # In a grouped GEMM, it rewrites them for each group.
        return "tensor maps"
    # A scheduler that works its tiles out in software shows only by its source.
    scheduling = sum(_comes_from(code.source(offset), "scheduler") for offset in offsets)
    if CLAIMS_TILE in opcodes or 2 * scheduling > len(offsets):
        return "scheduler"
    # It converts or scales an operand, and leaves it for the MMA: in tensor memory, or in shared memory behind a fence.
    return "transform" if "STTM" in opcodes or {"LDS", "STS", "FENCE"} <= opcodes else _WORKER


def _comes_from(chain: Chain, word: str) -> bool:
    return any(word in basename(frame.file) for frame in chain)


def _loads(code: Function, offsets: Collection[Offset]) -> list[Offset]:
    return [offset for offset in offsets if feature_of(code.at(offset).opcode) in FETCHES]


def _is_for_the_epilogue(code: Function, loads: Sequence[Offset], others: Sequence[Offset]) -> bool:
    """The source says so. Without line info, the sign is a load once for each tile, beside one in a loop over K."""
    if chains := list(filter(None, map(code.source, loads))):
        return all(_comes_from(chain, "epilogue") for chain in chains)
    return max(map(code.loop_depth, loads)) < max(map(code.loop_depth, others))
