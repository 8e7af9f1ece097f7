"""A replay's driver calls, through cuda-python. Addresses are ints, and all work is on the default stream."""

import ctypes
import struct
from collections.abc import Mapping
from functools import cached_property
from importlib.resources import files
from typing import Any

import numpy as np
from cuda.bindings import driver as cuda
from numpy.typing import NDArray

from ikp_wb.workbench.captures.model import Launch
from ikp_wb.workbench.experiments.worker.protocol import DriverError
from ikp_wb.workbench.model.gpu import Gpu
from ikp_wb.workbench.record.gpu import NoGpuError

PAGE = 1 << 16  # What a block of a helper kernel takes.
_HELPER_THREADS = 256
_FIRST_WITH_DISCARD = 80
_DISCARD_TURNS = range(0, 6 * 37, 37)
_VALUE_AT = 8  # In a CUlaunchAttribute.
_BUFFER_POINTER, _BUFFER_SIZE, _END = 1, 2, 0  # The keys of a launch's `extra`.


def call(name: str, *arguments: object) -> Any:
    """Return what a driver call gives: nothing, one value or a tuple."""
    status, *results = getattr(cuda, name)(*arguments)
    if status != cuda.CUresult.CUDA_SUCCESS:
        raise DriverError(f"{status.name} in {name}")
    return results[0] if len(results) == 1 else tuple(results)


def attempt(name: str, *arguments: object) -> Any:
    """Return the same, or None where the driver refuses."""
    try:
        return call(name, *arguments)
    except DriverError:
        return None


def allocate(size: int) -> int:
    return int(call("cuMemAlloc", size))


def copy(to: int, source: int, size: int) -> None:
    call("cuMemcpyAsync", to, source, size, 0)


def upload(to: int, data: NDArray[Any]) -> None:
    call("cuMemcpyHtoD", to, data.ctypes.data, data.nbytes)


def download(source: int, size: int) -> NDArray[np.uint8]:
    data = np.empty(size, np.uint8)
    call("cuMemcpy", data.ctypes.data, source, size)
    return data


def synchronize() -> None:
    call("cuCtxSynchronize")


class Module:
    def __init__(self, image: bytes) -> None:
        self._handle = call("cuModuleLoadData", image)

    def function(self, name: str) -> Any:
        return call("cuModuleGetFunction", self._handle, name.encode())

    def variable(self, name: str) -> tuple[int, int] | None:
        """Return its address and size."""
        found = attempt("cuModuleGetGlobal", self._handle, name.encode())
        return found and (int(found[0]), int(found[1]))

    def unload(self) -> None:
        call("cuModuleUnload", self._handle)


class Kernel:
    """A launch that is ready to be made any number of times."""

    def __init__(self, function: Any, launch: Launch) -> None:
        self._function = function
        self._config = config = cuda.CUlaunchConfig()
        config.gridDimX, config.gridDimY, config.gridDimZ = launch.grid
        config.blockDimX, config.blockDimY, config.blockDimZ = launch.block
        config.sharedMemBytes = launch.shared_bytes
        if launch.attributes:
            config.attrs = [_attribute(*each) for each in launch.attributes.items()]
            config.numAttrs = len(launch.attributes)
        self._parameters = ctypes.create_string_buffer(launch.parameters)
        self._size = ctypes.c_size_t(len(launch.parameters))
        address = ctypes.addressof(self._parameters)
        # A cooperative launch takes its parameters only one by one.
        if launch.cooperative:
            pointers = [address + offset for offset in _parameter_offsets(function)]
        else:
            pointers = [_BUFFER_POINTER, address, _BUFFER_SIZE, ctypes.addressof(self._size), _END]
        self._array = (ctypes.c_void_p * len(pointers))(*pointers)
        array = ctypes.addressof(self._array) if launch.parameters else 0
        self._arguments = (array, 0) if launch.cooperative else (0, array)

    def launch(self) -> None:
        call("cuLaunchKernelEx", self._config, self._function, *self._arguments)


def _attribute(number: int, value: bytes) -> Any:
    attribute = cuda.CUlaunchAttribute()
    ctypes.memmove(attribute.getPtr(), number.to_bytes(_VALUE_AT, "little") + value, _VALUE_AT + len(value))
    return attribute


def _parameter_offsets(function: Any) -> list[int]:
    offsets: list[int] = []
    while found := attempt("cuFuncGetParamInfo", function, len(offsets)):
        offsets.append(found[0])
    return offsets


def configure(function: Any, shared_bytes: int, attributes: Mapping[int, int]) -> None:
    """Give a function the attributes that the program gave it. One that was compiled in cannot be set again."""
    dynamic_shared = cuda.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
    if shared_bytes:
        call("cuFuncSetAttribute", function, dynamic_shared, shared_bytes)
    for known in cuda.CUfunction_attribute:
        if known.value in attributes:
            attempt("cuFuncSetAttribute", function, known, attributes[known.value])


class Device:
    """The first visible GPU, with its context current and the helper kernels loaded."""

    def __init__(self) -> None:
        try:
            call("cuInit", 0)
        except (DriverError, RuntimeError) as error:  # cuda-python raises the second where there is no driver.
            cause = f"the driver says {error}" if isinstance(error, DriverError) else "NVIDIA's driver was not found"
            hint = "Check nvidia-smi and CUDA_VISIBLE_DEVICES; in a container, pass --gpus"
            raise NoGpuError(f"there is no GPU to replay on: {cause}", hint) from error
        self._device = call("cuDeviceGet", 0)
        self.context = call("cuDevicePrimaryCtxRetain", self._device)
        call("cuCtxSetCurrent", self.context)
        name = call("cuDeviceGetName", 256, self._device).partition(b"\0")[0].decode(errors="replace")
        self.sm = 10 * self._attribute("COMPUTE_CAPABILITY_MAJOR") + self._attribute("COMPUTE_CAPABILITY_MINOR")
        self.description = Gpu(name, self.sm, self._attribute("MULTIPROCESSOR_COUNT"))
        helpers = _own_module("helpers.ptx")
        self._compare, self._flip = helpers.function("ikp_wb_compare"), helpers.function("ikp_wb_flip")
        self._wait = _helper(helpers.function("ikp_wb_wait"), 1, 50_000, threads=1)
        # Reading leaves the cache clean. After writing, the kernel would pay for putting those lines back.
        half = -(-self._attribute("L2_CACHE_SIZE") * 3 // 2 // PAGE) * PAGE
        scratch = allocate(2 * half)
        call("cuMemsetD8", scratch, 0, 2 * half)
        self._flush = _helper(self._compare, half, scratch, scratch + half, half, scratch)
        self._scratch = scratch, 2 * half

    def _attribute(self, name: str) -> int:
        attribute = getattr(cuda.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(call("cuDeviceGetAttribute", attribute, self._device))

    def differing_pages(self, first: int, second: int, size: int, flags: int) -> NDArray[np.intp]:
        """Return the numbers of the pages in which two stretches differ. `flags` has a byte to spare for each."""
        pages = -(-size // PAGE)
        call("cuMemsetD8", flags, 0, pages)
        _helper(self._compare, size, first, second, size, flags).launch()
        return np.flatnonzero(download(flags, pages))

    def flip(self, address: int, size: int, *, boldly: bool) -> None:
        _helper(self._flip, size, address, size, boldly).launch()

    def flush_caches(self) -> None:
        self._flush.launch()

    def empty_caches(self) -> None:
        """After `flush_caches`, drop the lines that it left. To evict them would add to a kernel's traffic."""
        for discard in self._discards:
            discard.launch()

    @cached_property
    def _discards(self) -> list[Kernel]:
        """An SM reaches only its own half's copy of a line in a two-part L2, so several SMs drop each line."""
        if self.sm < _FIRST_WITH_DISCARD:
            return []
        function, (scratch, size) = _own_module("discard.ptx").function("ikp_wb_discard"), self._scratch
        return [_helper(function, size, scratch, size // PAGE, turn) for turn in _DISCARD_TURNS]

    def hold_queue(self) -> None:
        self._wait.launch()


def _own_module(name: str) -> Module:
    return Module(files(__package__).joinpath(name).read_bytes() + b"\0")


def _helper(function: Any, size: int, *parameters: int, threads: int = _HELPER_THREADS) -> Kernel:
    packed = struct.pack(f"<{len(parameters)}Q", *parameters)
    return Kernel(function, Launch((-(-size // PAGE), 1, 1), (threads, 1, 1), 0, packed))
