"""Which frame of the host's stack at a launch is the user's."""

import re
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from ikp_wb.workbench.model.times import Site
from ikp_wb.workbench.recording.decode import Count

# Gives the functions at an address of an executable or library: the innermost first, then those it was inlined in.
Locate = Callable[[str, int], Sequence[Site]]

_INSTALLED = re.compile(r"/(site|dist)-packages/|^/usr/lib|^/lib")
# What launches kernels for a line of Python: the frameworks, the code that they generate, and Python's own modules.
_PYTHON_PLUMBING = re.compile(
    r"/(site|dist)-packages/(torch|triton|jax|jaxlib|cupy|cupyx|numba|numba_cuda|cuda|tensorflow|warp|nvtx|ikp_wb)/"
    r"|/lib/python3\.\d+/(?!site-packages|dist-packages)"
    r"|/torchinductor_|/c[a-z2-7]{51}\.py$"
    r"|^<(?!string>|stdin>|ipython-|python-input)"
)
_DRIVER = re.compile(r"lib(cuda|cupti|cudart|nvidia|ikp_wb)[._-]")
_LIBRARY = re.compile(r"lib(cu[a-zA-Z]+|nccl|npp|nv[a-z]+)[\w.-]*\.so")
# The runtime is linked into the program, and nvcc adds a stub for each kernel. CUB and Thrust are compiled into it.
_RUNTIME_FUNCTION = re.compile(
    r"^(_ZL?\d+)?_*(libcudart|cudart|cuda(Graph)?Launch|cudaLaunch)|__device_stub_|^_ZNK?(6cudart|3cub|6thrust|4cuda)"
)
_RUNTIME_FILE = re.compile(r"\.stub\.c$|/(targets/[^/]+|nvidia/cu\d+|cuda[^/]*)/include/|/bin/\.\./include/")


@dataclass(frozen=True, slots=True)
class Stack:
    """Its frames, the innermost first."""

    language: str
    files: tuple[str, ...]
    places: tuple[Count, ...]  # Lines of Python; or addresses within native files.
    functions: tuple[str, ...] = ()


def site_of(stack: Stack, kernels: Container[str], locate: Locate | None) -> tuple[Site, Site | None] | None:
    """Return the user's frame, and the frame of the installed package that it launched through, if there is one."""
    via = None
    for site, is_installed in _python_frames(stack) if stack.language == "python" else _native(stack, kernels, locate):
        if not is_installed:
            return site, via
        via = via or site
    return (via, None) if via else None


def _python_frames(stack: Stack) -> Iterator[tuple[Site, bool]]:
    for function, file, line in zip(stack.functions, stack.files, stack.places, strict=False):
        if not _PYTHON_PLUMBING.search(file):
            yield Site("python", function, file, line or None), bool(_INSTALLED.search(file))


def _native(stack: Stack, kernels: Container[str], locate: Locate | None) -> Iterator[tuple[Site, bool]]:
    for file, address in zip(stack.files, stack.places, strict=False):
        name = PurePosixPath(file).name
        if not file or _DRIVER.match(name):
            continue
        if _INSTALLED.search(file) or _LIBRARY.match(name):
            yield Site("native", None, file), True
            continue
        for site in (locate(file, address) if locate else ()) or [Site("native", None, file)]:
            function = site.function or ""
            # A kernel has a host function of the same name, which launches it.
            if not (function in kernels or _RUNTIME_FUNCTION.search(function) or _RUNTIME_FILE.search(site.file or "")):
                yield site, False
