"""What the GPUs did, as one stream of events in the order that they started."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ikp_wb.workbench.importers.nsys.database import Export
from ikp_wb.workbench.model.gpu import Gpu

_THREAD_BITS = 24  # A `globalTid` is its process's `globalPid` with the thread in the lowest bits.
_PAGEABLE = 0  # Of the kinds of memory.
# CUPTI's kinds of copy. An array is on the device, and the last three are migrations of managed memory.
_DIRECTIONS = {
    **dict.fromkeys([1, 3, 11], "host to device"),
    **dict.fromkeys([2, 4, 12], "device to host"),
    **dict.fromkeys([5, 6, 7, 8, 13], "device to device"),
    9: "host to host",
    10: "peer to peer",
}
_COMMON = ("start", "end", "globalPid", "deviceId", "streamId")
_SHAPE = ("gridX", "gridY", "gridZ", "blockX", "blockY", "blockZ", "dynamicSharedMemory")


class Work(NamedTuple):
    start: int
    end: int
    process: int
    device: int
    stream: int


class Launch(NamedTuple):
    work: Work
    name: str  # Mangled, in exports of 2021 and later.
    shape: tuple[int, ...]  # The grid, the block and the dynamic shared memory.
    registers: int | None
    shared_bytes: int | None
    in_graph: bool
    thread: int | None  # This and the next are of the host's call that launched it.
    called_at: int | None


class Transfer(NamedTuple):
    work: Work
    operation: str
    bytes: int
    pageable: bool


class WholeGraph(NamedTuple):
    """By default a graph's launch is timed as one, and its kernels are not seen."""

    work: Work


def process_of(thread: int) -> int:
    return thread >> _THREAD_BITS << _THREAD_BITS


def own_number(thread: int) -> int:
    return thread - process_of(thread)


def launches(export: Export, strings: Mapping[int, str]) -> Iterator[Launch]:
    own = "mangledName", "demangledName", "registersPerThread", "staticSharedMemory", "graphNodeId"
    kernels = export.select("CUPTI_ACTIVITY_KIND_KERNEL", *_COMMON, *own, *_SHAPE, "correlationId")
    calls = export.select("CUPTI_ACTIVITY_KIND_RUNTIME", "correlationId", "globalTid", "start")
    # A runtime call and the driver call inside it can share an id. Each process counts its own.
    first_calls = f"""
        SELECT correlationId AS id, globalTid >> {_THREAD_BITS} AS process, globalTid, MIN(start) AS called
        FROM ({calls}) GROUP BY 1, 2"""
    query = f"""
        SELECT kernel.*, call.globalTid, call.called FROM ({kernels}) AS kernel LEFT JOIN ({first_calls}) AS call
        ON call.id = kernel.correlationId AND call.process = kernel.globalPid >> {_THREAD_BITS}
        ORDER BY kernel.start"""
    for row in export.query(query):
        mangled, demangled, registers, shared, node = row[5:10]
        name = strings.get(mangled) or strings[demangled]
        yield Launch(Work(*row[:5]), name, row[10:17], registers, shared, bool(node), *row[18:])


def copies(export: Export) -> Iterator[Transfer]:
    query = export.select("CUPTI_ACTIVITY_KIND_MEMCPY", *_COMMON, "bytes", "copyKind", "srcKind", "dstKind")
    for *work, size, kind, source, destination in export.query(f"{query} ORDER BY start"):
        yield Transfer(Work(*work), _DIRECTIONS.get(kind, "device to device"), size, _PAGEABLE in (source, destination))


def memsets(export: Export) -> Iterator[Transfer]:
    for *work, size in export.query(f"{export.select('CUPTI_ACTIVITY_KIND_MEMSET', *_COMMON, 'bytes')} ORDER BY start"):
        yield Transfer(Work(*work), "memset", size, pageable=False)


def whole_graphs(export: Export) -> Iterator[WholeGraph]:
    query = export.select("CUPTI_ACTIVITY_KIND_GRAPH_TRACE", *_COMMON)
    return (WholeGraph(Work(*work)) for work in export.query(f"{query} ORDER BY start"))


def gpu_of(export: Export, process: int, device: int) -> Gpu | None:
    """CUDA_VISIBLE_DEVICES renumbers a process's devices, so the export says which GPU each one is."""
    pid = process >> _THREAD_BITS & (1 << _THREAD_BITS) - 1
    visible = export.rows("TARGET_INFO_CUDA_DEVICE", "pid", "cudaId", "gpuId")
    wanted = next((gpu for *key, gpu in visible if key == [pid, device]), None)
    columns = "id", "cuDevice", "name", "computeMajor", "computeMinor", "smCount", "clockRate", "l2CacheSize"
    for number, cuda_number, name, major, minor, count, hertz, l2_bytes in export.rows("TARGET_INFO_GPU", *columns):
        if cuda_number == device if wanted is None else number == wanted:
            sm = 10 * major + minor if major else None
            return Gpu(str(name), sm, count, hertz and hertz // 1000, l2_bytes=l2_bytes)
    return None
